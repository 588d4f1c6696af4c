"""The error that users can mend."""

from collections.abc import Callable, Iterable
from typing import Any


class InputError(ValueError):
    """A fault in the user's files or settings. The message names the place and the cure."""


def all_of(steps: Iterable[Callable[[], Any]]) -> list[Any]:
    """The steps' results. If any fail, one error with a line for each, to be mended in one go."""
    results, faults = [], []
    for step in steps:
        try:
            results.append(step())
        except InputError as error:
            faults.append(str(error))
    if faults:
        raise InputError("\n".join(dict.fromkeys(faults)))
    return results
