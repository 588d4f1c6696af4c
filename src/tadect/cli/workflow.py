"""How the commands call Snakemake."""

import logging
from contextlib import redirect_stderr
from io import StringIO
from pathlib import Path

from tadect.schema.errors import InputError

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
    """Return the jobs that a dry run plans, from the events that Snakemake logs."""
    from snakemake.cli import args_to_api, parse_args
    from snakemake.logging import logger
    from snakemake_interface_logger_plugins.common import LogEvent

    jobs: list[Job] = []
    errors: list[str] = []

    def collect(record: logging.LogRecord) -> bool:
        fields = vars(record)
        if fields.get("event") == LogEvent.JOB_INFO:
            jobs.append((fields["rule_name"], dict(fields["wildcards"])))
        elif record.levelno >= logging.ERROR:
            errors.append(record.getMessage())
        return False

    # Snakemake's own parser applies the folder's profile, and announces it on stderr.
    arguments = snakemake_arguments([*targets, "--dry-run", "--cores", "1"], overlays)
    with redirect_stderr(StringIO()):
        parser, options = parse_args(arguments)
    logger.addFilter(collect)
    try:
        is_planned = args_to_api(options, parser)
    finally:
        logger.removeFilter(collect)
    if not is_planned:
        raise InputError(f"Snakemake can't plan this: {' '.join(errors).strip()}")
    return jobs
