"""The config as Snakemake would merge it, for commands that run without Snakemake."""

import json
from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from pathlib import Path
from typing import Any

import yaml

from tadect.config.overlays import merge
from tadect.config.yaml_checks import MAX_BYTES, check_yaml
from tadect.schema.errors import InputError

BASE = Path("config/config.yaml")
DEFAULT_PROFILE = Path("profiles/default/config.yaml")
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


def default_overlays() -> list[Path]:
    """Return the overlays that Snakemake takes from this folder's profile, if none is named."""
    listed = _read_yaml(DEFAULT_PROFILE).get("configfile", []) if DEFAULT_PROFILE.is_file() else []
    return [Path(name) for name in ([listed] if isinstance(listed, str) else listed)]


def results_name(overlays: Iterable[Path], overrides: Mapping[str, Any], default: str) -> str:
    """Return the results folder's name. An overlay without a `name` uses its file's stem."""
    stems = [Path(path).stem for path in overlays]
    name = overrides.get("name", stems[-1] if stems else default)
    if name in (None, "") or isinstance(name, bool | list | dict):
        raise InputError(
            f"Invalid config. name: it is {name!r:.100}. Give the results folder a name, in "
            "quotation marks if it is a word such as `no`, or remove the line."
        )
    return str(name)


def check_config_file(path: Path) -> str:
    """Return the file's text, unless a loader would misread it or it is past a limit."""
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_BYTES:,} bytes. Is it a config file?")
    try:
        data = path.read_bytes()
        text = data.decode(json.detect_encoding(data))
        # JSON may be indented with tabs, which YAML forbids.
        text = text.replace("\t", " ") if text.lstrip().startswith("{") else text
        check_yaml(path, text)
    except UnicodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except yaml.YAMLError as error:
        raise _not_yaml(path, error) from error
    return text


def _read_yaml(path: Path) -> dict[str, Any]:
    text = check_config_file(path)
    try:
        settings = yaml.safe_load(text)
    except (yaml.YAMLError, ValueError) as error:
        raise _not_yaml(path, error) from error
    if not isinstance(settings, dict):
        raise InputError(f"{path} holds no settings. Write them as `key: value`.")
    return settings


def _not_yaml(path: Path, error: Exception) -> InputError:
    cause = " ".join(str(error).replace('in "<unicode string>", ', "at ").split())
    return InputError(f"{path} is not YAML: {cause:.400}")
