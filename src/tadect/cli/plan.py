"""Count the jobs, GPU-hours and disk that a target still needs."""

from argparse import ArgumentParser, Namespace

from tadect.cli.options import add_configfile
from tadect.cli.workflow import pending_jobs


def declare(parser: ArgumentParser) -> None:
    parser.add_argument(
        "targets", nargs="*", default=["all"], metavar="TARGET", help="default: all"
    )
    add_configfile(parser)


def run(options: Namespace) -> None:
    from tabulate import tabulate

    from tadect.config.files import load_config
    from tadect.planning.costs import ASSUMPTIONS, costs
    from tadect.planning.outlook import outlooks
    from tadect.planning.plan import Plan

    config = load_config(options.configfile)
    plan, jobs = Plan(config), pending_jobs(options.targets, options.configfile)
    expected = outlooks(plan, jobs)
    table = costs(plan, jobs, expected)
    if table.empty:
        print("Nothing is left to do.")
        return
    total = ["total", table["jobs"].sum(), table["gpu_hours"].sum(), table["disk_gb"].sum(), ""]
    headers = ["rule or method", "jobs", "GPU-hours", "disk, GB", "GPU-hours are"]
    print(tabulate([*table.to_numpy().tolist(), total], headers, floatfmt=",.1f"))
    print(f"\n{ASSUMPTIONS}")
    if retrained := {
        name: outlook.differing for name, outlook in expected.items() if outlook.differing
    }:
        print("\nThese finished runs would be set aside and trained again. They differ in:")
        for name, keys in retrained.items():
            print(f"  {name}: {', '.join(keys)}")
        print("To keep a run, set those keys back. See Upgrading in docs/keeping-runs.md.")
