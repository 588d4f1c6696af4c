"""The `tadect` command."""

import argparse
import logging
import sys
from collections.abc import Sequence
from pathlib import Path

from tadect.schema.errors import InputError


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="tadect", description="Tools beside the workflow.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    convert = commands.add_parser("convert", help="turn a release into parquet tables")
    convert.add_argument("dataset", metavar="DATASET", help="mimic, mscxr, ctrate or iu")
    convert.add_argument("root", metavar="ROOT", type=Path, help="the download; only read")
    convert.add_argument("--out", metavar="DIR", type=Path, required=True)
    convert.add_argument("--reports", type=Path, help="mimic: the reports, if not in ROOT")
    convert.add_argument("--split-file", type=Path, help="iu: R2Gen's annotation.json")
    convert.set_defaults(run=_convert)

    options = parser.parse_args(arguments)
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    try:
        options.run(options)
    except (InputError, OSError) as error:
        sys.exit(f"tadect: {error}")


def _convert(options: argparse.Namespace) -> None:
    # Imported here, so that `--help` is quick.
    from tadect.config.workflow import DatasetSettings
    from tadect.datasets.release import convert

    source = DatasetSettings(reports=options.reports, split_file=options.split_file)
    convert(options.dataset, options.root, source, options.out)
