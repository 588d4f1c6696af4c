"""Draft tokens for speculative decoding, looked up in the reports that were generated before.

A wrong draft costs time, and can change only a token at a near tie.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import torch

NGRAM_LENGTHS = (12, 6, 3, 2, 1)
MAX_ENTRIES, MAX_REPORTS = 400_000, 4_000
Tokens = tuple[int, ...]
Tensors = dict[str, torch.Tensor]


class NgramDrafter:
    """An n-gram table of recent reports."""

    def __init__(self, reports: Iterable[Tokens] = ()) -> None:
        self._table: dict[Tokens, tuple[Tokens, int]] = {}
        self.reports: dict[Tokens, None] = {}
        """The reports in the order of their last entry, in which they rebuild the same table."""
        for report in reports:
            self._add(report)

    def update(self, reports: Iterable[list[int]]) -> None:
        if len(self._table) > MAX_ENTRIES or len(self.reports) > MAX_REPORTS:
            self._table, self.reports = {}, {}
        # The commonest report goes last, so that its entries overwrite the others.
        for report, _ in reversed(Counter(map(tuple, reports)).most_common()):
            self._add(report)

    def continuation(self, ngram: Tokens, max_tokens: int) -> Tokens:
        """Return the tokens that last followed `ngram`."""
        report, position = self._table.get(ngram, ((), 0))
        return report[position : position + max_tokens]

    def _add(self, report: Tokens) -> None:
        self.reports.pop(report, None)
        self.reports[report] = None
        for position in range(1, len(report)):
            for length in NGRAM_LENGTHS:
                self._table[report[max(position - length, 0) : position]] = (report, position)


@dataclass
class StudyDrafter:
    """Drafts one study's report, from its previous one where that matches as well as any."""

    previous: Tokens
    recent: NgramDrafter

    def propose(self, prefix: list[int], max_tokens: int) -> Tokens:
        if not max_tokens:
            return ()
        if len(prefix) < len(self.previous) and tuple(prefix) == self.previous[: len(prefix)]:
            return self.previous[len(prefix) : len(prefix) + max_tokens]
        for length in NGRAM_LENGTHS:
            ngram = tuple(prefix[-length:])
            for table in (self._own, self.recent):
                if draft := table.continuation(ngram, max_tokens):
                    return draft
        return ()

    @cached_property
    def _own(self) -> NgramDrafter:
        return NgramDrafter([self.previous])


@dataclass
class PreviousReports:
    """The report that was last generated for each training example."""

    # Arrays take a tenth of the memory of tuples.
    _reports: dict[int, np.ndarray] = field(default_factory=dict)

    def of(self, examples: Iterable[int]) -> list[Tokens]:
        reports = self._reports
        return [tuple(reports[key].tolist()) if key in reports else () for key in examples]

    def update(self, reports: Mapping[int, Sequence[int]]) -> None:
        self._reports |= {key: np.array(tokens, np.int32) for key, tokens in reports.items()}

    def state_dict(self) -> Tensors:
        examples = torch.tensor(list(self._reports), dtype=torch.long)
        return {"examples": examples, **packed(list(self._reports.values()))}

    def load_state_dict(self, state: Tensors) -> None:
        self._reports = dict(zip(state["examples"].tolist(), unpacked(state), strict=True))


def packed(reports: Sequence[Tokens | np.ndarray]) -> Tensors:
    """Return reports of any lengths as two tensors, for a checkpoint."""
    tokens = np.concatenate([np.zeros(0, np.int32), *reports], dtype=np.int32)
    lengths = torch.tensor([*map(len, reports)], dtype=torch.long)
    return {"tokens": torch.from_numpy(tokens), "lengths": lengths}


def unpacked(state: Tensors) -> list[np.ndarray]:
    return np.split(state["tokens"].numpy(), state["lengths"].cumsum(0).tolist())[:-1]
