"""The mapping protocol of Table 1. Its rules for places are in `regions`."""

from collections.abc import Collection, Iterable, Sequence
from typing import Literal

import numpy as np

from tadect.schema.regions import GLOBAL, REGIONS, Box, region_of_box
from tadect.schema.tuples import STATE_FIELDS, AtomicTuple, State

Precedence = Literal["pos>uncertain>neg", "pos>neg>uncertain"]
BlankPolicy = Literal["excluded", "negative"]

PAPER_PRECEDENCE: Precedence = "pos>uncertain>neg"
PAPER_THRESHOLD = 0.5
STRONGEST_FIRST: dict[Precedence, tuple[State, ...]] = {
    "pos>uncertain>neg": (State.POSITIVE, State.UNCERTAIN, State.NEGATIVE),
    "pos>neg>uncertain": (State.POSITIVE, State.NEGATIVE, State.UNCERTAIN),
}


def label_tuple(concept: str, state: State, region: str = GLOBAL) -> AtomicTuple | None:
    """Row 1: a structured label as a tuple, or nothing for a blank."""
    return None if state == State.BLANK else AtomicTuple(concept, region, *STATE_FIELDS[state])


def parser_indicator(states: np.ndarray) -> np.ndarray:
    """Rows 2 and 6: positive or uncertain is 1, negative or blank is 0."""
    return (states == State.POSITIVE) | (states == State.UNCERTAIN)


def box_tuples(boxes: Iterable[tuple[Collection[str], Box]]) -> set[AtomicTuple]:
    """Row 4: each box gives its concepts at its centre's region; repeats merge, overlaps stay."""
    return {
        AtomicTuple(concept, region_of_box(box), *STATE_FIELDS[State.POSITIVE])
        for concepts, box in boxes
        for concept in concepts
    }


def resolve(states: Collection[State], precedence: Precedence = PAPER_PRECEDENCE) -> State:
    """Row 4: the state that stands when sources disagree."""
    return next((state for state in STRONGEST_FIRST[precedence] if state in states), State.BLANK)


def targeted_slots(
    concepts: Sequence[str], box: Box, box_concepts: Collection[str] | None = None
) -> np.ndarray:
    """Row 5: T(i) as a [concept, region] mask. T_reg for a grid cell; T_roi with `box_concepts`."""
    named = [box_concepts is None or concept in box_concepts for concept in concepts]
    return np.outer(named, np.array(REGIONS) == region_of_box(box))


def native_indicator(
    probabilities: np.ndarray, threshold: float | np.ndarray = PAPER_THRESHOLD
) -> np.ndarray:
    """Row 6: a finding is asserted from the threshold up."""
    return probabilities >= threshold


def apply_blank_policy(states: np.ndarray, policy: BlankPolicy) -> np.ndarray:
    if policy == "excluded":
        return states
    return np.where(states == State.BLANK, State.NEGATIVE, states).astype(states.dtype)


def evaluable(states: np.ndarray) -> np.ndarray:
    """The slots that count in Eqs. 3, 10 and 11."""
    return (states == State.POSITIVE) | (states == State.NEGATIVE)
