"""What every labeler offers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from tadect.schema.regions import Place, listed
from tadect.schema.tuples import State


@dataclass(frozen=True)
class Mention:
    concept: str
    state: State
    """Blank where the report names a finding and says nothing of it: "evaluate for edema"."""
    start: int
    end: int
    cue: str | None = None
    """The report's words that decided the state. A plain statement has none."""
    places: tuple[Place, ...] = ()

    @property
    def side(self) -> str | None:
        return listed(self.places)[0]

    @property
    def zone(self) -> str | None:
        return listed(self.places)[1]


class Labeler(Protocol):
    concepts: tuple[str, ...]

    @property
    def identity(self) -> str:
        """Which labeler and which version, as results record it."""

    def states(self, reports: Sequence[str]) -> list[dict[str, State]]:
        """What each report says of each concept, with blanks left out."""

    def mentions(self, report: str) -> list[Mention]:
        """In the report's order. Empty from a labeler that gives only study-level states."""


def label_matrix(labeler: Labeler, reports: Sequence[str], concepts: Sequence[str]) -> np.ndarray:
    """[report, concept] states."""
    rows = [[states.get(c, State.BLANK) for c in concepts] for states in labeler.states(reports)]
    return np.array(rows, np.int8).reshape(len(reports), len(concepts))
