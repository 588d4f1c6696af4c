"""Count the jobs, GPU-hours, disk and GPU memory that a target still needs."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from tadect.cli.options import add_configfile, load_plan
from tadect.cli.workflow import pending_jobs
from tadect.schema.errors import InputError

if TYPE_CHECKING:
    from collections.abc import Iterable

    from tadect.planning.plan import Plan
    from tadect.schema.paths import RunName


def declare(parser: ArgumentParser) -> None:
    parser.add_argument(
        "targets", nargs="*", default=["all"], metavar="TARGET", help="default: all"
    )
    add_configfile(parser)
    parser.add_argument("--out", metavar="FILE", type=Path, help="also save the figures as JSON")


def run(options: Namespace) -> None:
    from tabulate import tabulate

    from tadect.planning.costs import ASSUMPTIONS, costs
    from tadect.planning.outlook import outlooks
    from tadect.schema.storage import write_json

    plan = load_plan(options)
    jobs = pending_jobs(options.targets, options.configfile)
    expected = outlooks(plan, jobs)
    table = costs(plan, jobs, expected)
    totals = {name: float(table[name].sum()) for name in ("gpu_hours", "disk_gb")}
    if table.empty:
        print("Nothing is left to do.")
    else:
        rows = [*table.to_numpy().tolist(), ["total", table["jobs"].sum(), *totals.values(), ""]]
        headers = ["rule or method", "jobs", "GPU-hours", "disk, GB", "GPU-hours are"]
        print(tabulate(rows, headers, floatfmt=",.1f"))
        print(f"\n{ASSUMPTIONS}", flush=True)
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
        write_json(figures, options.out, "plan")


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
