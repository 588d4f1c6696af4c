"""Count the jobs, GPU-hours, disk and GPU memory that a target still needs."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from statistics import mean
from typing import TYPE_CHECKING, Any

from tadect.cli.options import add_configfile, load_plan
from tadect.cli.workflow import pending_jobs
from tadect.schema.errors import InputError

if TYPE_CHECKING:
    from collections.abc import Iterable

    from tadect.methods.base import Pricing
    from tadect.planning.costs import Jobs
    from tadect.planning.plan import Plan
    from tadect.schema.paths import RunName


def declare(parser: ArgumentParser) -> None:
    parser.add_argument(
        "targets", nargs="*", default=["all"], metavar="TARGET", help="default: all"
    )
    add_configfile(parser)
    parser.add_argument(
        "--card", help="the GPU to price, such as a100; default: `cluster.gpu_type`, or else h100"
    )
    parser.add_argument(
        "--savings", action="store_true", help="also count the fast path's savings, one by one"
    )
    parser.add_argument("--out", metavar="FILE", type=Path, help="also save the figures as JSON")


def run(options: Namespace) -> None:
    from tabulate import tabulate

    from tadect.planning.costs import costs, pricing_of
    from tadect.planning.outlook import outlooks
    from tadect.schema.storage import write_json

    plan = load_plan(options)
    pricing = pricing_of(plan, options.card)
    jobs = pending_jobs(options.targets, options.configfile)
    expected = outlooks(plan, jobs)
    table = costs(plan, jobs, expected, pricing)
    totals = {name: float(table[name].sum()) for name in ("gpu_hours", "disk_gb")}
    if table.empty:
        print("Nothing is left to do.")
    else:
        shown = table[["rule", "jobs", *totals, "basis"]]
        rows = [*shown.to_numpy().tolist(), ["total", table["jobs"].sum(), *totals.values(), ""]]
        headers = ["rule or method", "jobs", "GPU-hours", "disk, GB", "GPU-hours are"]
        print(tabulate(rows, headers, floatfmt=",.1f"))
        print(f"\n{_assumptions(plan, expected, pricing)}", flush=True)
    saved = {"savings": _show_savings(plan, jobs, pricing)} if options.savings else {}
    if retrained := {
        name: outlook.differing for name, outlook in expected.items() if outlook.differing
    }:
        print("\nThese finished runs would be set aside and trained again. They differ in:")
        for name, keys in retrained.items():
            print(f"  {name}: {', '.join(keys)}")
        print("To keep a run, set those keys back. See Upgrading in docs/keeping-runs.md.")
    memory = _show_memory(plan, (name for name in expected if not expected[name].restored))
    if options.out:
        figures = totals | {"gpu_memory_gb": memory, "rules": table.to_dict("records")}
        write_json(figures | {"card": pricing.card.name} | saved, options.out, "plan")


def _assumptions(plan: "Plan", runs: "Iterable[RunName]", pricing: "Pricing") -> str:
    means: dict[str, None] = {}
    for dataset, method in dict.fromkeys(name[:2] for name in runs):
        targets = plan.methods.trained(dataset, method).targets
        if targets and (lengths := pricing.lengths(dataset, targets)):
            means[f"{mean(lengths):.0f} tokens in {dataset}"] = None
    measured = f"Reports average {', '.join(means)}. " if means else ""
    return (
        f"Prices are for the {pricing.card.name}. Estimated hours come from your models' counted "
        "FLOPs and bytes, and guessed ones assume the paper's models. No GPU has checked either. "
        f"To have training's measured, run the pilot, or `tadect selftest` on a GPU. {measured}"
        "Until a dataset is converted, its reports are taken to average a quarter of the limit. "
        "Disk is always an estimate, and the paper's training needs 6 GB more while it runs."
    )


def _show_savings(plan: "Plan", jobs: "Jobs", pricing: "Pricing") -> list[dict[Any, Any]]:
    from tabulate import tabulate

    from tadect.planning.costs import savings

    table = savings(plan, jobs, pricing)
    headers = ["saving, cumulative", "vision FLOPs", "text FLOPs", "decoding passes", "GPU-hours"]
    formats = ["", ".3g", ".3g", ".3g", ",.0f"]
    print("\nThese are estimates for whole runs, and use no timed step.")
    print(tabulate(table.to_numpy().tolist(), headers, floatfmt=formats), flush=True)
    return table.to_dict("records")


def _show_memory(plan: "Plan", runs: "Iterable[RunName]") -> float | None:
    """Print and return the most GPU memory that one of the runs needs, if it can be estimated."""
    from tadect.planning.memory import describe_peak, peak_gigabytes

    methods = dict.fromkeys(name[:2] for name in runs)
    try:
        peaks = peak_gigabytes(plan, (plan.methods.trained(*method) for method in methods))
    except InputError as error:
        print(f"\nGPU memory is not estimated. {error}")
        return None
    if peaks:
        print(
            f"\nGPU memory: {describe_peak(peaks)}. NADM and the built-in baselines are left out."
        )
    return max(peaks.values(), default=None)
