import json
import os
from types import SimpleNamespace

import pytest

from tadect.cli import main
from tadect.cli.workflow import pending_jobs
from tadect.planning.costs import costs, pricing_of
from tadect.planning.outlook import Outlook
from tadect.planning.plan import Plan
from tadect.planning.requests import priority, request, training_request
from tadect.schema.paths import RunName
from tadect.schema.storage import write_json, write_text
from tadect.training.status import run_status

NO_DRAFTS = {"tokens_in_a_pass": 1}


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def trained(folder, settings, seconds, steps=8, encoded=None):
    """Write a run's logs, with a slow start, a slow validation and a half-written last line.

    With a token cache, `encoded` is each step's share of misses. Missing all takes 40 seconds.
    """
    times = [100 + seconds * step + 50 * (step > 4) for step in range(1, steps + 1)]
    lines = [
        {
            "step": n,
            "steps": getattr(settings.training, "steps", None),
            "loss": 1 / n,
            "seconds": time,
        }
        for n, time in enumerate(times, start=1)
    ]
    for index, share in enumerate(encoded or ()):
        lines[index] |= {"encode.share": share, "encode.seconds": 40 * share}
        lines[index]["seconds"] += 40 * sum(encoded[: index + 1])
    write_text(
        "".join(f"{json.dumps(line)}\n" for line in lines) + '{"st', folder / "metrics.jsonl"
    )
    job = {"settings": settings.model_dump(mode="json"), "hardware": [{}]}
    record = {"fingerprint": "f", "settings": settings.deciding(), "jobs": [job]}
    write_json(record, folder / "provenance.json", "provenance")


def training(plan, dataset, method):
    row = costs(plan, [("train", {"dataset": dataset, "method": method, "seed": "1"})]).iloc[0]
    return row.gpu_hours, row.basis


def test_a_pilots_step_time_prices_the_papers_runs_and_the_rest_is_marked(config, tmp_path):
    paper, pilot = Plan(config()), Plan(config("pilot"))
    assert training(paper, "mimic", "tadect")[1] == "estimated"
    trained(
        tmp_path / "results/pilot/runs/mimic/tadect/seed1",
        pilot.methods.get("mimic", "tadect").settings,
        9,
    )
    assert training(paper, "chexpert", "tadect") == (pytest.approx(80_000 * 9 / 3600), "measured")
    hours, basis = training(paper, "mimic", "no_dual")
    assert hours < 200 and basis == "measured, then scaled"
    assert training(paper, "ctrate", "tadect")[1] == "estimated"
    assert training(Plan(config("demo")), "mimic", "tadect")[1] == "estimated"


def test_a_phase_that_no_run_has_timed_is_estimated_however_slow_the_others_were(config, tmp_path):
    plan = Plan(config(methods={"no_dual": {"objective": {"minimax_weight": 0}}}))
    decoding = training(plan, "mimic", "tadect")[0] - training(plan, "mimic", "no_dual")[0]
    settings = plan.methods.get("mimic", "no_dual").settings
    trained(tmp_path / "results/paper/runs/mimic/no_dual/seed1", settings, 9)
    assert decoding > 1
    expected = pytest.approx(80_000 * 9 / 3600 + decoding), "measured, partly estimated"
    assert training(plan, "mimic", "tadect") == expected


def with_cached_tokens(config, **changes):
    """Return a plan of 400 steps, whose first epoch is 10 steps of 32 phantoms."""
    still = {"degrees": 0, "shift": 0, "zoom": 0, "contrast": 0}
    cached = config(
        "demo",
        datasets={name: {"phantoms": {"studies": 320}} for name in ("mimic", "mscxr")},
        model={"vision": {"cache_tokens": True}},
        training={"steps": 400, "batch": 32, "augmentation": still},
        objective={"counterfactual_weight": 0} | changes,
        generators={
            "r2gen": {
                "vision": {"cache_tokens": True},
                "images": {"crop": None},
                "training": {"batch": 32, "micro_batch": 32, "augmentation": still},
            }
        },
    )
    return Plan(cached)


