"""What a job costs: from a measured step time where a run has left one, else by estimate."""

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from tadect.config.overlays import merge
from tadect.config.run import RunSettings
from tadect.datasets.release import read_table
from tadect.planning.generator_costs import generator_cost
from tadect.planning.generator_layout import GeneratorLayout
from tadect.planning.jobs import RunName
from tadect.planning.outlook import TRAINING_RULES, Outlook
from tadect.schema.storage import read_json
from tadect.training.metrics_log import last_lines, step_seconds

ASSUMPTIONS = (
    "Estimates assume the paper's models on an H100, and no GPU has checked them. To have "
    "training's measured, run the pilot, or `tadect bench step --paper --out results/step.json`. "
    "Disk is always an estimate, and a training needs 6 GB more while it runs."
)
BENCHMARK = "step.json"
# Seconds, forward and back at 300 TFLOP/s. docs/performance.md gives the reasoning.
PLANE_AT_448 = 2.1e-3
TARGET_TOKEN = {"plain": 1.45e-4, "fast": 1e-4}
DECODED_TOKEN = {"plain": 0.035, "fast": 0.01}
MEAN_OVER_LONGEST = 0.25
TESTING_HOURS = {"predict": 0.5, "predict_shifted": 0.5, "occlude_finely": 0.2, "probe_boxes": 0.1}
TESTING_HOURS |= {"predict_degraded": 0.1, "probe_shifted_boxes": 0.1, "probe_case": 0.02}
GENERATOR_RULES = ("train_generator", "write_reports", "write_shifted", "ask_zero_shot")
GIGABYTES = {"train": 0.72, "predict": 0.02, "predict_shifted": 0.01, "fetch_model": 7.7}
RELEASED_IMAGES = {"chexpert": 191_000, "mimic": 243_000, "mscxr": 1_000, "vindr": 15_000}
RELEASED_IMAGES |= {"ctrate": 25_700, "iu": 3_900, "nih": 25_600}

NIH_BOXED_IMAGES = 880


class Timing(NamedTuple):
    settings: RunSettings
    modality: str
    gpu_seconds: float
    basis: str = "measured"


def costs(
    layout: GeneratorLayout,
    jobs: Iterable[tuple[str, Mapping[str, str]]],
    outlooks: Mapping[RunName, Outlook] | None = None,
) -> pd.DataFrame:
    """`outlooks` say what the runs' folders already hold. Without one, a run starts at step 0."""
    # A real run's time comes first, and so wins a tie.
    timings = [*_timings(layout), *_benchmarked(layout)]
    rows: list[tuple[str, int, float, float, str]] = []
    images = {dataset: _images(layout, dataset) for dataset in layout.datasets}
    for rule, names in jobs:
        hours, basis = TESTING_HOURS.get(rule, 0), "estimated" if rule in TESTING_HOURS else ""
        disk = GIGABYTES.get(rule, 0)
        done = Outlook()
        if outlooks and rule in TRAINING_RULES:
            done = outlooks[RunName.of(names)]
        if done.restored:
            rows.append(("runs that are only restored", 1, 0, 0, ""))
            continue
        if rule == "train":
            hours, basis = _training(layout, names, timings, done.step)
        elif rule in GENERATOR_RULES:
            hours, basis, disk = generator_cost(layout, rule, names, images, done.step)
            rule = names["method"].partition("_without_")[0]
        elif rule == "cache_shard":
            size, *slices = map(int, re.findall(r"(\d+)(?:px|slices)", names["cache"]))
            pixels = images[names["dataset"]] * size**2 * sum(slices or [1])
            disk = pixels / len(layout.shards(names["dataset"])) / 1e9
        if rule != "all":
            rows.append((rule if hours or disk else "the rest", 1, hours, disk, basis))
    table = pd.DataFrame(rows, columns=["rule", "jobs", "gpu_hours", "disk_gb", "basis"])
    summed = table.groupby(["rule", "basis"], as_index=False).sum()[table.columns]
    return summed.sort_values("gpu_hours", ascending=False, kind="stable")


