"""Count the jobs, GPU-hours and disk that a target still needs."""

import re
import subprocess
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from tadect.schema.errors import InputError


def declare(parser: ArgumentParser) -> None:
    parser.add_argument(
        "targets", nargs="*", default=["all"], metavar="TARGET", help="default: all"
    )
    parser.add_argument("--configfile", nargs="+", type=Path, default=[], metavar="FILE")


def run(options: Namespace) -> None:
    from tabulate import tabulate

    from tadect.config.files import load_config
    from tadect.planning.costs import ASSUMPTIONS, costs
    from tadect.planning.generator_layout import GeneratorLayout

    table = costs(
        GeneratorLayout(load_config(options.configfile)),
        pending(options.targets, options.configfile),
    )
    if table.empty:
        print("Nothing is left to do.")
        return
    total = ["total", table["jobs"].sum(), table["gpu_hours"].sum(), table["disk_gb"].sum(), ""]
    headers = ["rule or method", "jobs", "GPU-hours", "disk, GB", "GPU-hours are"]
    print(tabulate([*table.to_numpy().tolist(), total], headers, floatfmt=",.1f"))
    print(f"\n{ASSUMPTIONS}")


def pending(targets: list[str], overlays: list[Path]) -> list[tuple[str, dict[str, str]]]:
    """Each job's rule and wildcards, by a dry run."""
    from tadect.config.files import shipped_workflow

    command = [sys.executable, "-m", "snakemake", *targets, "--dry-run", "--cores", "1"]
    command += ["--rerun-incomplete", "--nocolor"]
    command += (
        []
        if Path("Snakefile").is_file()
        else ["--snakefile", str(shipped_workflow() / "Snakefile")]
    )
    command += ["--configfile", *map(str, overlays)] if overlays else []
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
