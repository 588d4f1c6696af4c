"""What `tadect plan` estimates: a step's seconds, and from them GPU-hours and disk."""

import json
import logging
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from tadect.config.migrations import stored_settings
from tadect.config.run import DecoderSettings, DecoderShape, VisionSettings
from tadect.datasets.catalog import base_dataset
from tadect.methods.base import StepWork
from tadect.methods.registry import kind_of
from tadect.models.gpus import CARDS, H100, Card, find_card
from tadect.models.hub import HUB_SECONDS
from tadect.schema.errors import InputError
from tadect.schema.model_names import is_folder
from tadect.schema.paths import METRICS_FILE, PROVENANCE_FILE, RunName, runs_of_every_config
from tadect.schema.storage import read_json, read_table
from tadect.training.metrics_log import last_lines, step_seconds
from tadect.workflow.inputs import MODEL_RULES
from tadect.workflow.plan import Plan
from tadect.workflow.reuse import Outlook

log = logging.getLogger(__name__)


# The seconds of a training step: measured by a run like it, or else from one formula.

Revisions = Mapping[str, str | None]
# The formula's three guesses, which no GPU has checked.
OVERHEAD_SECONDS, FLOPS_SHARE, BANDWIDTH_SHARE = 0.1, 0.3, 0.43
VIT_SIZES = {"giant": (1.1e9, 14), "huge": (632e6, 14), "large": (304e6, 14), "": (86e6, 16)}
"""The weights and the patch size that an encoder is taken to have, by a word in its name."""
UNKNOWN_DECODER_WEIGHTS = 7e9


class TimedRun(NamedTuple):
    work: StepWork
    dataset: str
    steps_done: int
    gpu_seconds: float
    """The time of one of its latest steps, times its number of GPUs."""


def timed_runs(plan: Plan) -> Iterator[TimedRun]:
    """Yield the runs of every config in `results/`, so that the pilot's can price the paper's."""
    for folder in runs_of_every_config():
        name, lines = RunName.from_folder(folder), last_lines(folder / METRICS_FILE)
        seconds, provenance = step_seconds(lines), folder / PROVENANCE_FILE
        if not (
            seconds and provenance.is_file() and base_dataset(name.dataset) in plan.datasets.named
        ):
            continue
        for job in read_json(provenance, "provenance")["jobs"][-1:]:
            settings, gpus = stored_settings(job["settings"]), len(job["hardware"])
            modality = plan.datasets.modality(name.dataset)
            method = kind_of(settings)(name.method, name.dataset, modality, settings)
            yield TimedRun(method.step_work(gpus), name.dataset, lines[-1]["step"], gpus * seconds)


def measured_seconds(work: StepWork, dataset: str, runs: list[TimedRun]) -> float | None:
    """Return the GPU-seconds of a run with the same step, on the same dataset if there is one.

    The run that has trained longest counts, since a new decoder seldom ends a report early.
    """
    alike = [run for run in runs if run.work == work]
    best = max(alike, key=lambda run: (run.dataset == dataset, run.steps_done), default=None)
    return best.gpu_seconds if best else None


def formula_seconds(work: StepWork, card: Card, revisions: Revisions) -> float:
    """Return a step's GPU-seconds: a fixed overhead, its arithmetic, and its decoding.

    An encoder's weight takes 2 FLOPs a patch forward, 2 to recompute and 4 backward. A decoder is
    frozen, so its weights take 2 and 2 a token. A decoding pass reads each weight's 2 bytes.
    """
    encoder, patch = _encoder_size(work.vision)
    decoder = decoder_weights(work.decoder, revisions)
    flops = 8 * encoder * work.pixels / patch**2 + 4 * decoder * work.tokens
    return (
        work.gpus * OVERHEAD_SECONDS
        + flops / (FLOPS_SHARE * card.flops)
        + work.decoding_passes * 2 * decoder / (BANDWIDTH_SHARE * card.bandwidth)
    )


def decoder_weights(decoder: DecoderSettings | None, revisions: Revisions) -> float:
    """Count a language model's matrices from its own config file, or else from `shape`."""
    if decoder is None:
        return 0
    name = decoder.weights
    published = _published_shape(name, revisions.get(name)) if name else None
    if not (shape := published or decoder.shape):
        return UNKNOWN_DECODER_WEIGHTS
    width, key_share = shape.hidden_size, shape.num_key_value_heads / shape.num_attention_heads
    layer = width * (2 * width * (1 + key_share) + 3 * shape.intermediate_size)
    return shape.num_hidden_layers * layer + width * shape.vocab_size


def _encoder_size(vision: VisionSettings | None) -> tuple[float, int]:
    name = f"{vision.architecture} {vision.weights}".lower() if vision else ""
    return next(size for word, size in VIT_SIZES.items() if word in name)


