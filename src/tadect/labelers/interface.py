"""What every labeler offers."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from tadect.schema.regions import SIDES, ZONES
from tadect.schema.tuples import State

Place = tuple[str | None, str | None]
"""A side and a zone. A report may give only one of them."""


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


def listed(places: Collection[Place]) -> Place:
    """Every side and every zone, as the `side` and `zone` columns hold them: `right,left`."""
    sides = [side for side in SIDES if any(side == place[0] for place in places)]
    zones = [zone for zone in ZONES if any(zone == place[1] for place in places)]
    return ",".join(sides) or None, ",".join(zones) or None


def label_matrix(labeler: Labeler, reports: Sequence[str], concepts: Sequence[str]) -> np.ndarray:
    """[report, concept] states."""
    rows = [[states.get(c, State.BLANK) for c in concepts] for states in labeler.states(reports)]
    return np.array(rows, np.int8).reshape(len(reports), len(concepts))
