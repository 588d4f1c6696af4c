"""The scores that the two papers report."""

from functools import cache
from importlib.resources import files
from typing import Any

import yaml


@cache
def quoted(target: str) -> dict[str, Any]:
    """Return a target's published scores. NADM's are keyed by dataset, method and metric."""
    if not target.startswith("nadm"):
        return _read("quoted.yaml")[target]
    if not (table := _read("quoted_nadm.yaml").get(target)):
        return {}
    rows = table["rows"].items()
    return {table["dataset"]: {m: dict(zip(table["metrics"], row, strict=True)) for m, row in rows}}


def _read(name: str) -> dict[str, Any]:
    return yaml.safe_load((files(__package__) / name).read_text("utf-8"))
