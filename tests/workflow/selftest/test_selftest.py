import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from tadect.cli import main
from tadect.config.architectures import OPTIONS
from tadect.methods.tadect.fast.objective import FastObjective
from tadect.models.device import Device
from tadect.schema.errors import InputError
from tadect.training.checkpointing import CheckpointManager, TrainState
from tadect.workflow.selftest import runner
from tadect.workflow.selftest.parts import CheckFailed, family_checks, path_checks
from tadect.workflow.selftest.small_models import SmallModels


@pytest.fixture(scope="module")
def stored(repository, tmp_path_factory):
    """The file of a whole self-test, on a machine that has only the models' libraries."""
    folder = tmp_path_factory.mktemp("bare")
    environment = {k: v for k, v in os.environ.items() if not k.startswith("SLURM")}
    environment |= {"PYTHONPATH": str(repository / "src"), "CUDA_VISIBLE_DEVICES": ""}
    command = [sys.executable, Path(__file__).with_name("bare_machine.py"), "selftest"]
    subprocess.run([*command, "--threads", "1"], check=True, cwd=folder, env=environment)
    assert [path.name for path in folder.rglob("*")] == ["results", "selftest.json"]
    return json.loads((folder / "results/selftest.json").read_text())


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    return SmallModels(tmp_path_factory.mktemp("models"))


def statuses(path):
    parts = json.loads(path.read_text())["parts"].items()
    return {f"{p}/{c}": found["status"] for p, part in parts for c, found in part["checks"].items()}


def selftest(out, *parts):
    runner.run_selftest(parts, out, [], torch.get_num_threads())


def test_every_part_passes_with_only_the_models_libraries_and_no_network(stored):
    parts = stored["parts"]
    assert list(parts) == ["methods", "paths", "cxr", "ct"]
    assert {c["status"] for part in parts.values() for c in part["checks"].values()} == {"passed"}
    assert set(parts["methods"]["checks"]) >= {*OPTIONS, "tadect", "guided", "zero_shot"}


def test_results_are_saved_as_they_come_and_a_failure_stops_no_other_check(tmp_path, monkeypatch):
    out, seen = tmp_path / "out.json", {}
    checks = {"a": lambda: 1 / 0, "b": lambda: seen.update(statuses(out)), "c": dict}
    monkeypatch.setattr(runner, "timing_checks", lambda *_: checks)
    with pytest.raises(InputError, match="failed: cxr/a"):
        selftest(out, "cxr")
    assert seen == {"cxr/a": "failed", "cxr/b": "running", "cxr/c": "not run"}
    assert "ZeroDivisionError" in out.read_text()

    checks = {"d": dict}
    selftest(out, "ct")
    assert list(statuses(out)) == ["cxr/a", "cxr/b", "cxr/c", "ct/d"]
    selftest(out, "cxr")
    assert statuses(out) == {"cxr/d": "passed", "ct/d": "passed"}


def test_an_unusable_gpu_fails_the_command_and_is_in_the_file(tmp_path, monkeypatch):
    monkeypatch.setenv("SLURM_JOB_GPUS", "0")
    monkeypatch.delenv("TADECT_ALLOW_CPU", raising=False)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    threads = str(torch.get_num_threads())
    with pytest.raises(SystemExit, match="driver"):
        main(["selftest", "--parts", "ct", "--threads", threads, "--out", f"{tmp_path}/out.json"])
    assert statuses(tmp_path / "out.json") == {"ct/device": "failed"}


@pytest.mark.parametrize("text", ["notes", "[]", '{"tadect_format": "run"}'])
def test_another_kind_of_file_is_not_replaced(tmp_path, text):
    (tmp_path / "out.json").write_text(text)
    with pytest.raises(InputError, match="Move it away"):
        selftest(tmp_path / "out.json", "paths")
    assert (tmp_path / "out.json").read_text() == text


@pytest.mark.parametrize(
    ("target", "name", "fault", "said"),
    [
        (torch.optim.Adam, "load_state_dict", lambda *_: None, "off those of an uninterrupted"),
        (CheckpointManager, "restore", lambda _: (TrainState(), {}), "did not go on"),
    ],
)
def test_a_faulty_resume_fails(models, monkeypatch, target, name, fault, said):
    monkeypatch.setattr(target, name, fault)
    with pytest.raises(CheckFailed, match=said):
        family_checks(models, Device())["r2gencmn"]()


def test_a_fast_path_that_drops_examples_fails(models, monkeypatch):
    monkeypatch.setattr(FastObjective, "regroup", lambda _, batches, device: [[*batches][-1]])
    with pytest.raises(CheckFailed, match="off the plain"):
        path_checks(models, Device())["float32"]()


def test_the_paths_agree_in_bf16(models):
    errors = path_checks(models, Device("cpu", torch.bfloat16))["bfloat16"]()["errors"]
    assert 0 < errors["text"] < 0.02
