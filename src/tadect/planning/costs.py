"""What the planned jobs cost: from measured step times where there are any, else by estimate."""

import logging
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path

import pandas as pd

from tadect.methods.base import Cost, Pricing
from tadect.methods.savings import CUMULATIVE, Savings
from tadect.models.cards import CARDS, H100, Card, find_card
from tadect.planning.outlook import TRAINING_RULES, Outlook
from tadect.planning.plan import Plan
from tadect.planning.report_lengths import ReportLengths
from tadect.planning.step_times import step_times
from tadect.schema.errors import InputError
from tadect.schema.paths import RunName
from tadect.schema.storage import read_table

log = logging.getLogger(__name__)

Jobs = Iterable[tuple[str, Mapping[str, str]]]
# The hours are guesses for the paper's models on an H100.
FIXED_COSTS = {
    "fetch_model": Cost(disk_gb=7.7),
    "predict": Cost(0.5, 0.02, "guessed"),
    "predict_shifted": Cost(0.5, 0.01, "guessed"),
    "predict_degraded": Cost(0.1, 0, "guessed"),
    "occlude_finely": Cost(0.2, 0, "guessed"),
    "probe_boxes": Cost(0.1, 0, "guessed"),
    "probe_shifted_boxes": Cost(0.1, 0, "guessed"),
    "probe_case": Cost(0.02, 0, "guessed"),
    "write_reports": Cost(0.3, 0, "guessed"),
    "write_shifted": Cost(0.3, 0, "guessed"),
    "ask_zero_shot": Cost(1.0, 0, "guessed"),
}
LISTED_BY_METHOD = ("train_generator", "write_reports", "write_shifted", "ask_zero_shot")
RELEASED_IMAGES = {"chexpert": 191_000, "mimic": 243_000, "mscxr": 1_000, "vindr": 15_000}
RELEASED_IMAGES |= {"ctrate": 25_700, "iu": 3_900, "nih": 25_600}
NIH_BOXED_IMAGES = 880


def pricing_of(plan: Plan, card: str | None = None) -> Pricing:
    """Return the prices on the named card, or on that of `cluster.gpu_type`, or on an H100."""
    return Pricing(
        _card(card, plan.settings.cluster.gpu_type),
        plan.settings.cluster,
        plan.settings.revisions,
        examples={dataset: _image_count(plan, dataset) for dataset in plan.datasets.usable},
        lengths=ReportLengths(plan),
        times=step_times(plan),
        savings=Savings(),
    )


def costs(
    plan: Plan,
    jobs: Jobs,
    outlooks: Mapping[RunName, Outlook] | None = None,
    pricing: Pricing | None = None,
) -> pd.DataFrame:
    """Return the jobs' costs by rule. Without `outlooks`, every run starts at step 0."""
    prices, rows = pricing or pricing_of(plan), []

    @cache
    def training_cost(dataset: str, method: str, steps_done: int) -> Cost:
        try:
            return plan.methods.trained(dataset, method).training_cost(steps_done, prices)
        except InputError as error:
            log.warning("The total leaves out the training of %s/%s. %s", dataset, method, error)
            return Cost(basis="not counted")

    for rule, wildcards in (job for job in jobs if job[0] != "all"):
        label, cost = rule, FIXED_COSTS.get(rule, Cost())
        cost = cost._replace(gpu_hours=prices.on_this_card(cost.gpu_hours))
        if rule in LISTED_BY_METHOD:
            label = wildcards["method"].partition("_without_")[0]
        if rule in TRAINING_RULES:
            name = RunName.from_wildcards(wildcards)
            outlook = outlooks[name] if outlooks else Outlook()
            if outlook.restored:
                rows.append(("runs that are only restored", 1, *Cost()))
                continue
            cost = training_cost(name.dataset, name.method, outlook.step)
        elif rule == "cache_shard":
            dataset = wildcards["dataset"]
            pixels = prices.examples[dataset] * plan.caches.pixels(dataset, wildcards["cache"])
            cost = Cost(disk_gb=pixels / len(plan.caches.shards(dataset)) / 1e9)
        rows.append((label if any(cost) else "the rest", 1, *cost))
    table = pd.DataFrame(rows, columns=["rule", "jobs", *Cost._fields])
    summed = table.groupby(["rule", "basis"], as_index=False).sum()[table.columns]
    return summed.sort_values("gpu_hours", ascending=False, kind="stable")


def savings(plan: Plan, jobs: Jobs, pricing: Pricing) -> pd.DataFrame:
    """Return the counted totals of whole runs, with each saving added to those before it."""
    listed, amounts = list(jobs), ["vision_flops", "text_flops", "decoding_passes", "gpu_hours"]
    totals = {
        name: costs(plan, listed, None, pricing._replace(savings=used, times=()))[amounts].sum()
        for name, used in CUMULATIVE.items()
    }
    return pd.DataFrame(totals).T.reset_index(names="saving")


def _card(requested: str | None, gpu_type: str | None) -> Card:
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
