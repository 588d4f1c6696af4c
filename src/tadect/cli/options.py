"""What several commands share: their options, and how they call Snakemake."""

import gc
import logging
import sys
from argparse import Action, ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from importlib import import_module
from io import StringIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tadect.schema.errors import InputError

if TYPE_CHECKING:
    from tadect.workflow.plan import Plan


# The options that several commands share.


class StoreOnce(Action):
    """Refuse a second use of an option, where argparse would silently keep the last value."""

    is_given = False

    def __call__(
        self, parser: ArgumentParser, namespace: Namespace, values: Any, option: str | None = None
    ) -> None:
        if self.is_given:
            cure = "Give it once" + ", followed by all of its values" * (self.nargs == "+")
            parser.error(f"{option} is given twice. {cure}.")
        self.is_given = True
        setattr(namespace, self.dest, values)


class _StoreLast(Action):
    """Keep the last use of an option, as Snakemake does, and say which files that drops."""

    def __call__(
        self, parser: ArgumentParser, namespace: Namespace, values: Any, option: str | None = None
    ) -> None:
        if dropped := [str(path) for path in getattr(namespace, self.dest) if path not in values]:
            print(
                f"tadect: warning: {', '.join(dropped)} is not read, since only the last "
                "--configfile counts, as for Snakemake. To merge files, list them after one "
                "--configfile.",
                file=sys.stderr,
            )
        setattr(namespace, self.dest, values)


def add_labeler(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--labeler",
        choices=("chexpert", "negbio", "chexbert"),
        default="chexpert",
        help="chexbert and the original tools need a --configfile",
    )
    add_configfile(parser)


def add_tests(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--baseline", metavar="NAME", help="of the tests; default: the first system"
    )
    parser.add_argument("--draws", type=int, default=2000, help="of the bootstrap; default: 2000")


def add_header(parser: ArgumentParser) -> None:
    either = parser.add_mutually_exclusive_group()
    for flag, value, meaning in (("--header", True, "a header"), ("--no-header", False, "data")):
        either.add_argument(
            flag,
            dest="header",
            action="store_const",
            const=value,
            help=f"a first row without a known column's name is {meaning}",
        )


def add_configfile(parser: ArgumentParser) -> None:
    """Declare `options.configfile`, the list of the overlays that Snakemake would read."""
    parser.add_argument(
        "--configfile",
        "--configfiles",
        metavar="FILE",
        type=Path,
        nargs="+",
        action=_StoreLast,
        default=[],
        help="overlays, merged in order, as for snakemake",
    )


def load_plan(options: Namespace) -> "Plan":
    """Plan the config as Snakemake would here, with the profile's overlays if none is named."""
    from tadect.config.files import default_overlays, load_config
    from tadect.workflow.plan import Plan

    options.configfile = options.configfile or default_overlays()
    return Plan(load_config(options.configfile))


@contextmanager
def starting_up() -> Iterator[None]:
    """Pause garbage collection, which takes a third of the time of imports and frees nothing."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


# How the commands call Snakemake.

Job = tuple[str, dict[str, str]]
"""A job's rule and wildcards."""


def snakemake_arguments(arguments: list[str], overlays: list[Path]) -> list[str]:
    """Return the arguments for this folder's workflow or, if it has none, for the shipped one."""
    from tadect.config.files import shipped_workflow

    arguments = [*arguments, "--rerun-incomplete"]
    if not Path("Snakefile").is_file():
        arguments += ["--snakefile", str(shipped_workflow() / "Snakefile")]
    return arguments + (["--configfile", *map(str, overlays)] if overlays else [])


def pending_jobs(targets: list[str], overlays: list[Path]) -> list[Job]:
    """Return the jobs that a dry run plans."""
    from snakemake.cli import args_to_api, parse_args
    from snakemake.logging import logger

    errors: list[str] = []

    def collect(record: logging.LogRecord) -> bool:
        if record.levelno >= logging.ERROR:
            errors.append(record.getMessage())
        return False

    # `--list-changes` stops at the DAG. A whole dry run would go on to read each job's script.
    dry_run = ["--dry-run", "--list-changes", "input", "--cores", "1"]
    arguments = snakemake_arguments([*targets, *dry_run], overlays)
    # Snakemake's own parser applies the folder's profile, and announces it on stderr.
    with redirect_stderr(StringIO()):
        parser, options = parse_args(arguments)
    logger.addFilter(collect)
    try:
        with redirect_stdout(StringIO()):
            is_planned = args_to_api(options, parser)
    finally:
        logger.removeFilter(collect)
    if not is_planned:
        raise InputError(f"Snakemake can't plan this: {' '.join(errors).strip()}")
    jobs = import_module("snakemake.workflow").workflow.dag.needrun_jobs()
    return sorted(((job.name, dict(job.wildcards.items())) for job in jobs), key=str)
