"""The adapter to RadEval. Tests of the real package skip without the `radeval` extra."""

import json
import os
import shutil
import socket
import sys
import warnings
from contextlib import nullcontext
from importlib.util import find_spec
from types import SimpleNamespace

import numpy as np
import pytest

import tadect
from tadect.config.labelers import RADEVAL_METRICS, ScorerSettings
from tadect.metrics.scorers import CHEXBERT_14, radeval

GENERATED = ["Mild EDEMA.", "", "The heart is large. No effusion."]
REFERENCES = ["Mild edema.", "No edema.", "Cardiomegaly, with a small left pleural effusion."]
needs_radeval = pytest.mark.skipif(not find_spec("radeval"), reason="radeval is not installed")


def score(*metrics, **more):
    return tadect.score(GENERATED, REFERENCES, metrics=metrics, meteor=False, draws=20, **more)


@pytest.fixture
def stand_in(monkeypatch):
    """Install a RadEval that scores 1 for equal texts, and whose GREEN fails on an empty one."""

    class RadEval:
        def __init__(self, metrics, per_sample, show_progress):
            assert os.environ["USE_HUB_KERNELS"] == "NO"
            warnings.filterwarnings("ignore")
            if metrics == ["radcliq"]:
                raise OSError("No such model.\nSee the hub.")

        def __call__(self, refs, hyps):
            equal = [float(ref == hyp) for ref, hyp in zip(refs, hyps, strict=True)]
            return {"radgraph_partial": equal, "green": [0.5 if hyp else None for hyp in hyps]}

    monkeypatch.delenv("USE_HUB_KERNELS", raising=False)
    monkeypatch.setattr(radeval, "import_radeval", lambda: SimpleNamespace(RadEval=RadEval))
    monkeypatch.setattr(radeval, "_green_without_hub_code", nullcontext)
    monkeypatch.setattr(radeval, "version", lambda name: "0")


def test_radgraph_reads_lower_case_and_a_study_without_a_score_is_left_out(stand_in):
    filters = list(warnings.filters)
    found = score("radgraph", "green")
    assert (found["systems"]["first"]["radgraph_f1"]["value"], warnings.filters) == (1 / 3, filters)
    assert found["systems"]["first"]["green"]["value"] == 0.5
    assert "without the 1 studies" in found["scorers"][-1]


def test_a_missing_model_is_one_line_before_any_metric_is_computed(stand_in, caplog):
    caplog.set_level("INFO")
    with pytest.raises(tadect.InputError, match=r"\Aradcliq .* See the hub.*RRG_scorers.*\Z"):
        score("radgraph", "radcliq")
    assert "scoring" not in caplog.text


@pytest.mark.skipif(sys.version_info >= (3, 12), reason="RaTEScore can run on this Python")
def test_ratescore_names_the_python_that_it_needs():
    with pytest.raises(tadect.InputError, match=r"Python 3\.12 or newer"):
        score("ratescore")


def test_a_granted_gpu_that_cannot_be_used_stops_the_job(stand_in, monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    monkeypatch.delenv("TADECT_ALLOW_CPU", raising=False)
    monkeypatch.setenv("SLURM_JOB_GPUS", "0")
    with pytest.raises(tadect.InputError, match="SLURM gave this job a GPU"):
        radeval.load_radeval("green")


def test_a_missing_package_is_one_line_with_the_command_that_installs_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "radeval", None)
    with pytest.raises(tadect.InputError, match=r"\Abertscore .* pip install .*\[radeval\]'\Z"):
        score("bertscore")


def test_a_configured_install_is_used_and_never_replaced_by_radevals(stand_in, tmp_path):
    (tmp_path / "mine.yaml").write_text("scorers: {radgraph: {python: gone, archive: gone}}")
    with pytest.raises(tadect.InputError, match="gone does not exist"):
        score("radgraph", configfile=tmp_path / "mine.yaml")
    with pytest.raises(ValueError, match="Remove it from `radeval`"):
        ScorerSettings(radgraph={"python": "p", "archive": "a"}, radeval=["radgraph"])