def estimated_step(settings: RunSettings, modality: str, gpus: int = 1) -> float:
    """GPU-seconds. A decode runs to the limit, and speculation is given no credit."""
    training, objective = settings.training, settings.objective
    planes = training.batch * (settings.images.slices if modality == "ct" else 1)
    planes *= 2 if objective.counterfactual_weight else 1
    is_fast = training.path == "fast"
    targets = training.batch * training.report_tokens * (MEAN_OVER_LONGEST if is_fast else 1)
    decoded = gpus * (1 if is_fast else training.parts(gpus)) * training.report_tokens
    return (
        planes * PLANE_AT_448 * (settings.images.size / 448) ** 2
        + bool(objective.text_weight) * targets * TARGET_TOKEN[training.path]
        + bool(objective.minimax_weight) * decoded * DECODED_TOKEN[training.path]
    )


def _training(
    layout: GeneratorLayout, names: Mapping[str, str], timings: list[Timing], steps_done: int
) -> tuple[float, str]:
    dataset, cluster = names["dataset"], layout.settings.cluster
    settings, modality = layout.run(dataset, names["method"]), layout.modality(dataset)
    seconds, basis = estimated_step(settings, modality, cluster.all_gpus), "estimated"

    def work(other: RunSettings) -> float:
        return estimated_step(other, modality) / estimated_step(settings, modality)

    alike = [
        t for t in timings if (t.modality, *_models(t.settings)) == (modality, *_models(settings))
    ]
    if nearest := min(alike, key=lambda t: abs(work(t.settings) - 1), default=None):
        seconds = nearest.gpu_seconds / work(nearest.settings)
        basis = nearest.basis if work(nearest.settings) == 1 else "scaled from another method's"
    return (settings.training.steps - steps_done) * seconds / 3600, basis


def _models(settings: RunSettings) -> tuple[object, ...]:
    return settings.model.vision, settings.model.decoder, settings.training.path


def _timings(layout: GeneratorLayout) -> Iterator[Timing]:
    """Of every config's runs on as many GPUs, so that the pilot's serve the paper's."""
    gpus = layout.settings.cluster.all_gpus
    for path in sorted(Path(layout.results).parent.glob("*/runs/*/*/seed*/provenance.json")):
        seconds = step_seconds(last_lines(path.with_name("metrics.jsonl")))
        job = next(reversed(read_json(path, "provenance")["jobs"]), None)
        if (
            seconds
            and job
            and len(job["hardware"]) == gpus
            and path.parts[-4] in layout.named
            and "objective" in job["settings"]
        ):
            modality = layout.modality(path.parts[-4])
            yield Timing(RunSettings.model_validate(job["settings"]), modality, seconds * gpus)


def _benchmarked(layout: GeneratorLayout) -> Iterator[Timing]:
    """Of `tadect bench step --paper` on one GPU."""
    path, cluster = Path(layout.results).with_name(BENCHMARK), layout.settings.cluster
    whole = read_json(path, "benchmark") if path.is_file() else {}
    if whole.get("device", "cpu") == "cpu" or cluster.all_gpus > 1:
        return
    for found in (part for part in (whole, whole.get("cxr"), whole.get("ct")) if part):
        for way, key in (("plain", "plain"), ("fast", "fast_without_speculation")):
            if given := found.get("settings"):
                settings = RunSettings.model_validate(merge(given, {"training": {"path": way}}))
                yield Timing(settings, found["modality"], found[key]["seconds"], "benchmarked")


def _images(layout: GeneratorLayout, dataset: str) -> int:
    splits, source = Path(*layout.data_files(dataset, "splits")), layout.source(dataset)
    if splits.is_file():
        return len(read_table(splits.parent, "splits"))
    whole = source.phantoms.studies if source.phantoms else RELEASED_IMAGES.get(dataset, 0)
    if source.unboxed_images:
        whole = min(whole, NIH_BOXED_IMAGES + source.unboxed_images)
    return min(whole, 3 * (layout.settings.splits.most_studies or whole))
