"""The paper's own figures."""

from functools import cache
from importlib.resources import files
from typing import Any

import yaml


@cache
def quoted(target: str) -> dict[str, Any]:
    return yaml.safe_load((files(__package__) / "quoted.yaml").read_text("utf-8"))[target]
