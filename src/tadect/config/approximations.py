"""Names the settings in which a config approximates the paper, for the notes of its tables."""

from collections.abc import Mapping
from typing import Any

from tadect.config.section import unknown


def describe_approximations(config: Mapping[str, Any]) -> str:
    """Return a sentence on each key of `approximations` whose value is not the paper's."""
    in_force = [
        f"{key} is {_worded(value)} (paper: {_worded(exact)})"
        for key, exact in config["approximations"].items()
        if (value := _value_of(key, config)) != exact
    ]
    return f"Approximations: {'; '.join(in_force)}." if in_force else ""


def _value_of(key: str, config: Mapping[str, Any]) -> object:
    value: Any = config
    for part in key.split("."):
        if not isinstance(value, Mapping) or part not in value:
            raise ValueError(unknown("key", part, [*value] if isinstance(value, Mapping) else []))
        value = value[part]
    return value


def _worded(value: object) -> str:
    if isinstance(value, Mapping):
        return " and ".join(f"{_worded(each)} for {name}" for name, each in value.items())
    return ", ".join(map(_worded, value)) if isinstance(value, list) else str(value)
