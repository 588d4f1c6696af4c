"""An anchor's labels, and a method's answers to them."""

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

    def only(self, concepts: Collection[str]) -> Self:
        kept = [concept in concepts for concept in self.concepts]
        shared = tuple(concept for concept in self.concepts if concept in concepts)
        return replace(self, concepts=shared, states=self.states[:, kept])


@dataclass(frozen=True)
class Scored:
    """One method's answers to a reference. Arrays are [seed, study, concept]."""

    reference: Reference
    method: str
    path: str
    predicted: np.ndarray
    probabilities: np.ndarray | None
    runs: Sequence[StoredRun]
    """Empty for a trivial row."""

    @property
    def outcomes(self) -> np.ndarray:
        return outcomes(self.predicted, self.reference.states)
