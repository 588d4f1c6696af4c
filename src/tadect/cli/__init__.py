"""The `tadect` command. Each subcommand is a module with `declare` and `run`."""

import argparse
import atexit
import gc
import logging
import os
import sys
from collections.abc import Sequence
from importlib.metadata import PackageNotFoundError, version
from io import TextIOWrapper

from tadect.cli import (
    check,
    convert,
    download,
    export,
    init,
    label,
    plan,
    predict,
    rate,
    ratings,
    retrain,
    score,
    selftest,
    set_aside,
    status,
    submit,
)
from tadect.cli.options import StoreOnce
from tadect.models.hub import NO_KERNELS
from tadect.schema.errors import InputError

# Unlike our own bars, those of `transformers` are drawn into log files too. This is outside
# `main` so that the workflow's jobs, which import `tadect.cli.jobs`, get it as well.
if not sys.stderr.isatty():
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")

# A last collection at exit would take a second to walk what has been imported.
atexit.register(gc.freeze)

# Each imports what it needs inside `run`, so that `--help` is quick.
COMMANDS = {
    "init": init,
    "download": download,
    "check": check,
    "selftest": selftest,
    "plan": plan,
    "submit": submit,
    "status": status,
    "retrain": retrain,
    "set-aside": set_aside,
    "convert": convert,
    "label": label,
    "score": score,
    "rate": rate,
    "ratings": ratings,
    "predict": predict,
    "export": export,
}


def main(arguments: Sequence[str] | None = None) -> None:
    # As in the files that we write, since a cluster's locale may hold only ASCII.
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors=sys.stdout.errors)
    parser = argparse.ArgumentParser(prog="tadect", description="Tools beside the workflow.")
    parser.add_argument("--version", action="version", version=f"tadect {_version()}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, module in COMMANDS.items():
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        command.register("action", None, StoreOnce)
        module.declare(command)
        command.set_defaults(command=module.run)

    options = parser.parse_args(arguments)
    os.environ.update(NO_KERNELS)
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    # These would print a line for each request to the hub, and for each resized encoder.
    for library in ("httpx", "httpx2", "timm"):
        logging.getLogger(library).setLevel(logging.WARNING)
    try:
        options.command(options)
    except (InputError, OSError) as error:
        sys.exit(f"tadect: {error}")


def _version() -> str:
    try:
        return version("tadect")
    except PackageNotFoundError:  # `tadect selftest` also runs from a bare checkout.
        return "(not installed)"
