"""The base of every settings class: frozen, and strict about its keys."""

from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

UserPath = Annotated[Path, AfterValidator(Path.expanduser)]


def _distinct(values: tuple[Any, ...]) -> tuple[Any, ...]:
    if len(set(values)) < len(values):
        raise ValueError("a value is listed twice")
    return values


Distinct = AfterValidator(_distinct)
FolderName = Annotated[str, Field(pattern=r"^\w[\w.-]*$")]


def unknown(what: str, name: object, known: Iterable[str]) -> str:
    known = list(known)
    nearest = get_close_matches(str(name), known, n=1, cutoff=0.5)
    hint = f"Did you mean '{nearest[0]}'?" if nearest else f"Choose from: {', '.join(known)}."
    return f"unknown {what} '{name}'. {hint}"


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _reject_unknown_keys(cls, data: Any) -> Any:
        for key in data if isinstance(data, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(unknown("key", key, cls.model_fields))
        return data

    def record(self) -> dict[str, Any]:
        """Return the settings without defaults, so that a key added later reruns nothing."""
        return self.model_dump(mode="json", exclude_defaults=True)
