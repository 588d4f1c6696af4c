"""Training survives kills, signals and full disks. Every folder's name has spaces."""

import json
import os
import random
import resource
import shutil
import signal
import time
from threading import Timer

import pytest
import torch
from safetensors.torch import load_file

from tadect.datasets.cache.reading import ImageCache
from tadect.labelers import LABELERS
from tadect.methods.registry import train
from tadect.schema.errors import InputError
from tadect.training.distributed import SINGLE_PROCESS
from tadect.training.run import staged
from tadect.training.status import run_status

STEPS = 60
LONG = {"steps": STEPS, "validate_every": 7}


def figures(lines):
    return [{key: value for key, value in line.items() if key != "seconds"} for line in lines]


@pytest.fixture
def folder(tmp_path, same_threads):
    return tmp_path / "a run"


@pytest.fixture(scope="module")
def uninterrupted(make_job, start, tmp_path_factory):
    run = start(make_job(tmp_path_factory.mktemp("an uninterrupted run"), training=LONG))
    assert run.status() == 0
    return run


@pytest.fixture
def ends_as_if_uninterrupted(uninterrupted, start):
    def check(job):
        run = start(job)
        assert run.status() == 0
        assert figures(run.lines()) == figures(uninterrupted.lines())
        ours, theirs = (load_file(r.job.folder / "model.safetensors") for r in (run, uninterrupted))
        assert ours.keys() == theirs.keys()
        assert all(torch.equal(ours[name], theirs[name]) for name in ours)

    return check


def test_a_run_killed_ten_times_ends_bit_for_bit_as_an_uninterrupted_one(
    make_job, start, folder, ends_as_if_uninterrupted
):
    rng, cut_short = random.Random(0), 0
    for kill in range(10):
        in_checkpoint = kill % 2
        job = make_job(
            folder, training=LONG, cluster={"checkpoint_minutes": 0 if in_checkpoint else 0.002}
        )
        run = start(job)
        run.wait_for_step(len(run.lines()) + rng.randint(2, 3))
        if in_checkpoint:
            run.wait_until(lambda: any(folder.glob("checkpoints/*/.step-*")))
        else:
            time.sleep(rng.uniform(0, 0.03))
        run.process.kill()
        assert run.status() == -signal.SIGKILL
        cut_short += any(folder.glob("checkpoints/*/.step-*"))
    assert cut_short and any(folder.glob("checkpoints/*/step-*"))
    ends_as_if_uninterrupted(job)
    assert len(json.loads((folder / "provenance.json").read_text())["jobs"]) == 11


def test_without_slurm_a_second_job_waits_for_the_first_and_keeps_its_work(
    make_job, start, folder, caplog
):
    job = make_job(folder, training=LONG)
    orphan = start(job)
    orphan.wait_for_step(1)
    os.kill(orphan.process.pid, signal.SIGSTOP)
    Timer(4, os.kill, [orphan.process.pid, signal.SIGCONT]).start()
    train(job)
    assert "so this one waits" in caplog.text and orphan.status() == 0
    assert len(json.loads((folder / "provenance.json").read_text())["jobs"]) == 1


def test_the_warning_signal_saves_the_step_at_hand_and_a_second_job_is_turned_away(
    make_job, start, folder, ends_as_if_uninterrupted, monkeypatch
):
    job = make_job(folder, training=LONG)
    run = start(job)
    run.wait_for_step(4)
    os.kill(run.process.pid, signal.SIGSTOP)
    with monkeypatch.context() as on_slurm:
        on_slurm.setenv("SLURM_JOB_ID", "7")
        with pytest.raises(InputError, match=f"Another job is training.*{run.process.pid} on"):
            train(job)
    assert run_status(folder, STEPS).state == "training"
    os.kill(run.process.pid, signal.SIGURG)
    os.kill(run.process.pid, signal.SIGCONT)
    assert run.status() == 1 and not (folder / "model.safetensors").exists()
    (saved,) = folder.glob("checkpoints/*/step-*")
    assert saved.stem == f"step-{len(run.lines()):09d}"
    names = load_file(saved)
    assert any("lora" in name for name in names) and not any("base_layer" in name for name in names)
    ends_as_if_uninterrupted(job)


@pytest.mark.parametrize("objective", [{"minimax_weight": 0}, {"decode_every": 8}])
def test_a_run_with_few_drafts_or_none_resumes_exactly(make_job, start, tmp_path, objective):
    whole, paused = (make_job(tmp_path / name, training=LONG, objective=objective) for name in "ab")
    reference, run = start(whole), start(paused)
    run.wait_for_step(2)
    os.kill(run.process.pid, signal.SIGURG)
    assert (reference.status(), run.status()) == (0, 1)
    resumed = start(paused)
    assert resumed.status() == 0 and figures(resumed.lines()) == figures(reference.lines())