@pytest.mark.parametrize("objective", [{}, {"text_weight": 0, "minimax_weight": 0}])
@pytest.mark.parametrize("encoded", [[1] * 8, [1, 1, 0.5] + [0] * 5, [0.5] * 8])
def test_the_price_does_not_depend_on_how_full_the_timed_runs_token_cache_was(
    config, tmp_path, objective, encoded
):
    plan = with_cached_tokens(config, **objective)
    settings = plan.methods.get("mimic", "tadect").settings
    trained(tmp_path / "results/pilot/runs/mimic/tadect/seed1", settings, 2, encoded=encoded)
    expected = pytest.approx((400 * 2 + 10 * 40) / 3600), "measured"
    assert training(plan, "mimic", "tadect") == expected


def test_encoding_is_priced_by_whichever_run_filled_the_token_cache(config, tmp_path):
    plan, runs = with_cached_tokens(config), tmp_path / "results/demo/runs/mimic"
    settings, other = (plan.methods.get("mimic", name).settings for name in ("tadect", "no_comp"))
    trained(runs / "tadect/seed1", settings, 2)
    assert training(plan, "mimic", "tadect")[1] == "estimated"
    trained(runs / "tadect/seed1", settings, 2, encoded=[0] * 8)
    assert training(plan, "mimic", "tadect")[1] == "measured, partly estimated"
    trained(runs / "no_comp/seed1", other, 7, encoded=[1] * 8)
    expected = pytest.approx((400 * 2 + 10 * 40) / 3600), "measured"
    assert training(plan, "mimic", "tadect") == expected


@pytest.mark.parametrize(("done", "encoded_steps"), [(0, 10), (4, 6), (12, 0)])
def test_a_generator_fills_its_token_cache_in_its_first_epoch(
    config, tmp_path, done, encoded_steps
):
    plan = with_cached_tokens(config)
    method = plan.methods.trained("mimic", "r2gen")
    trained_steps = method.settings.training.steps_on(320)
    folder = tmp_path / "results/pilot/runs/mimic/r2gen/seed1"
    trained(folder, method.settings, 2, encoded=[1] * 8)
    hours = method.training_cost(done, pricing_of(plan)).gpu_hours
    assert 3600 * hours == pytest.approx((trained_steps - done) * 2 + encoded_steps * 40)


def test_the_benchmark_compares_the_planned_time_with_that_of_each_finished_run(
    config, repository, tmp_path, capsys
):
    (tmp_path / "short.yaml").write_text("training: { steps: 8 }")
    plan, runs = Plan(config("demo", training={"steps": 8})), tmp_path / "results/demo/runs/mimic"
    for method, seconds, steps in [("tadect", 10, 8), ("no_comp", 20, 8), ("no_mask", 10, 7)]:
        trained(runs / method / "seed1", plan.methods.get("mimic", method).settings, seconds, steps)
    command = ["bench", "plan", "--run", str(runs / "tadect/seed1")]
    command += ["--configfile", str(repository / "config/demo.yaml")]
    with pytest.raises(SystemExit, match="has no finished run"):
        main(command)
    with pytest.raises(SystemExit, match="nowhere has no timed steps"):
        main(["bench", "plan", "--run", "nowhere"])
    main([*command, "short.yaml"])
    compared = json.loads(capsys.readouterr().out)["runs"]
    # Each log has 150 seconds beside its steps.
    assert {name: run["ratio"] for name, run in compared.items()} == {
        "mimic/tadect/seed1": round(80 / 230, 2),
        "mimic/no_comp/seed1": round(80 / 310, 2),
    }


def test_the_steps_that_a_run_resumes_from_are_taken_off(config, tmp_path):
    plan, folder = Plan(config()), tmp_path / "results/paper/runs/mimic/tadect/seed1"
    trained(folder, plan.methods.get("mimic", "tadect").settings, 9)
    names = {"dataset": "mimic", "method": "tadect", "seed": "1"}
    table = costs(plan, [("train", names)], {RunName.from_wildcards(names): Outlook(step=20_000)})
    assert table.gpu_hours.sum() == pytest.approx(60_000 * 9 / 3600)


