"""`guided`: its summary, its own loss term, its sampling, and its selection of a report."""

import math
from collections import Counter
from functools import partial

import numpy as np
import pytest
import torch

import tadect
from tadect.config.workflow import DecodingSettings, validate
from tadect.datasets.cache.reading import ImageCache
from tadect.datasets.cohort import Cohort
from tadect.labelers.decisions import report_decisions
from tadect.methods.registry import predict, train
from tadect.methods.selection import with_selection
from tadect.methods.tadect import prediction
from tadect.methods.tadect.decoder import sample_reports
from tadect.methods.tadect.fast import search
from tadect.methods.tadect.fast.objective import FastObjective
from tadect.methods.tadect.guided import (
    DecisionSummary,
    ReferenceDecisions,
    augment_report,
    head_decisions,
    place_loss,
)
from tadect.methods.tadect.training import oversample_abnormal
from tadect.models.base import Batch
from tadect.models.device import Device
from tadect.schema.errors import InputError
from tadect.schema.regions import REGIONS
from tadect.schema.stored_run import StoredRun
from tadect.schema.tuples import FIELDS

GUIDED = {
    "model": {"summary": "decisions", "train_decoder": True},
    "objective": {"place_weight": 0.5},
    "training": {"abnormal_repeats": 3},
}


def decided(*fields):
    return [field in fields for field in FIELDS]


def logits_of(**odds):
    return torch.tensor([[[math.log(odds.get(region, 1e-9)) for region in REGIONS]]])


@pytest.fixture(scope="module")
def task(make_task):
    return make_task(**GUIDED)


@pytest.mark.parametrize(
    ("odds", "placed", "expected"),
    [
        ({"global": 0.4, "left_lower": 3, "right_upper": 1}, [1, 1], ("left", "lower")),
        ({"global": 0.4, "left_lower": 3, "right_lower": 2}, [1, 0], ("left", "right")),
        ({"global": 0.4, "center_upper": 9, "right_lower": 1}, [1, 1], ("right", "upper")),
        ({"global": 0.4, "left_lower": 3}, [0, 0], ()),
        ({"global": 0.3, "left_lower": 3}, [1, 1], None),
    ],
)
def test_the_heads_decisions_at_a_threshold_of_a_quarter(odds, placed, expected):
    found = head_decisions(logits_of(**odds), 0.25, torch.tensor([placed], dtype=torch.bool))
    assert found[0, 0].tolist() == (
        decided() if expected is None else decided("asserted", *expected)
    )


def test_the_place_loss_by_hand():
    logits = logits_of(left_lower=3, right_upper=1, center_upper=4)

    def loss(*fields):
        return place_loss(logits, torch.tensor([[decided("asserted", *fields)]])).item()

    assert loss() == 0
    assert loss("left", "lower") == pytest.approx(-math.log(3 / 4) - math.log(3 / 8))
    assert loss("left", "right") == pytest.approx(-(math.log(3 / 4) + math.log(1 / 4)) / 2)


def test_a_short_summary_keeps_the_asserted_findings():
    summary = DecisionSummary(3, 4, limit=2)
    decisions = torch.tensor([[decided(), decided(), decided("asserted", "uncertain", "left")]])
    expected = [summary.concept[2] + summary.field[[0, 1, 3]].sum(dim=0), torch.zeros(4)]
    torch.testing.assert_close(summary(decisions)[0], torch.stack(expected))


def test_training_decisions_are_the_reports_but_where_the_labeler_lacks_the_concept():
    concepts = ("no_finding", "cardiomegaly", "pleural_effusion", "emphysema")
    texts = ["Left basal effusion.", "Cardiomegaly. Right effusion.", None]
    states = np.array([[0, 1, 0, 1], [0, 0, 0, 0], [1, 0, 0, 0]])
    reference = ReferenceDecisions(texts, states, concepts, axial=False)
    first, third = reference.of(np.array([0, 2]), texts[::2]).tolist()
    assert first == [
        decided(),
        decided(),
        decided("asserted", "left", "lower"),
        decided("asserted"),
    ]
    assert third == [decided()] * 4
    assert reference.usually_placed().tolist() == [[0, 0], [0, 0], [1, 0], [0, 0]]
    on_ct = ReferenceDecisions(texts, states, concepts, axial=True).of(np.array([0]), texts[:1])
    assert on_ct[0, 2].tolist() == decided("asserted", "left")