def test_a_full_disk_fails_the_job_and_spoils_no_checkpoint(
    make_job, start, folder, ends_as_if_uninterrupted
):
    job = make_job(folder, training=LONG, cluster={"checkpoint_minutes": 0})
    run = start(job)
    run.wait_for_step(3)
    run.process.kill()
    run.status()
    before = {path: path.read_bytes() for path in folder.glob("checkpoints/*/step-*")}
    # The system refuses to let any file grow to a checkpoint's size.
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (min(map(len, before.values())) - 1000, limits[1]))
    try:
        with pytest.raises(InputError, match="quota is full, make room"):
            train(job)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert {path: path.read_bytes() for path in folder.glob("checkpoints/*/*step-*")} == before
    ends_as_if_uninterrupted(job)


def test_a_changed_config_starts_afresh(make_job, start, folder, ends_as_if_uninterrupted):
    other = LONG | {"learning_rate": 0.01}
    run = start(make_job(folder, training=other, cluster={"checkpoint_minutes": 0}))
    run.wait_for_step(3)
    run.process.kill()
    run.status()
    ends_as_if_uninterrupted(make_job(folder, training=LONG))


def test_a_labeler_that_dies_fails_the_job_at_once(make_job, folder, monkeypatch):
    def dies(reports):
        if reports:
            raise InputError("The labeler exited with status 11.")
        return []

    monkeypatch.setattr(LABELERS["negbio"], "states", dies)
    with pytest.raises(InputError, match="status 11"):
        train(make_job(folder))
    assert run_status(folder, 4).step == 0 and not (folder / "run.json").exists()


def test_a_finished_run_keeps_no_optimiser_and_is_not_trained_twice(make_job, folder):
    def jobs():
        return json.loads((folder / "provenance.json").read_text())["jobs"]

    train(make_job(folder))
    (kept,) = folder.glob("checkpoints/*/*.safetensors")
    assert kept.samefile(folder / "model.safetensors")
    assert jobs()[0]["packages"]["torch"] and jobs()[0]["config"]["name"] == "smoke"
    (folder / "model.safetensors").unlink()
    train(make_job(folder))
    assert len(jobs()) == 1 and (folder / "model.safetensors").exists()


def test_staged_jobs_share_their_tokens_and_log_how_many_they_encoded(
    make_job, start, phantoms, tmp_path
):
    cache = shutil.copytree(phantoms / "cache/mimic", tmp_path / "cache")
    changes = {
        "model": {"vision": {"cache_tokens": True}},
        "training": {"augmentation": {"degrees": 0, "shift": 0, "zoom": 0, "contrast": 0}},
        "cluster": {"stage_to": str(tmp_path)},
    }
    last_lines = []
    for name in ("the first", "the second"):
        job = make_job(tmp_path / name, **changes)
        run = start(job.model_copy(update={"images": cache / "index.parquet"}))
        assert run.status() == 0
        last_lines.append(run.lines()[-1])
    first, second = last_lines
    assert 0.5 <= first["encode.share"] <= 1 and 0 < first["encode.seconds"] < first["seconds"]
    assert (second["encode.share"], second["encode.seconds"]) == (0, 0)
    assert second["loss"] == first["loss"] and any((cache / "tokens").iterdir())


def test_a_datasets_folds_share_its_tokens(phantoms, tmp_path):
    for name in ("manifest", "manifest_fold2of5"):
        index = (
            shutil.copytree(phantoms / "cache/mimic", tmp_path / name / "48px") / "index.parquet"
        )
        assert ImageCache(index).token_folder == tmp_path / "manifest/48px/tokens"


def test_the_cache_is_staged_for_the_job_alone_or_else_read_in_place(
    phantoms, tmp_path, monkeypatch, caplog
):
    index = phantoms / "cache/mimic/index.parquet"
    monkeypatch.setenv("SCRATCH", str(tmp_path))
    with staged(index, "$SCRATCH", SINGLE_PROCESS) as copy:
        (pixels,) = tmp_path.glob("*/*.pixels")
        assert copy.parent == pixels.parent
        assert pixels.read_bytes() == index.with_name(pixels.name).read_bytes()
        assert ImageCache(copy).token_folder == index.with_name("tokens")
    assert not any(tmp_path.iterdir())
    with staged(index, "$SCRATCH/absent", SINGLE_PROCESS) as copy:
        assert copy == index and "read in place" in caplog.text
