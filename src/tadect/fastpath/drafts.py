"""Guesses at how a report goes on, from the reports that were written lately."""

from collections import Counter
from collections.abc import Iterable

CONTEXTS = (12, 6, 3, 2, 1)
MOST_ENTRIES = 400_000
Tokens = tuple[int, ...]


class Drafts:
    """An n-gram table. A wrong guess costs time, and never changes a token."""

    def __init__(self) -> None:
        self._following: dict[Tokens, tuple[Tokens, int]] = {}

    def learn(self, reports: Iterable[list[int]]) -> None:
        if len(self._following) > MOST_ENTRIES:
            self._following.clear()
        # The commonest last, so that it has the last word.
        for report, _ in reversed(Counter(map(tuple, reports)).most_common()):
            for place in range(1, len(report)):
                for length in CONTEXTS:
                    self._following[report[max(place - length, 0) : place]] = report, place

    def after(self, begun: list[int], most: int) -> Tokens:
        """What last followed the longest known ending of `begun`."""
        for length in CONTEXTS:
            if found := self._following.get(tuple(begun[-length:])):
                report, place = found
                return report[place : place + most]
        return ()
