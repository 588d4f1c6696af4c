"""The training steps that have been timed: by runs, by the self-test and by the benchmark."""

from collections.abc import Iterator, Mapping
from itertools import product
from pathlib import Path
from statistics import mean
from typing import Any

from tadect.config.overlays import MODALITIES, merge
from tadect.config.run import RunSettings
from tadect.methods.base import StepTime
from tadect.methods.kinds import stored_settings
from tadect.planning.plan import Plan
from tadect.schema.paths import (
    METRICS_FILE,
    PROVENANCE_FILE,
    RESULTS,
    SELFTEST,
    RunName,
    runs_of_every_config,
)
from tadect.schema.storage import read_json
from tadect.training.metrics_log import (
    acceptance,
    encoding_seconds,
    first_lines,
    last_lines,
    step_seconds,
)

BENCHMARK = Path(RESULTS, "step.json")


def step_times(plan: Plan) -> list[StepTime]:
    """Return every timed step, from the most trusted source to the least."""
    # The runs of every config count, so that the pilot's can price the paper's.
    runs = (timed_run(plan, run_dir) for run_dir in runs_of_every_config())
    return [*filter(None, runs), *_self_tested(), *_benchmarked()]


def timed_run(plan: Plan, run_dir: Path) -> StepTime | None:
    """Return the time of a run's latest steps, if it has logged enough of them."""
    if not (path := run_dir / PROVENANCE_FILE).is_file():
        return None
    if (dataset := RunName.from_folder(run_dir).dataset) not in plan.datasets.named:
        return None
    lines = last_lines(run_dir / METRICS_FILE)
    job = next(reversed(read_json(path, "provenance")["jobs"]), None)
    if not (job and (seconds := step_seconds(lines, with_encoding=False))):
        return None
    settings = stored_settings(job["settings"])
    if settings.vision and settings.vision.cache_tokens and "encode.share" not in lines[-1]:
        return None  # The log does not say whether its steps were still filling the cache.
    return StepTime(
        settings,
        dataset,
        plan.datasets.modality(dataset),
        seconds,
        gpus=len(job["hardware"]),
        step=lines[-1]["step"],
        passes=mean(line.get("decode.passes", 0) for line in lines) or None,
        acceptance=acceptance(lines),
        encoding_seconds=encoding_seconds(first_lines(run_dir / METRICS_FILE)),
    )


def _self_tested() -> Iterator[StepTime]:
    """Yield the step times that `tadect selftest` measured on one GPU."""
    parts = read_json(Path(SELFTEST), "selftest")["parts"] if Path(SELFTEST).is_file() else {}
    for modality, path in product(MODALITIES, ("fast", "plain")):
        if (part := parts.get(modality)) and part["machine"]["device"] != "cpu":
            check = part["checks"].get(path, {})
            if check.get("status") == "passed":
                yield _without_drafts(check["figures"], check["figures"], path, "self-tested")


def _benchmarked() -> Iterator[StepTime]:
    """Yield the step times that `tadect bench step --paper` measured on one GPU."""
    benchmark = read_json(BENCHMARK, "benchmark") if BENCHMARK.is_file() else {}
    if benchmark.get("device", "cpu") == "cpu":
        return
    for about in filter(None, (benchmark, benchmark.get("cxr"), benchmark.get("ct"))):
        for path, key in (("plain", "plain"), ("fast", "fast_without_speculation")):
            if about.get("settings"):
                yield _without_drafts(about, about[key], path, "benchmarked")


def _without_drafts(
    about: Mapping[str, Any], timings: Mapping[str, Any], path: str, basis: str
) -> StepTime:
    changes = {"training": {"path": path, "tokens_in_a_pass": 1}}
    return StepTime(
        RunSettings.model_validate(merge(about["settings"], changes)),
        None,
        about["modality"],
        timings["seconds"],
        gpus=1,
        basis=basis,
        passes=timings.get("passes_a_decode"),
        lengths=tuple(about.get("report_lengths", ())),
    )
