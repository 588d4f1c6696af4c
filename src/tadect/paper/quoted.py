"""The paper's own figures."""

from importlib.resources import files
from typing import Any

import yaml


def quoted(target: str) -> dict[str, Any]:
    return yaml.safe_load((files(__package__) / "quoted.yaml").read_text("utf-8"))[target]
