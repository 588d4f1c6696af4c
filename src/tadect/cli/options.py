"""The options that several commands share."""

import sys
from argparse import Action, ArgumentParser, BooleanOptionalAction, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tadect.planning.plan import Plan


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


def add_header(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--header",
        action=BooleanOptionalAction,
        help="whether a first row without a known column's name is a header",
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
    from tadect.planning.plan import Plan

    options.configfile = options.configfile or default_overlays()
    return Plan(load_config(options.configfile))
