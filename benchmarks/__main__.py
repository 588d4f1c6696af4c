"""Run a benchmark against the installed package, and print its figures as JSON."""

import json
import os
import platform
import sys
from argparse import REMAINDER, ArgumentParser
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from tadect.models.hub import NO_KERNELS
from tadect.schema.errors import InputError
from tadect.schema.storage import write_json

NAMES = (
    "bootstrap",
    "cache",
    "checkpoints",
    "convert",
    "head",
    "labelers",
    "nadm",
    "score",
    "step",
    "summary",
    "text",
    "vlm",
    "waits",
)
"""Each is a module with `declare` and `measure`."""


def main(arguments: Sequence[str] | None = None) -> None:
    chooser = ArgumentParser(prog="python -m benchmarks", description=__doc__)
    chooser.add_argument("name", choices=NAMES)
    chooser.add_argument("options", nargs=REMAINDER, help="see NAME --help")
    chosen = chooser.parse_args(arguments)

    os.environ.update(NO_KERNELS)
    module = import_module(f"benchmarks.{chosen.name}")
    parser = ArgumentParser(prog=f"{chooser.prog} {chosen.name}", description=module.__doc__)
    parser.add_argument("--out", metavar="FILE", type=Path, help="also write the JSON here")
    module.declare(parser)
    options = parser.parse_args(chosen.options)

    machine = {"system": platform.platform(), "cores": os.cpu_count()}
    try:
        results = {"benchmark": chosen.name, "machine": machine, **module.measure(options)}
    except (InputError, OSError) as error:
        sys.exit(f"{parser.prog}: {error}")
    print(json.dumps(results, indent=2))
    if options.out:
        write_json(results, options.out, "benchmark")


if __name__ == "__main__":
    main()
