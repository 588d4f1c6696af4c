"""The config as Snakemake would merge it, for commands that run without Snakemake."""

from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from pathlib import Path
from typing import Any

import yaml

from tadect.config.overlays import merge
from tadect.schema.errors import InputError

BASE = Path("config/config.yaml")
CHECKOUT = Path(__file__).parents[3]


def shipped_workflow() -> Path:
    """Return the folder of the Snakefile shipped with this package, in a checkout or a wheel."""
    if (CHECKOUT / "Snakefile").is_file():
        return CHECKOUT
    from importlib.metadata import files

    for file in files("tadect") or ():
        if file.name == "Snakefile":
            return Path(file.locate()).resolve().parent
    raise InputError("This install of tadect has no workflow. Install it again.")


def load_config(overlays: Sequence[Path]) -> dict[str, Any]:
    base = _read_yaml(BASE if BASE.is_file() else shipped_workflow() / BASE)
    changes: dict[str, Any] = reduce(merge, map(_read_yaml, overlays), {})
    return merge(base, changes) | {"name": results_name(overlays, changes, base.get("name", ""))}


def results_name(overlays: Iterable[Path], overrides: Mapping[str, Any], default: str) -> str:
    """Return the results folder's name. An overlay without a `name` uses its file's stem."""
    stems = [Path(path).stem for path in overlays]
    return str(overrides.get("name", stems[-1] if stems else default))


def _read_yaml(path: Path) -> dict[str, Any]:
    try:
        settings = yaml.safe_load(path.read_bytes())
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not YAML: {' '.join(str(error).split())}") from error
    if not isinstance(settings, dict):
        raise InputError(f"{path} holds no settings. Write them as `key: value`.")
    return settings
