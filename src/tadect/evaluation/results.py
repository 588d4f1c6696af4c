"""Stored predictions lined up with their anchors, on both scoring paths."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from tadect.config.workflow import ScoringSettings
from tadect.datasets.catalog import Anchor, data_kind
from tadect.datasets.cohort import Cohort, labelled_by
from tadect.evaluation.bootstrap import Statistics, intervals
from tadect.evaluation.metrics import outcomes, prevalence
from tadect.evaluation.stored import StoredRun
from tadect.labelers import LABELERS
from tadect.schema.mapping import native_indicator, parser_indicator


@dataclass(frozen=True)
class Reference:
    """An anchor's labels on the test studies that it covers."""

    dataset: str
    anchor: Anchor
    studies: pd.DataFrame
    concepts: tuple[str, ...]
    states: np.ndarray
    scope: str
    """`all` of the run's concepts, or the fewer that the `labelers` cover."""

    @property
    def study_ids(self) -> list[str]:
        return list(self.studies["study_id"])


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


@dataclass(frozen=True)
class Results:
    """The runs under `results/<name>/` that the config lists."""

    folder: Path
    methods: Mapping[str, Sequence[str]]
    seeds: Sequence[int]
    scoring: ScoringSettings
    boxed: Sequence[str] = ()
    """The datasets whose runs were tested on held-out boxes."""
    scorers: Sequence[str] = ()
    """Those of RadGraph and CheXbert that were asked to score the runs."""

    @classmethod
    def described_by(cls, given: Mapping[str, Any]) -> Self:
        scoring = ScoringSettings.model_validate(given["scoring"])
        return cls(**{**given, "folder": Path(given["folder"]), "scoring": scoring})

    @cached_property
    def cohorts(self) -> dict[str, Cohort]:
        return {name: Cohort.read(name, self.folder / "data" / name) for name in self.methods}

    def runs(self, dataset: str, method: str) -> list[StoredRun]:
        return [StoredRun(self.folder / "runs" / dataset / method / f"seed{k}") for k in self.seeds]

    def provenance(
        self, dataset: str, runs: Sequence[StoredRun], parsed: bool = False
    ) -> dict[str, str]:
        """What made a row, so that no phantom passes for a patient, nor our labeler for another."""
        used = {
            "trained against": [name for run in runs for name in run.extractors()],
            "reports read by": [name for run in runs if parsed for name in run.labelers()],
        }
        labelers = (f"{role} {' + '.join(dict.fromkeys(n))}" for role, n in used.items() if n)
        record = (runs or self.runs(dataset, self.methods[dataset][0]))[0].record()
        return {
            "data": data_kind(record["synthetic"]),
            "models": f"{record['vision']} + {record['decoder']}" if runs else "",
            "labelers": "; ".join(labelers),
        }

    def intervals(
        self, values: np.ndarray, studies: pd.DataFrame, statistics: Statistics
    ) -> dict[str, float]:
        draws, seed = self.scoring.bootstrap_draws, self.scoring.bootstrap_seed
        return intervals(values, list(studies["patient_id"]), statistics, draws, seed)

    def reference(self, dataset: str, anchor: Anchor, only: set[str] | None = None) -> Reference:
        cohort = self.cohorts[dataset]
        studies = cohort.split("test")
        studies = studies[labelled_by(studies, anchor.sources)]
        every = cohort.concepts()
        concepts = tuple(concept for concept in every if only is None or concept in only)
        states = cohort.states(
            studies, concepts, anchor.sources, anchor.blanks, self.scoring.precedence
        )
        scope = "all" if concepts == every else "labelers"
        return Reference(dataset, anchor, studies, concepts, states, scope)

    def primary(self) -> Iterator[Scored]:
        """Each method's native path on each dataset's primary anchor."""
        for dataset, methods in self.methods.items():
            reference = self.reference(dataset, self.cohorts[dataset].anchors()[0])
            yield from (self.native(reference, method) for method in methods)

    def on_anchor(self, dataset: str, anchor: Anchor) -> Iterator[Scored]:
        """Both paths and the trivial rows. Each parser row has native ones on its concepts."""
        covered = {concept for name in self.scoring.labelers for concept in LABELERS[name].concepts}
        parsed = self.reference(dataset, anchor, covered)
        wider = [] if parsed.scope == "all" else [self.reference(dataset, anchor)]
        for reference in (*wider, parsed):
            for method in self.methods[dataset]:
                yield self.native(reference, method)
                if reference is parsed:
                    yield self.parser(reference, method)
            yield from self.trivial(reference)

    def native(self, reference: Reference, method: str) -> Scored:
        runs = self.runs(reference.dataset, method)
        found = [run.probabilities(reference.study_ids, reference.concepts) for run in runs]
        return self._thresholded(reference, method, np.stack(found), runs)

    def parser(self, reference: Reference, method: str) -> Scored:
        runs = self.runs(reference.dataset, method)
        read = [
            run.report_states(reference.study_ids, reference.concepts, self.scoring.precedence)
            for run in runs
        ]
        return Scored(reference, method, "parser", parser_indicator(np.stack(read)), None, runs)

    def trivial(self, reference: Reference) -> Iterator[Scored]:
        """Two models that never see the image: p = 1, and p = the training prevalence."""
        cohort = self.cohorts[reference.dataset]
        trained_on = cohort.states(
            cohort.split("train").drop_duplicates("study_id"),
            reference.concepts,
            cohort.training_sources,
            reference.anchor.blanks,
            self.scoring.precedence,
        )
        for method, constant in (("always_positive", 1.0), ("prevalence", prevalence(trained_on))):
            probabilities = np.full((1, *reference.states.shape), constant)
            yield self._thresholded(reference, method, probabilities, [])

    def _thresholded(
        self, reference: Reference, method: str, found: np.ndarray, runs: Sequence[StoredRun]
    ) -> Scored:
        predicted = native_indicator(found, self.scoring.threshold)
        return Scored(reference, method, "native", predicted, found, runs)