@cache
def _published_shape(name: str, revision: str | None) -> DecoderShape | None:
    """Read the model's config.json, as `transformers` would if it did not import torch."""
    from huggingface_hub import hf_hub_download

    fetch = partial(hf_hub_download, revision=revision, etag_timeout=HUB_SECONDS)
    try:
        path = Path(name, "config.json") if is_folder(name) else Path(fetch(name, "config.json"))
        config = json.loads(path.expanduser().read_bytes())
        text = config.get("text_config", config)
        text.setdefault("num_key_value_heads", text["num_attention_heads"])
        return DecoderShape(**{key: text[key] for key in DecoderShape.model_fields})
    except Exception:  # The hub's client raises errors of two libraries.
        log.warning(
            "The size of %s can't be read from its config.json, so it is priced by its `shape` or, "
            "without one, as a 7B model.",
            name,
        )
        return None


# The GPU-hours and the disk that the planned jobs need.

Jobs = Iterable[tuple[str, Mapping[str, str]]]
EVALUATION_RULES = (
    *MODEL_RULES,
    *("predict_degraded", "occlude_finely", "probe_boxes", "probe_shifted_boxes", "probe_case"),
)
EVALUATION_HOURS = 0.4
"""A guess for each of those jobs on an H100."""
RUN_GB, FETCHED_MODEL_GB = 0.7, 7.7
"""The means of the paper's runs and models."""
RELEASED_IMAGES = {"chexpert": 191_000, "mimic": 243_000, "mscxr": 1_000, "vindr": 15_000}
RELEASED_IMAGES |= {"ctrate": 25_700, "iu": 3_900, "nih": 25_600}
NIH_BOXED_IMAGES = 880


class Cost(NamedTuple):
    gpu_hours: float = 0
    disk_gb: float = 0
    basis: str = ""
    """Whether the GPU-hours are "measured" or from the "formula"."""
    formula_hours: float = 0


def costs(
    plan: Plan,
    jobs: Jobs,
    outlooks: Mapping[RunName, Outlook] | None = None,
    card: Card = H100,
) -> pd.DataFrame:
    """Return the jobs' costs by method or rule. Without `outlooks`, every run starts at step 0."""
    examples = {dataset: _image_count(plan, dataset) for dataset in plan.datasets.usable}
    examples |= {f: examples[name] for name, folds in plan.datasets.folds.items() for f in folds}
    timed = list(timed_runs(plan))

    @cache
    def training(dataset: str, name: str, steps_done: int) -> Cost:
        method = plan.methods.trained(dataset, name)
        work = method.step_work(method.cluster(plan.settings.cluster).all_gpus)
        steps = max(method.steps_on(examples) - steps_done, 0)
        hours = steps * formula_seconds(work, card, plan.settings.revisions) / 3600
        if seconds := measured_seconds(work, dataset, timed):
            return Cost(steps * seconds / 3600, RUN_GB, "measured", hours)
        return Cost(hours, RUN_GB, "formula", hours)

    def priced(rule: str, wildcards: Mapping[str, str]) -> tuple[str, Cost]:
        method = wildcards.get("method", rule).partition("_without_")[0]
        method = plan.methods.entries.trial_of.get(method, method)
        if rule == "train":
            run = RunName.from_wildcards(wildcards)
            outlook = outlooks[run] if outlooks else Outlook()
            if outlook.restored:
                return "runs that are only restored", Cost()
            return method, training(run.dataset, run.method, outlook.step)
        if rule in EVALUATION_RULES:
            hours = EVALUATION_HOURS * H100.flops / card.flops
            return method, Cost(hours, 0, "formula", hours)
        if rule == "cache_shard":
            dataset = wildcards["dataset"]
            pixels = examples[dataset] * plan.caches.pixels(dataset, wildcards["cache"])
            return rule, Cost(disk_gb=pixels / len(plan.caches.shards(dataset)) / 1e9)
        if rule == "fetch_model":
            return rule, Cost(disk_gb=FETCHED_MODEL_GB)
        return "the rest", Cost()

    rows = [(label, 1, *cost) for label, cost in (priced(*job) for job in jobs if job[0] != "all")]
    table = pd.DataFrame(rows, columns=["rule", "jobs", *Cost._fields])
    summed = table.groupby(["rule", "basis"], as_index=False).sum()[table.columns]
    return summed.sort_values("gpu_hours", ascending=False, kind="stable")


def priced_card(requested: str | None, gpu_type: str | None) -> Card:
    """Return the requested card, or that of `cluster.gpu_type`, or an H100."""
    name = requested or gpu_type
    if card := find_card(name or H100.name):
        return card
    known = ", ".join(card.name for card in CARDS)
    if requested:
        raise InputError(f"--card: the rates of '{name}' are not known. Choose from: {known}.")
    log.warning("The rates of '%s' are not known. Give --card the nearest of: %s.", name, known)
    return H100


def _image_count(plan: Plan, dataset: str) -> int:
    folder, source = Path(plan.paths.data(dataset)), plan.datasets.source(dataset)
    if (folder / "splits.parquet").is_file():
        return len(read_table(folder, "splits"))
    count = source.phantoms.studies if source.phantoms else RELEASED_IMAGES.get(dataset, 0)
    if source.unboxed_images:
        count = min(count, NIH_BOXED_IMAGES + source.unboxed_images)
    return min(count, 3 * (plan.settings.splits.most_studies or count))
