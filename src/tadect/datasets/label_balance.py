"""Findings whose labels are all on one side, so that their scores mean nothing."""

from collections.abc import Sequence

import numpy as np

from tadect.schema.tuples import State


def never_negative(states: np.ndarray, concepts: Sequence[str]) -> dict[str, int]:
    """Return the count of positives for each concept that has some, and has no negative."""
    positives, negatives = ((states == s).sum(axis=0) for s in (State.POSITIVE, State.NEGATIVE))
    counts = zip(concepts, positives, negatives, strict=True)
    return {concept: int(yes) for concept, yes, no in counts if yes and not no}


def never_positive(states: np.ndarray, concepts: Sequence[str]) -> list[str]:
    seen = (states == State.POSITIVE).any(axis=0)
    return [concept for concept, is_seen in zip(concepts, seen, strict=True) if not is_seen]


def one_sided_message(counts: dict[str, int], labels: str) -> str:
    """Describe the result of `never_negative`. `labels` names the labels that were counted."""
    listed = ", ".join(f"{concept} ({count:,})" for concept, count in counts.items())
    return (
        f"{labels} are one-sided. These findings have positives and no negative: {listed}. "
        "Asserting them for everyone gets a precision of 1."
    )
