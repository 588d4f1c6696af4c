"""Two processes through torchrun and gloo, on the full objective."""

import signal

import psutil
import pytest

TERMS = ("loss", "structured", "minimax", "counterfactual", "completeness", "text", "gradient_norm")
# Dropout's masks depend on how a batch is divided. Six examples make parts of unequal size.
SAME = {
    "model": {"lora": {"dropout": 0}},
    "training": {"steps": 24, "batch": 6, "micro_batch": 2, "validate_every": 4},
}


def workers(run):
    children = psutil.Process(run.process.pid).children(recursive=True)
    return [child for child in children if child.environ().get("LOCAL_RANK")]


@pytest.fixture(scope="module")
def alone(make_job, start, tmp_path_factory):
    run = start(make_job(tmp_path_factory.mktemp("alone"), **SAME))
    assert run.status() == 0
    return run.lines()


@pytest.mark.parametrize("shard_decoder", [False, True], ids=["DDP", "FSDP2"])
def test_two_ranks_give_one_ranks_curve_and_their_checkpoint_resumes_on_one(
    make_job, start, tmp_path, alone, shard_decoder
):
    folder, cluster = tmp_path / "a run", {"gpus": 2, "shard_decoder": shard_decoder}
    two = start(make_job(folder, cluster=cluster | {"stage_to": str(tmp_path)}, **SAME))
    two.wait_for_step(12)
    workers(two)[-1].send_signal(signal.SIGURG)
    assert two.status() == 1
    by_two = two.lines()
    assert len(by_two) < 24 and "Paused" in two.job.log.read_text()
    assert ("because the decoder is sharded" in two.job.log.read_text()) == shard_decoder
    assert ("holds 50% of the frozen decoder" in two.job.log.read_text()) == shard_decoder

    one = start(make_job(folder, **SAME))
    assert one.status() == 0 and one.lines()[: len(by_two)] == by_two
    for found, expected in zip(one.lines(), alone, strict=True):
        assert [found[t] for t in TERMS] == pytest.approx([expected[t] for t in TERMS], rel=1e-4)
        assert found.get("validation") == expected.get("validation")


def test_two_ranks_resume_with_their_drafts(make_job, start, tmp_path):
    whole, paused = (make_job(tmp_path / name, cluster={"gpus": 2}, **SAME) for name in "ab")
    run = start(paused)
    run.wait_for_step(6)
    workers(run)[-1].send_signal(signal.SIGURG)
    assert run.status() == 1
    runs = start(paused), start(whole)
    assert [run.status() for run in runs] == [0, 0]
    resumed, unbroken = ([line["decode.passes"] for line in run.lines()] for run in runs)
    assert resumed == unbroken and unbroken[-1] < unbroken[0]


def test_a_rank_that_dies_ends_the_job_and_the_next_one_finishes(make_job, start, tmp_path):
    job = make_job(tmp_path, cluster={"gpus": 2, "checkpoint_minutes": 0}, **SAME)
    run = start(job)
    run.wait_for_step(3)
    survivor, victim = workers(run)
    victim.kill()
    assert run.status() == 1 and not survivor.is_running()
    assert start(job).status() == 0 and (tmp_path / "run.json").exists()
    assert "Going on from step" in job.log.read_text()