def test_a_gpus_benchmark_prices_each_path_until_a_run_has_been_timed(config, tmp_path):
    fast, plain = Plan(config(training=NO_DRAFTS)), Plan(config(training={"path": "plain"}))
    figures = {"plain": {"seconds": 9}, "fast_without_speculation": {"seconds": 1.8}}
    figures |= {
        "settings": fast.methods.get("mimic", "tadect").settings.record(),
        "modality": "cxr",
    }
    write_json(figures | {"device": "cpu"}, tmp_path / "results/step.json", "benchmark")
    assert training(fast, "mimic", "tadect")[1] == "estimated"
    write_json(figures | {"device": "a GPU"}, tmp_path / "results/step.json", "benchmark")
    assert training(fast, "mimic", "tadect") == (pytest.approx(40), "benchmarked")
    assert training(plain, "mimic", "tadect") == (pytest.approx(200), "benchmarked")
    hours, basis = training(Plan(config()), "mimic", "tadect")
    assert hours < 35 and basis == "benchmarked, then scaled"
    trained(
        tmp_path / "results/pilot/runs/mimic/tadect/seed1",
        fast.methods.get("mimic", "tadect").settings,
        3.6,
    )
    assert training(fast, "mimic", "tadect") == (pytest.approx(80), "measured")


def test_a_gpus_self_test_prices_the_checks_that_passed_and_outranks_the_benchmark(
    config, tmp_path
):
    fast, plain = Plan(config(training=NO_DRAFTS)), Plan(config(training={"path": "plain"}))
    about = {"settings": fast.methods.get("mimic", "tadect").settings.record(), "modality": "cxr"}
    checks = {"fast": {"status": "passed", "figures": about | {"seconds": 2.7}}}
    checks["plain"] = {"status": "running"}

    def self_tested(device):
        part = {"machine": {"device": device}, "checks": checks}
        write_json({"parts": {"cxr": part}}, tmp_path / "results/selftest.json", "selftest")

    self_tested("cpu")
    assert training(fast, "mimic", "tadect")[1] == "estimated"
    self_tested("a GPU")
    assert training(plain, "mimic", "tadect")[1] == "estimated"
    assert training(fast, "ctrate", "tadect")[1] == "estimated"
    about |= {"plain": {"seconds": 9}, "fast_without_speculation": {"seconds": 1.8}}
    write_json(about | {"device": "a GPU"}, tmp_path / "results/step.json", "benchmark")
    assert training(fast, "mimic", "tadect") == (pytest.approx(60), "self-tested")


def test_a_cache_takes_a_byte_for_each_pixel(config):
    shard = {"dataset": "ctrate", "cache": "448px_64slices_-1000to400hu"}
    table = costs(Plan(config()), [("cache_shard", shard)] * 128)
    assert table.disk_gb.sum() == pytest.approx(330.1, abs=0.05)  # 25,700 volumes of 12.845 MB


@pytest.mark.workflow
def test_the_week_fits_eight_gpus_and_the_pilot_runs_every_rule(config, repository):
    week, pilot = (
        pending_jobs(["all"], [repository / f"config/{n}.yaml"]) for n in ("week", "pilot")
    )
    table = costs(Plan(config("week", training=NO_DRAFTS)), week).set_index("rule")
    assert table.jobs["train"] == 81 and 0.8 < table.gpu_hours.sum() / (8 * 7 * 24) < 1
    assert {rule for rule, _ in pilot} == {rule for rule, _ in week}


