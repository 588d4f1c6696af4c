"""How settings are merged, and the strict base class that validates them."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    field_validator,
    model_validator,
)

# Merging of config overlays, and selection of per-modality values.

Modality = Literal["cxr", "ct"]
MODALITIES: tuple[Modality, ...] = get_args(Modality)


def merge(base: Mapping[str, Any], overlay: Mapping[str, Any]) -> dict[str, Any]:
    """Merge mappings key by key and replace any other value, as Snakemake does."""
    merged = dict(base)
    for key, value in overlay.items():
        both_are_mappings = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        merged[key] = merge(base[key], value) if both_are_mappings else value
    return merged


def dotted(settings: Mapping[str, Any], whole: Collection[str] = ()) -> Iterator[tuple[str, Any]]:
    """Yield each value under its dotted key. The mappings that `whole` names count as values."""
    for key, value in settings.items():
        if isinstance(value, Mapping) and key not in whole:
            yield from ((f"{key}.{inner}", one) for inner, one in dotted(value, whole))
        else:
            yield str(key), value


def for_modality(settings: Mapping[str, Any], modality: Modality) -> dict[str, Any]:
    """Replace each `{cxr: a, ct: b}` by the modality's value. Without one, the key is left out."""
    chosen = {}
    for key, value in settings.items():
        if not isinstance(value, Mapping):
            chosen[key] = value
        elif not value or not set(value) <= set(MODALITIES):
            chosen[key] = for_modality(value, modality)
        elif modality in value:
            chosen[key] = value[modality]
    return chosen


# The base of every settings class: frozen, and strict about its keys.


def _filled_in(value: Any) -> Any:
    if isinstance(value, str) and not value.strip():
        raise ValueError("it is empty. Give it a value, or write null")
    return value


FilledIn = BeforeValidator(_filled_in)
UserPath = Annotated[Path, FilledIn, AfterValidator(Path.expanduser)]


def _distinct(values: tuple[Any, ...]) -> tuple[Any, ...]:
    if len(set(values)) < len(values):
        raise ValueError("a value is listed twice")
    return values


Distinct = AfterValidator(_distinct)
_FOLDER_NAME = r"^\w[\w.-]*$"
FolderName = Annotated[str, Field(pattern=_FOLDER_NAME)]
_FOLDER_NAME_MESSAGE = (
    f"String should match pattern '{_FOLDER_NAME}'",
    "it names a folder, so use only letters, digits, `_`, and after the first also `.` and `-`",
)
"""pydantic's message for a bad `FolderName`, and the one that users get in its place."""


def explain(detail: Mapping[str, Any]) -> str:
    """Return one error of a `ValidationError` in words for whoever wrote the YAML."""
    if detail["type"] in ("model_type", "dict_type"):
        # The value shows what an editor hides, such as a no-break space after a colon.
        return (
            f"it is {detail['input']!r:.100}. Write its settings as `key: value`, with a plain "
            "space after the colon, or remove it"
        )
    return detail["msg"].removeprefix("Value error, ").replace(*_FOLDER_NAME_MESSAGE)


def unknown(what: str, name: object, known: Iterable[str]) -> str:
    known = list(known)
    nearest = get_close_matches(str(name), known, n=1, cutoff=0.5)
    hint = f"Did you mean '{nearest[0]}'?" if nearest else f"Choose from: {', '.join(known)}."
    return f"unknown {what} '{name}'. {hint}"


def _has_boolean_as_number(given: Any, value: Any) -> bool:
    if isinstance(given, bool):
        return not isinstance(value, bool)
    if isinstance(given, list | tuple) and isinstance(value, list | tuple):
        return any(map(_has_boolean_as_number, given, value))
    if isinstance(given, dict) and isinstance(value, dict):
        return any(map(_has_boolean_as_number, given.values(), value.values()))
    return False


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _reject_unknown_keys(cls, data: Any) -> Any:
        for key in data if isinstance(data, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(unknown("key", key, cls.model_fields))
        return data

    @field_validator("*", mode="wrap")
    @classmethod
    def _reject_booleans_as_numbers(cls, given: Any, validate: Callable[[Any], Any]) -> Any:
        if _has_boolean_as_number(given, value := validate(given)):
            raise ValueError("it is a boolean, such as `yes` or `off`. Make it a number")
        return value

    def record(self) -> dict[str, Any]:
        """Return the settings without defaults, so that a key added later reruns nothing."""
        return self.model_dump(mode="json", exclude_defaults=True)