def test_the_download_rule_fails_at_once_for_a_metric_that_cannot_load(stand_in, tmp_path):
    with pytest.raises(tadect.InputError, match=r"radcliq is not available.*No such model"):
        radeval.fetch_radeval("radcliq", tmp_path / "radcliq.json")
    radeval.fetch_radeval("radgraph", tmp_path / "radgraph.json")
    assert [path.name for path in tmp_path.iterdir()] == ["radgraph.json"]


@needs_radeval
def test_greens_repository_runs_no_code(base_decoder, tmp_path, monkeypatch):
    folder = shutil.copytree(base_decoder, tmp_path / radeval.METRICS["green"].models)
    (folder / "planted.py").write_text("raise SystemExit('The code of the repository ran.')")
    for name, auto_map in {
        "config.json": {"AutoModelForCausalLM": "planted.Model"},
        "tokenizer_config.json": {"AutoTokenizer": ["planted.Tokenizer", None]},
    }.items():
        stored = json.loads((folder / name).read_text())
        (folder / name).write_text(json.dumps(stored | {"auto_map": auto_map}))
    monkeypatch.chdir(tmp_path)
    assert isinstance(radeval.load_radeval("green"), radeval.RadevalScorer)


@needs_radeval
def test_every_offered_metric_is_local_and_has_the_key_that_we_read():
    from radeval.metrics._registry import get_metric_class

    radeval.import_radeval()
    assert tuple(radeval.METRICS) == RADEVAL_METRICS
    for name, metric in radeval.METRICS.items():
        if name == "ratescore" and sys.version_info < (3, 12):
            continue
        theirs = get_metric_class(name)
        assert not theirs.is_api_based
        assert name == "f1chexbert" or metric.key in theirs.metric_keys(None)


@needs_radeval
def test_bertscore_equals_radevals_own_for_each_study_and_scoring_opens_no_socket(monkeypatch):
    from radeval import RadEval

    if isinstance(scorer := radeval.load_radeval("bertscore"), radeval.Unavailable):
        pytest.skip(scorer.reason)
    with warnings.catch_warnings():
        theirs = RadEval(metrics=["bertscore"], per_sample=True)(REFERENCES, GENERATED)["bertscore"]
    studies = score("bertscore", per_study=True)["studies"]
    assert [study["bertscore"] for study in studies[:3]] == theirs
    assert theirs[0] == pytest.approx(1, abs=1e-4)
    monkeypatch.setattr(socket.socket, "send", None)
    monkeypatch.setattr(socket.socket, "connect", None)
    assert scorer(GENERATED, REFERENCES).values.tolist() == theirs


@needs_radeval
def test_chexbert_f1_equals_radevals_own_on_the_same_labels(monkeypatch):
    from radeval import RadEval
    from radeval.metrics.f1chexbert.f1chexbert import F1CheXbert

    def without_weights(self):
        super(F1CheXbert, self).__init__()
        self._init_evaluator(model=None, tokenizer=None, device="cpu", batch_size=8)

    def labels(self, reports, **_):
        rngs = (np.random.default_rng(len(report)) for report in reports)
        return [(rng.random(14) < 0.2).astype(int).tolist() for rng in rngs]

    monkeypatch.setattr(F1CheXbert, "__init__", without_weights)
    monkeypatch.setattr(F1CheXbert, "get_labels", labels)
    # RadEval's accuracy, which we don't use, fails beside the pinned scikit-learn.
    monkeypatch.setattr("radeval.metrics._chexbert_base.count_nonzero", lambda *_, axis: np.ones(1))
    names = [name.lower().replace(" ", "_") for name in F1CheXbert().TARGET_NAMES]
    assert names == list(CHEXBERT_14)
    sides = [["Edema" + "." * length for length in range(start, start + 40)] for start in (1, 50)]
    with warnings.catch_warnings():
        theirs = RadEval(metrics=["f1chexbert"], detailed=True)(*sides)
    ours = tadect.score(*sides, metrics=["f1chexbert"], meteor=False, draws=1)["systems"]["first"]
    for count, scope in ((14, "all"), (5, "5")):
        for prefix, mean in (("chexbert", "micro"), ("chexbert_macro", "macro")):
            expected = theirs[f"f1chexbert_{scope}_{mean}_f1"]
            assert ours[f"{prefix}_f1_{count}"]["value"] == pytest.approx(expected)