@pytest.mark.workflow
def test_the_budget_runs_every_rule_of_the_paper_for_under_a_sixth(config, repository):
    jobs, budget = (pending_jobs(["all"], own) for own in ([], [repository / "config/budget.yaml"]))
    assert {rule for rule, _ in jobs} == {rule for rule, _ in budget}
    exact = costs(Plan(config()), jobs).gpu_hours.sum()
    assert costs(Plan(config("budget")), budget).gpu_hours.sum() < min(exact / 6, 900)


@pytest.mark.parametrize(
    ("files", "state", "cause"),
    [
        ({}, "waiting", None),
        ({"logs/train.log": "d t INFO step 4"}, "failed", "without a word"),
        ({"logs/train.log": "d t ERROR Out of memory.\nd t ERROR It stopped."}, "failed", "memory"),
        ({"logs/train.log": "d t WARNING Paused at step 8 of 20."}, "paused", None),
        ({"logs/train.log": "", "run.json": ""}, "trained", None),
        ({"on/vindr/logs/probe.log": "d t ERROR No box.", "run.json": ""}, "failed", "No box."),
    ],
)
def test_a_runs_state_is_read_from_its_folder(tmp_path, files, state, cause):
    for name, text in files.items():
        write_text(text, tmp_path / name)
        os.utime(tmp_path / name, (0, 0))
    found = run_status(tmp_path, 20)
    assert found.state == state
    assert (cause in found.cause and found.log.is_file()) if cause else found.cause is None


def test_a_run_that_wrote_just_now_is_training_even_if_its_lock_is_not_seen(tmp_path):
    write_text("d t INFO step 4", tmp_path / "logs/train.log")
    assert run_status(tmp_path, 20).state == "training"


def test_status_prints_step_loss_speed_time_left_and_the_cause(config, tmp_path, capsys):
    folder = tmp_path / "results/paper/runs/mimic/direct/seed2"
    trained(folder, Plan(config()).methods.get("mimic", "direct").settings, 3.6)
    write_text("d t ERROR The disk is full.", folder / "logs/train.log")
    main(["status"])
    said = capsys.readouterr().out
    row = next(line for line in said.splitlines() if "mimic/direct/seed2" in line)
    assert row.split()[1:] == ["failed", "8/80000", "0.125", "3.600", "79.992"]
    assert "The disk is full.\n  See results/paper/runs/mimic/direct/seed2/logs/train.log" in said


def test_status_shows_the_path_of_a_runs_last_job_and_why_it_is_slow(tmp_path, capsys):
    slow = {"name": "plain", "reason": "the decoder is sharded"}
    record = {"fingerprint": "f", "jobs": [{"path": {"name": "fast"}}, {"path": slow}, {}]}
    folder = tmp_path / "results/paper/runs/mimic/direct/seed2"
    write_json(record, folder / "provenance.json", "provenance")
    main(["status"])
    row, note = (
        line
        for line in capsys.readouterr().out.splitlines()
        if "direct/seed2" in line and "mimic" in line
    )
    assert row.split()[-1] == "plain"
    assert note.endswith("It takes the plain path, because the decoder is sharded.")


def test_a_retry_asks_for_more_but_never_beyond_the_partitions_limit(config):
    cluster = {"gpus": 4, "nodes": 2, "gpu_type": "a100", "longest_minutes": 300, "partition": "p"}
    settings = Plan(config(cluster=cluster)).settings
    light = request(settings.resources.light, settings.cluster).resources
    assert [light["runtime"](None, attempt) for attempt in (1, 2, 3)] == [120, 240, 300]
    assert [light["mem_mb"](None, attempt) for attempt in (1, 2, 3)] == [8000, 12000, 16000]
    assert not {"gpu", "gres", "gpu_model"} & set(light)
    large = training_request(settings.resources.train, settings.cluster)
    assert (large.threads, large.resources["gres"], large.resources["nodes"]) == (
        32,
        "gpu:a100:4",
        2,
    )


def test_every_headline_run_comes_before_any_other():
    last = SimpleNamespace(method="direct", seed="5")
    other = SimpleNamespace(method="no_cf", seed="1")
    assert priority(last) > priority(other)
