"""The interface of a labeler, and the mentions that it finds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from tadect.schema.regions import Location, join_locations
from tadect.schema.tuples import State


@dataclass(frozen=True)
class Mention:
    concept: str
    state: State
    """It is blank if the report names the finding without a claim: "evaluate for edema"."""
    start: int
    end: int
    cue: str | None = None
    """The report's words that decided the state. A plain statement has none."""
    places: tuple[Location, ...] = ()

    @property
    def side(self) -> str | None:
        return join_locations(self.places)[0]

    @property
    def zone(self) -> str | None:
        return join_locations(self.places)[1]


class Labeler(Protocol):
    concepts: tuple[str, ...]

    @property
    def identity(self) -> str:
        """The labeler's name and version, as results record them."""

    def states(self, reports: Sequence[str]) -> list[dict[str, State]]:
        """Return each report's label for each concept, without the blanks."""

    def mentions(self, report: str) -> list[Mention]:
        """Return the mentions in order, or none if the labeler gives only study-level labels."""


def label_matrix(labeler: Labeler, reports: Sequence[str], concepts: Sequence[str]) -> np.ndarray:
    """Return the reports' labels as a [report, concept] array."""
    rows = [[states.get(c, State.BLANK) for c in concepts] for states in labeler.states(reports)]
    return np.array(rows, np.int8).reshape(len(reports), len(concepts))
