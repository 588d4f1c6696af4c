"""An anchor's ground-truth labels, and a method's predictions for them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from tadect.datasets.catalog import Anchor
from tadect.metrics.classification import outcomes
from tadect.schema.stored_run import StoredRun


@dataclass(frozen=True)
class Reference:
    """An anchor's labels on the test studies that it covers."""

    dataset: str
    anchor: Anchor
    studies: pd.DataFrame
    concepts: tuple[str, ...]
    states: np.ndarray

    @property
    def study_ids(self) -> list[str]:
        return list(self.studies["study_id"])

    def subset(self, concepts: Collection[str]) -> Self:
        mask = [concept in concepts for concept in self.concepts]
        shared = tuple(concept for concept in self.concepts if concept in concepts)
        return replace(self, concepts=shared, states=self.states[:, mask])


@dataclass(frozen=True)
class Scored:
    """One method's predictions for a reference. Arrays are [seed, study, concept]."""

    reference: Reference
    method: str
    path: str
    predicted: np.ndarray
    probabilities: np.ndarray | None
    runs: Sequence[StoredRun]
    """It is empty for a trivial baseline, which has no runs."""

    @property
    def outcomes(self) -> np.ndarray:
        return outcomes(self.predicted, self.reference.states)
