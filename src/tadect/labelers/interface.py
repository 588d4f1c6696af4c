"""What every labeler offers, and how its mentions become a study's states."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from tadect.schema.concepts import NO_FINDING
from tadect.schema.mapping import resolve
from tadect.schema.tuples import State


@dataclass(frozen=True)
class Mention:
    concept: str
    state: State
    start: int
    end: int


class Labeler(Protocol):
    concepts: tuple[str, ...]

    def mentions(self, report: str) -> list[Mention]: ...


def study_states(labeler: Labeler, report: str) -> dict[str, State]:
    """The concepts that a report speaks of, aggregated as in the CheXpert labels."""
    said: dict[str, set[State]] = defaultdict(set)
    for mention in labeler.mentions(report):
        said[mention.concept].add(mention.state)
    states = {concept: resolve(found) for concept, found in said.items()}
    asserted = {concept for concept, state in states.items() if state != State.NEGATIVE}
    # A text without words says nothing, so a silent model earns no credit for normal studies.
    if asserted <= {"support_devices"} and any(map(str.isalpha, report)):
        states[NO_FINDING] = State.POSITIVE
    return {concept: state for concept, state in states.items() if concept in labeler.concepts}


def label_matrix(labeler: Labeler, reports: Sequence[str], concepts: Sequence[str]) -> np.ndarray:
    """[report, concept] states."""
    found = [study_states(labeler, report) for report in reports]
    return np.array([[states.get(c, State.BLANK) for c in concepts] for states in found], np.int8)
