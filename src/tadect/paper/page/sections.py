"""The stored tables and figures, each with a title and a sentence on how to read it."""

from base64 import b64encode
from collections.abc import Iterable, Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

import yaml

from tadect.paper.claims import NOT_RUN
from tadect.paper.quoted import quoted
from tadect.schema.storage import read_json

# NADM's tables, and TA-DECT's Table 5, have the quoted figures among their own.
QUOTED = {
    "table3": ("anchors", "outside"),
    "table6": ("thresholds",),
    "table7": ("boxes",),
    "table8": ("anchors",),
    "table9": ("shifts",),
}
Section = dict[str, Any]
Printed = list[list[str]]


def sections(paths: Iterable[Path], titles: Mapping[str, str]) -> dict[str, Section]:
    """Return the sections by stem. `titles` serves for a target that `sections.yaml` lacks."""
    guide = yaml.safe_load((files(__package__) / "sections.yaml").read_text("utf-8"))
    found: dict[str, Section] = {}
    for path in (path for path in paths if path.suffix in (".json", ".png")):
        title = titles.get(path.stem, path.stem).removesuffix(".")
        blank = {"title": title, "read": "", "folded": False, "png": None, "grids": []}
        section = found.setdefault(path.stem, blank | guide.get(path.stem, {}))
        if path.suffix == ".png":
            section["png"] = b64encode(path.read_bytes()).decode()
        else:
            section |= read_json(path, "printed_table")
            section["quoted"] = _quoted_grid(path.stem)
    return {stem: found[stem] for stem in (*guide, *found) if stem in found}


def split_claims(grid: Printed) -> tuple[Printed, Printed]:
    """Return the claims that were tested and those that were not, without empty columns."""
    header, *rows = grid
    tested, others = ([r for r in rows if (NOT_RUN in r) == wanted] for wanted in (False, True))
    return _without_empty_columns(header, tested), _without_empty_columns(header, others)


def _without_empty_columns(header: list[str], rows: Printed) -> Printed:
    columns = [column for column in zip(header, *rows, strict=True) if any(column[1:])]
    return [list(row) for row in zip(*columns, strict=True)]


def _quoted_grid(table: str) -> Printed:
    rows = {
        (where, method): figures
        for name in reversed(QUOTED.get(table, ()))
        for where, methods in quoted(name).items()
        for method, figures in methods.items()
    }
    metrics = list(dict.fromkeys(metric for figures in rows.values() for metric in figures))
    body = [[*key, *(str(rows[key].get(metric, "")) for metric in metrics)] for key in sorted(rows)]
    return [["where", "method", *metrics], *body] if body else []
