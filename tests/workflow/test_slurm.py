"""The workflow on a real SLURM. `make test-slurm` starts one for these."""

import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

pytestmark = [
    pytest.mark.slurm,
    # They cancel jobs, which must never be those of a real cluster.
    pytest.mark.skipif("TADECT_TEST_CLUSTER" not in os.environ, reason="needs slurm/test-cluster"),
]

RUNS = "results/smoke/runs/mimic"
CUT_DOWN = {
    "datasets": {
        name: {"phantoms": None} for name in ("chexpert", "mscxr", "vindr", "ctrate", "iu", "nih")
    },
    "runs": {"mimic": ["tadect", "direct"]},
    "generator_defaults": {"enabled": False},
    "evidence": {"fine_grids": []},
    "training": {"steps": 60, "validate_every": 20},
    "resources": {"train": {"minutes": 4}},
}
CLUSTER = {"partition": "cpu", "gpu_partition": "gpu", "gpu_type": "pipe"}
CLUSTER |= {"checkpoint_minutes": 0.01, "longest_minutes": 60}
# This cluster has no accounting database, and its jobs take seconds.
OPTIONS = ["--slurm-status-command", "squeue", "--slurm-init-seconds-before-status-checks", "5"]


@pytest.fixture
def clone(repository, tmp_path):
    for name in ("config", "envs", "rules", "slurm", "workflow"):
        shutil.copytree(repository / name, tmp_path / "a clone" / name)
    return Path(shutil.copy(repository / "Snakefile", tmp_path / "a clone")).parent


@contextmanager
def submitted(clone, target, **cluster):
    (clone / "cut.json").write_text(json.dumps(CUT_DOWN | {"cluster": CLUSTER | cluster}))
    command = [sys.executable, "-m", "snakemake", "--profile", "slurm", target, *OPTIONS]
    command += ["--configfile", "config/smoke.yaml", "cut.json"]
    with (clone / "said").open("w") as said:
        workflow = subprocess.Popen(command, cwd=clone, stdout=said, stderr=said)
    try:
        yield workflow
        assert workflow.wait(1200) == 0
    finally:
        workflow.kill()
        print((clone / "said").read_text())


def wait_until(condition, workflow):
    deadline = time.monotonic() + 900
    while not condition():
        assert workflow.poll() is None and time.monotonic() < deadline
        time.sleep(0.2)


def jobs_of(run):
    return json.loads((run / "provenance.json").read_text())["jobs"]


def trainer_of(run):
    for process in psutil.process_iter(["cmdline"]):
        with suppress(psutil.Error):
            is_script = "train.py" in " ".join(process.info["cmdline"] or ())
            if is_script and str(run / ".lock") in [file.path for file in process.open_files()]:
                return process
    raise AssertionError(f"Nothing trains in {run}.")


def test_all_finishes_by_itself_after_a_cancelled_job_and_a_time_limit(clone):
    cancelled, slow = (clone / RUNS / method / "seed1" for method in ("tadect", "direct"))
    waiting = {cancelled, slow}

    def interfere():
        for run in [run for run in waiting if any(run.glob("checkpoints/*/step-*"))]:
            waiting.remove(run)
            if run == cancelled:
                subprocess.run(["scancel", jobs_of(run)[0]["slurm_job"]], check=True)
            else:
                # So that it runs out of time on any machine. SLURM wakes a job before it warns it.
                trainer_of(run).suspend()
        return not waiting

    with submitted(clone, "all") as workflow:
        wait_until(interfere, workflow)

    assert (clone / "results/smoke/tables/claims.csv").is_file()
    # The cancelled one took a retry, and the other went on under its own id.
    ids = [[job["slurm_job"] for job in jobs_of(run)] for run in (cancelled, slow)]
    assert [len(set(own)) for own in ids] == [2, 1] and len(ids[1]) > 1
    assert all(
        "Going on from step" in (r / "logs/train.log").read_text() for r in (cancelled, slow)
    )

    listing = [
        "squeue",
        "--noheader",
        "--states=all",
        "--Format=comment:60,partition,tres-per-job:30,timelimit,minmemory",
    ]
    jobs = [line.split() for line in subprocess.check_output(listing, text=True).splitlines()]
    for comment, partition, gpus, *_ in jobs:
        needs_gpu = comment.startswith(("rule_train", "rule_predict"))
        assert (partition == "gpu", "gpu:pipe:1" in gpus) == (needs_gpu, needs_gpu), jobs
    # A conversion, the cache as one job, the decoder, three trainings and two predictions.
    assert len(jobs) == 8, jobs
    assert sorted(job[3:] for job in jobs if "tadect" in job[0] and "train" in job[0]) == [
        ["4:00", "2000M"],
        ["8:00", "3000M"],
    ]


def test_a_time_limit_that_no_partition_grants_stops_the_run_before_any_job(clone):
    with pytest.raises(AssertionError), submitted(clone, "all", longest_minutes=61):
        pass
    assert "Set `cluster.longest_minutes: 60`" in (clone / "said").read_text()
    assert not (clone / "results").exists()


def test_one_training_spans_two_nodes(clone):
    with submitted(clone, f"{RUNS}/tadect/seed1/run.json", nodes=2):
        pass
    (job,) = jobs_of(clone / RUNS / "tadect/seed1")
    shown = subprocess.check_output(["scontrol", "show", "job", job["slurm_job"]], text=True)
    assert len(job["hardware"]) == 2 and "NodeList=node[1-2]" in shown
