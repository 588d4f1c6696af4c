"""Run a benchmark, and write its figures as JSON."""

import json
import os
import platform
from argparse import ArgumentParser, Namespace
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules

from tadect import bench
from tadect.cli.options import add_configfile


def declare(parser: ArgumentParser) -> None:
    subparsers = parser.add_subparsers(required=True, metavar="NAME", dest="name")
    for info in iter_modules(bench.__path__):
        module = import_module(f"{bench.__name__}.{info.name}")
        subparser = subparsers.add_parser(
            info.name, help=module.__doc__, description=module.__doc__
        )
        subparser.add_argument("--out", metavar="FILE", type=Path, help="also write the JSON here")
        if getattr(module, "READS_CONFIG", False):
            add_configfile(subparser)
        module.declare(subparser)
        subparser.set_defaults(measure=module.measure)


def run(options: Namespace) -> None:
    from tadect.schema.storage import write_json

    machine = {"system": platform.platform(), "cores": os.cpu_count()}
    results = {"benchmark": options.name, "machine": machine, **options.measure(options)}
    print(json.dumps(results, indent=2))
    if options.out:
        write_json(results, options.out, "benchmark")