def test_finding_dropout_removes_only_sentences_with_a_finding_and_never_all():
    rng, report = np.random.default_rng(0), "Cardiomegaly. No edema. Possible 1.5 cm nodule."
    assert {augment_report(report, False, 0.5, rng) for _ in range(60)} == {
        report,
        "Cardiomegaly. No edema.",
        "No edema. Possible 1.5 cm nodule.",
        "No edema.",
    }
    assert augment_report("Cardiomegaly.", False, 0.999, rng) == "Cardiomegaly."


def test_findings_come_first_in_their_own_order():
    report, rng = "Clear lungs. Edema.\nNo effusion. Large heart", np.random.default_rng(0)
    assert augment_report(report, True, 0, rng) == "Edema. Large heart. Clear lungs. No effusion."


def test_a_batchs_decisions_are_those_of_its_text_after_the_dropout(make_task):
    changes = {"training": {"finding_dropout": 0.9, "report_tokens": 64, "batch": 16}}
    task = make_task(**GUIDED | changes, labels={"section": "findings"})
    batch = Batch.concat([task.batches[part] for part in range(4)])
    texts = task.objective.tokenizer.decode(batch.targets.clamp(min=0).tolist())
    assert set(texts) - set(task.batches.stages[0].reports)
    assert (batch.decisions.numpy() == report_decisions(texts, task.model.concepts)).all()


def test_only_a_positive_finding_makes_a_study_abnormal():
    states = np.array([[1, 0], [0, 1], [-2, -1]])
    assert oversample_abnormal(states, ("no_finding", "edema"), 3).tolist() == [0, 1, 1, 1, 2]


def test_an_epoch_shows_each_abnormal_study_three_times(make_task):
    batches = make_task(training={"abnormal_repeats": 3, "batch": 1, "micro_batch": 1}).batches
    labels = batches.stages[0].labels
    abnormal = int((labels[:, 1:] == 1).any(axis=1).sum())
    expected = Counter({True: 3 * abnormal, False: len(labels) - abnormal})
    drawn = Counter(bool((batches[i].labels[:, 1:] == 1).any()) for i in range(expected.total()))
    assert drawn == expected


def test_the_text_loss_reads_the_reference_and_the_minimax_decode_reads_the_head(task, monkeypatch):
    assert isinstance(task.objective, FastObjective)
    batch, seen, model = task.batches[0], {}, task.model
    generate, text = task.objective.generate, task.objective.summed_text_loss
    monkeypatch.setattr(
        task.objective, "generate", lambda m, _: generate(seen.setdefault("generate", m))
    )
    monkeypatch.setattr(
        task.objective, "summed_text_loss", lambda b, m: text(b, seen.setdefault("text", m))
    )
    terms, count = task.objective.terms(batch), len(model.concepts)
    own = model.decide(model.classifier(batch.images).logits)
    assert not torch.equal(own, batch.decisions) and terms["place"] > 0
    torch.testing.assert_close(seen["text"][:, -count:], model.summary(batch.decisions))
    torch.testing.assert_close(seen["generate"][:, -count:], model.summary(own))


def test_a_decoder_that_trains_takes_the_fast_path_under_bf16_too(make_task):
    task = make_task(device=Device("cpu", torch.bfloat16), **GUIDED)
    assert isinstance(task.objective, FastObjective)
    task.losses(task.batches[0])["loss"].backward()
    assert task.model.decoder.language.model.embed_tokens.weight.grad.any()


def test_a_studys_samples_differ_but_not_with_its_batch(task):
    memory, given = torch.randn(3, 2, 16), (task.model.decoder, task.objective.tokenizer)
    together = sample_reports(*given, memory, 5, 12)
    assert together[2] == sample_reports(*given, memory[2:], 5, 12)[0]
    assert len(set(together[2])) > 1


