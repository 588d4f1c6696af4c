"""Count the jobs, GPU-hours and disk that a target still needs."""

import re
import subprocess
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from tadect.cli.options import add_configfile
from tadect.schema.errors import InputError


def declare(parser: ArgumentParser) -> None:
    parser.add_argument(
        "targets", nargs="*", default=["all"], metavar="TARGET", help="default: all"
    )
    add_configfile(parser)


def run(options: Namespace) -> None:
    from tabulate import tabulate

    from tadect.config.files import load_config
    from tadect.planning.costs import ASSUMPTIONS, costs
    from tadect.planning.generator_layout import GeneratorLayout
    from tadect.planning.outlook import outlooks

    config = load_config(options.configfile)
    layout, jobs = GeneratorLayout(config), pending(options.targets, options.configfile)
    expected = outlooks(layout, config, jobs)
    table = costs(layout, jobs, expected)
    if table.empty:
        print("Nothing is left to do.")
        return
    total = ["total", table["jobs"].sum(), table["gpu_hours"].sum(), table["disk_gb"].sum(), ""]
    headers = ["rule or method", "jobs", "GPU-hours", "disk, GB", "GPU-hours are"]
    print(tabulate([*table.to_numpy().tolist(), total], headers, floatfmt=",.1f"))
    print(f"\n{ASSUMPTIONS}")
    if again := {name: found.differing for name, found in expected.items() if found.differing}:
        print("\nThese finished runs would be set aside and trained again. They differ in:")
        for name, keys in again.items():
            print(f"  {name}: {', '.join(keys)}")
        print("To keep a run, set those keys back. See Upgrading in docs/keeping-runs.md.")


def snakemake_command(arguments: list[str], overlays: list[Path]) -> list[str]:
    """Return the call of this folder's workflow or, if it has none, of the shipped one."""
    from tadect.config.files import shipped_workflow

    command = [sys.executable, "-m", "snakemake", *arguments, "--rerun-incomplete"]
    if not Path("Snakefile").is_file():
        command += ["--snakefile", str(shipped_workflow() / "Snakefile")]
    return command + (["--configfile", *map(str, overlays)] if overlays else [])


def pending(targets: list[str], overlays: list[Path]) -> list[tuple[str, dict[str, str]]]:
    """Each job's rule and wildcards, by a dry run."""
    command = snakemake_command([*targets, "--dry-run", "--cores", "1", "--nocolor"], overlays)
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    said = done.stdout + done.stderr
    if done.returncode:
        raise InputError(
            f"Snakemake can't plan this: {said.rpartition('Building DAG of jobs...')[2].strip()}"
        )
    jobs = re.findall(r"^(?:local)?rule (\w+):\n((?: {4}.*\n)*)", said, re.MULTILINE)
    listed = ((rule, re.search(r"^ {4}wildcards: (.*)", body, re.MULTILINE)) for rule, body in jobs)
    return [
        (rule, dict(re.findall(r"(\w+)=([^,]+)", found[1] if found else "")))
        for rule, found in listed
    ]
