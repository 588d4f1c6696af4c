"""Count the jobs, GPU-hours and disk that a target still needs."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from tadect.cli.options import add_configfile, load_plan, pending_jobs, starting_up
from tadect.schema.errors import InputError

if TYPE_CHECKING:
    from collections.abc import Iterable

    import pandas as pd

    from tadect.schema.paths import RunName
    from tadect.workflow.plan import Plan


def declare(parser: ArgumentParser) -> None:
    parser.add_argument(
        "targets", nargs="*", default=["all"], metavar="TARGET", help="default: all"
    )
    add_configfile(parser)
    parser.add_argument(
        "--card", help="the GPU to price, such as a100; default: `cluster.gpu_type`, or else h100"
    )
    parser.add_argument(
        "--memory", action="store_true", help="also estimate the GPU memory, which loads torch"
    )
    parser.add_argument("--out", metavar="FILE", type=Path, help="also save the figures as JSON")


def run(options: Namespace) -> None:
    with starting_up():
        from tabulate import tabulate

        from tadect.schema.storage import write_json
        from tadect.workflow.cost_estimate import costs, priced_card
        from tadect.workflow.reuse import outlooks

        plan = load_plan(options)
        card = priced_card(options.card, plan.settings.cluster.gpu_type)
        jobs = pending_jobs(options.targets, options.configfile)
    expected = outlooks(plan, jobs)
    table = costs(plan, jobs, expected, card)
    totals = {name: float(table[name].sum()) for name in ("gpu_hours", "disk_gb")}
    if table.empty:
        print("Nothing is left to do.")
    else:
        shown = table[["rule", "jobs", *totals, "basis"]]
        rows = [*shown.to_numpy().tolist(), ["total", table["jobs"].sum(), *totals.values(), ""]]
        headers = ["rule or method", "jobs", "GPU-hours", "disk, GB", "basis"]
        print(tabulate(rows, headers, floatfmt=",.1f"))
        print(f"\n{_assumptions(table, card.name)}", flush=True)
    if retrained := {
        name: outlook.differing for name, outlook in expected.items() if outlook.differing
    }:
        print("\nThese finished runs would be set aside and trained again. They differ in:")
        for name, keys in retrained.items():
            print(f"  {name}: {', '.join(keys)}")
        print("To keep a run, set those keys back. See Upgrading in CHANGELOG.md.")
    to_train = (name for name in expected if not expected[name].restored)
    memory = _show_memory(plan, to_train) if options.memory else None
    if options.out:
        figures = totals | {"gpu_memory_gb": memory, "rules": table.to_dict("records")}
        write_json(figures | {"card": card.name}, options.out, "plan")


def _assumptions(table: "pd.DataFrame", card: str) -> str:
    measured = table[table["basis"] == "measured"]
    if formula_hours := measured["formula_hours"].sum():
        ratio = measured["gpu_hours"].sum() / formula_hours
        advice = f"The measured rows take {ratio:,.2f} times the formula's hours."
    else:
        advice = "To have the hours measured, run the pilot, or a few steps of your own config."
    return (
        f"The formula is for the {card}, and no GPU has checked it. It gives speculative decoding "
        f"no credit. {advice} Disk is an estimate, and the paper's training needs 6 GB more while "
        "it runs."
    )


def _show_memory(plan: "Plan", runs: "Iterable[RunName]") -> float | None:
    """Print and return the most GPU memory that one of the runs needs, if it can be estimated."""
    from tadect.workflow.memory import describe_peak, peak_gigabytes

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