def test_only_a_report_that_differs_from_the_decisions_is_replaced(task, monkeypatch):
    model, effusion = task.model, task.model.concepts.index("pleural_effusion")
    decisions = torch.zeros(2, len(model.concepts), len(FIELDS), dtype=torch.bool)
    decisions[1, effusion] = torch.tensor(decided("asserted", "left"))
    samples = ["Left effusion. No effusion.", "Left effusion. Pneumothorax.", "Right effusion."]
    samples += ["Small left effusion.", "Left effusion."]
    monkeypatch.setattr(model, "decide", lambda logits: decisions[-len(logits) :])
    monkeypatch.setattr(search, "decode_reports", lambda *_: ["Clear lungs."] * 2)
    monkeypatch.setattr(search, "sample_reports", lambda _, __, m, *___: [samples] * len(m))
    settings, batch = (
        DecodingSettings(beams=1, max_tokens=8, candidates=6),
        Batch(torch.rand(2, 1, 48, 48)),
    )
    generate = partial(prediction.generate_reports, tokenizer=None, settings=settings)
    monkeypatch.setattr(model, "generate", generate, raising=False)
    found = with_selection(model, batch, model.predict(batch), settings, Device())
    assert found.reports == ["Clear lungs.", "Left effusion."]
    assert found.columns["unselected"] == ["Clear lungs."] * 2
    assert "6 candidates" in found.columns["selection"][0]


def test_tadect_predict_repeats_the_workflows_threshold_and_selected_reports(
    make_job, base_decoder, phantoms, tmp_path
):
    changes = GUIDED | {"training": {"steps": 30, "validate_every": 15, "learning_rate": 0.01}}
    job = make_job(tmp_path / "guided/seed1", **changes)
    train(job)
    run, cohort = StoredRun(job.folder), Cohort.read("mimic", job.tables)
    decoding = validate(job.config).decoding_of("guided")
    assert run.record()["decoding"]["candidates"] == decoding.candidates > 1
    predict(run, cohort, ImageCache(job.images), base_decoder, decoding, Device())
    threshold = run.record()["threshold"]
    changed = run.read("reports").query("report != unselected")
    assert threshold != 0.5 and len(changed)

    study = cohort.split("test").merge(changed[["study_id", "report"]]).iloc[0]
    (found,) = tadect.predict(phantoms / "raw/mimic" / study.path, job.folder)
    assert found["report"] == study.report
    assert all(f["present"] == (f["probability"] >= threshold) for f in found["findings"])


OUTPUTS = {"architecture": "outputs", "file": "theirs.csv", "section": "findings"}


def test_selection_is_guideds_own_decoding_and_any_other_methods_second_row(config):
    selecting = {"decoding": {"candidates": 2}}
    settings = validate(
        config("smoke", methods={"direct": selecting}, generators={"r2gen": selecting})
    )
    rows = {"guided": "guided_unselected", "direct": "direct_mbr", "r2gen": "r2gen_mbr"}
    assert settings.second_rows() == rows
    everywhere = validate(config(generator_defaults=selecting, generators={"x": OUTPUTS}))
    assert everywhere.second_rows().keys() & {"nadm", "llava_med", "x"} == {"nadm", "llava_med"}


def test_every_key_of_guided_is_off_for_the_papers_method(config):
    settings = validate(config())
    run = settings.run("tadect", "cxr")
    assert (run.model.summary, run.model.train_decoder) == ("probabilities", False)
    assert (run.objective.place_weight, run.training.abnormal_repeats) == (0, 1)
    assert (run.model.probe_grid, run.model.supported_reports) == (None, False)
    assert settings.second_rows() == {}


@pytest.mark.parametrize(
    ("methods", "said"),
    [
        ({"guided": {"decoding": {"candidate": 3}}}, "methods.guided.decoding.*'candidates'"),
        ({"direct": {"model": {"visual_tokens": 0}}}, "`visual_tokens` must be above 0"),
        ({"tadect": {"training": {"finding_dropout": 0.1}}}, "needs `model.summary: decisions`"),
        (
            {
                "guided": {
                    "model": {"supported_reports": True},
                    "training": {"findings_first": True},
                }
            },
            "rewrites the training reports",
        ),
        ({"x": {"like": "r2gen", "decoding": {"beams": 2}}}, "methods.x.decoding.*'beams'"),
        ({"x": OUTPUTS | {"decoding": {"candidates": 2}}}, "no reports to select among"),
        ({"guided_unselected": {}}, "'guided_unselected' is taken"),
    ],
)
def test_a_config_that_makes_no_sense_is_refused(config, methods, said):
    with pytest.raises(InputError, match=said):
        validate(config("smoke", methods=methods))
