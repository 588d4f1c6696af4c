"""The mapping protocol of Table 1. Its rules for locations are in `regions`."""

from collections.abc import Collection, Iterable, Sequence
from typing import Literal

import numpy as np

from tadect.schema.concepts import NO_FINDING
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
    """Return a structured label as a tuple, or None for a blank (row 1)."""
    return None if state == State.BLANK else AtomicTuple(concept, region, *STATE_FIELDS[state])


def parser_indicator(states: np.ndarray) -> np.ndarray:
    """Binarise labels: positive or uncertain is 1, negative or blank is 0 (rows 2 and 6)."""
    return (states == State.POSITIVE) | (states == State.UNCERTAIN)


def box_tuples(boxes: Iterable[tuple[Collection[str], Box]]) -> set[AtomicTuple]:
    """Return each box's concepts at the region of its centre, without duplicates (row 4)."""
    return {
        AtomicTuple(concept, region_of_box(box), *STATE_FIELDS[State.POSITIVE])
        for concepts, box in boxes
        for concept in concepts
    }


def resolve(states: Collection[State], precedence: Precedence = PAPER_PRECEDENCE) -> State:
    """Return the state that takes precedence when sources disagree (row 4)."""
    return next((state for state in STRONGEST_FIRST[precedence] if state in states), State.BLANK)


def targeted_slots(
    concepts: Sequence[str], box: Box, box_concepts: Collection[str] | None = None
) -> np.ndarray:
    """Return T(i) as a [concept, region] mask: T_reg, or T_roi given `box_concepts` (row 5)."""
    concept_mask = [box_concepts is None or concept in box_concepts for concept in concepts]
    return np.outer(concept_mask, np.array(REGIONS) == region_of_box(box))


def native_indicator(
    probabilities: np.ndarray, threshold: float | np.ndarray = PAPER_THRESHOLD
) -> np.ndarray:
    """Binarise probabilities: a finding is asserted at or above the threshold (row 6)."""
    return probabilities >= threshold


def apply_blank_policy(states: np.ndarray, policy: BlankPolicy) -> np.ndarray:
    if policy == "excluded":
        return states
    return np.where(states == State.BLANK, State.NEGATIVE, states).astype(states.dtype)


def evaluable(states: np.ndarray) -> np.ndarray:
    """Return a mask of the positive and negative labels, which count in Eqs. 3, 10 and 11."""
    return (states == State.POSITIVE) | (states == State.NEGATIVE)


def rules_out_no_finding(present: np.ndarray, concepts: Sequence[str]) -> np.ndarray:
    """Return a [..., concept] mask of No Finding, where `present` has a finding beside it.

    As in CheXpert, a support device is no such finding.
    """
    names = np.array(concepts, str)
    is_abnormal = (present & ~np.isin(names, (NO_FINDING, "support_devices"))).any(axis=-1)
    return is_abnormal[..., None] & (names == NO_FINDING)


def asserted_findings(
    probabilities: np.ndarray, concepts: Sequence[str], threshold: float | np.ndarray
) -> np.ndarray:
    """Binarise a head's [..., concept] probabilities. No Finding never stands beside a finding."""
    asserted = native_indicator(probabilities, threshold)
    return asserted & ~rules_out_no_finding(asserted, concepts)
