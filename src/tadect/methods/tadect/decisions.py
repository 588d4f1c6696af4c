"""The decisions that `guided` is trained on: those of each example's reference report."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tadect.labelers.decisions import readable_findings, report_decisions
from tadect.metrics.classification import is_finding
from tadect.schema.decisions import ASSERTED, SIDE_FIELDS, ZONE_FIELDS
from tadect.schema.tuples import State

SAMPLED_REPORTS = 10_000


@dataclass(frozen=True)
class ReferenceDecisions:
    """Reads a report when its batch is loaded, so a large dataset does not delay the start."""

    texts: Sequence[str | None]
    states: np.ndarray
    concepts: tuple[str, ...]
    axial: bool
    """Whether the images are CT. Zones are then dropped, since grid rows are not head to foot."""

    def of(self, examples: np.ndarray, texts: Sequence[str | None]) -> np.ndarray:
        """Return [example, concept, field] decisions, read from the texts that will be trained on.

        The examples' labels stand in for the concepts that the labeler lacks.
        """
        decisions = report_decisions(texts, self.concepts)
        unread = is_finding(self.concepts) & ~readable_findings(self.concepts)
        decisions[..., ASSERTED] |= unread & (self.states[examples] == State.POSITIVE)
        decisions[..., ZONE_FIELDS] &= not self.axial
        return decisions

    def usually_placed(self) -> np.ndarray:
        """Return [concept, 2]: whether most reports that assert it give a side, and a zone."""
        sample = np.random.default_rng(0).permutation(len(self.texts))[:SAMPLED_REPORTS]
        decisions = self.of(sample, [self.texts[index] for index in sample])
        given = [
            decisions[..., kind].any(axis=-1).sum(axis=0) for kind in (SIDE_FIELDS, ZONE_FIELDS)
        ]
        return (2 * np.array(given) > decisions[..., ASSERTED].sum(axis=0)).T
