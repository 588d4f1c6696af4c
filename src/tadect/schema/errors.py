"""The error for problems that the user can fix."""

from collections.abc import Callable, Iterable
from typing import Any


class InputError(ValueError):
    """A problem in the user's files or settings. The message says where, and how to fix it."""


def all_of(steps: Iterable[Callable[[], Any]]) -> list[Any]:
    """Run all steps and return their results, or raise one error that lists every failure."""
    results, messages = [], []
    for step in steps:
        try:
            results.append(step())
        except InputError as error:
            messages.append(str(error))
    if messages:
        raise InputError("\n".join(dict.fromkeys(messages)))
    return results
