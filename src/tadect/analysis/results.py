"""Stored predictions lined up with their anchors, on both scoring paths."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd

from tadect.analysis.answers import Reference, Scored
from tadect.config.entries import CONSTANT
from tadect.config.workflow import ScoringSettings
from tadect.datasets.catalog import Anchor, data_kind
from tadect.datasets.cohort import Cohort
from tadect.labelers import LABELERS
from tadect.metrics.bootstrap import Estimate, Statistics, estimate
from tadect.metrics.classification import is_finding, prevalence
from tadect.metrics.thresholds import best_constant
from tadect.schema.mapping import native_indicator, parser_indicator
from tadect.schema.paths import ResultsPaths, RunName
from tadect.schema.stored_run import StoredRun
from tadect.schema.tables import state_matrix
from tadect.training.versions import marked_if_older, older_code

SELECTED = "reports selected to please"
Kept = TypeVar("Kept")
Methods = Mapping[str, Sequence[str]]
"""By the dataset that they were trained on."""


@dataclass(frozen=True)
class Results:
    """The runs under `results/<name>/` that one target shows."""

    folder: Path
    methods: Methods
    seeds: Sequence[int]
    scoring: ScoringSettings
    analyses: Mapping[str, Methods] = field(default_factory=dict)
    """For a target that draws on several."""
    boxes: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The datasets of boxes that each dataset's runs are tested on."""
    shifts: Sequence[Sequence[str]] = ()
    """Pairs of the dataset trained on and the one tested on."""
    synthetic: Sequence[str] = ()
    caveat: str | None = None
    defined: Sequence[str] = ()
    """All of the config's methods, whose order gives them their colours."""
    scorers: Sequence[str] = ()
    """Those of RadGraph and CheXbert that were asked to score the runs."""
    generators: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """The `seeds` and the `origin` of each method that only writes reports."""
    selecting: Sequence[str] = ()
    """The methods whose reports a labeler selected among candidates."""
    retrieval: Mapping[str, str] = field(default_factory=dict)
    """For each dataset, the method whose head the retrieved reports follow."""
    code: str = ""
    """The hash of today's code. A table is built again when it changes, to mark the older runs."""
    _kept: dict[Hashable, Any] = field(default_factory=dict, repr=False)

    @classmethod
    def described_by(cls, given: Mapping[str, Any]) -> Self:
        scoring = ScoringSettings.model_validate(given["scoring"])
        return cls(**{**given, "folder": Path(given["folder"]), "scoring": scoring})

    @property
    def paths(self) -> ResultsPaths:
        return ResultsPaths(str(self.folder))

    def of(self, analysis: str) -> Self:
        return replace(self, methods=self.analyses[analysis])

    def rescored(self, **changes: object) -> Self:
        return replace(self, scoring=self.scoring.model_copy(update=changes))

    def cohort(self, dataset: str) -> Cohort:
        return self.keep(dataset, lambda: Cohort.read(dataset, Path(self.paths.data(dataset))))

    def references(self, dataset: str) -> StoredRun:
        """The test studies' own reports, and the labelers' reading of them."""
        return self.stored(Path(self.paths.references(dataset)))

    def seeds_of(self, method: str) -> Sequence[int]:
        if method in self.generators:
            return self.generators[method]["seeds"]
        return [1] if method.startswith(CONSTANT) else self.seeds

    def origin(self, method: str) -> str | None:
        return self.generators.get(method, {}).get("origin")

    def runs(self, dataset: str, method: str, subfolder: str = "") -> list[StoredRun]:
        names = (RunName(dataset, method, seed) for seed in self.seeds_of(method))
        return [self.stored(self.paths.run_dir(name), subfolder) for name in names]

    def provenance(
        self, dataset: str, runs: Sequence[StoredRun], parsed: bool = False
    ) -> dict[str, str]:
        """What made a row, so that no phantom passes for a patient, nor our labeler for another."""
        used = {
            "trained against": [name for run in runs for name in run.extractors()],
            "reports read by": [name for run in runs if parsed for name in run.labelers()],
            SELECTED: [run.selection for run in runs if parsed and run.selection],
        }
        labelers = (
            f"{role} {' + '.join(map(marked_if_older, dict.fromkeys(names)))}"
            for role, names in used.items()
            if names
        )
        record = runs[0].record() if runs else {}
        models = " + ".join(filter(None, map(record.get, ("vision", "decoder"))))
        older = (
            self.keep((run.run_dir, older_code), partial(older_code, run.run_dir)) for run in runs
        )
        if commits := ", ".join(dict.fromkeys(chain(*older))):
            models += f", trained by older code ({commits})"
        return {
            "data": data_kind(dataset in self.synthetic or record.get("synthetic", False)),
            "models": models,
            "labelers": "; ".join(labelers),
            **({"caveat": self.caveat} if self.caveat else {}),
        }

    def estimate(
        self, values: np.ndarray, studies: pd.DataFrame, statistics: Statistics
    ) -> dict[str, Estimate]:
        """`values` is [seed, row of `studies`, K]. A study may have several rows, one a box."""
        draws, seed = self.scoring.bootstrap_draws, self.scoring.bootstrap_seed
        found = estimate(values, list(studies["patient_id"]), statistics, draws, seed)
        count = studies["study_id"].nunique()
        return {name: replace(one, studies=count) for name, one in found.items()}

    def reference(self, dataset: str, anchor: Anchor | None = None) -> Reference:
        """By default, the primary anchor."""
        cohort, precedence = self.cohort(dataset), self.scoring.precedence

        def read() -> Reference:
            used, concepts = anchor or cohort.anchors()[0], cohort.concepts()
            studies = cohort.studies_of(used)
            states = cohort.states(studies, concepts, used.sources, used.blanks, precedence)
            return Reference(dataset, used, studies, concepts, states)

        return self.keep((dataset, anchor, precedence), read)

    def blanks_negative(self, dataset: str) -> Reference:
        return self.reference(dataset, replace(self.reference(dataset).anchor, blanks="negative"))

    def reread(self, dataset: str, anchor: Anchor) -> Reference:
        """The labelers' reading of the primary anchor's reports, for the studies that have one."""
        primary, references = self.parseable(self.reference(dataset)), self.references(dataset)
        written = [bool(report) for report in references.reports(primary.study_ids)]
        reference = replace(primary, anchor=anchor, studies=primary.studies[written])
        return replace(reference, states=self.report_states(reference, [references])[0])

    def parseable(self, reference: Reference) -> Reference:
        """On the concepts that the labelers cover."""
        return reference.only(
            {c for name in self.scoring.labelers for c in LABELERS[name].concepts}
        )

    def primary(self) -> Iterator[Scored]:
        """Each method's native path on each dataset's primary anchor."""
        for dataset, methods in self.methods.items():
            yield from (self.native(self.reference(dataset), method) for method in methods)

    def native(self, reference: Reference, method: str, runs: Sequence[StoredRun] = ()) -> Scored:
        """Without `runs`, those that were trained on the reference's dataset."""
        runs = runs or self.runs(reference.dataset, method)
        found = [run.probabilities(reference.study_ids, reference.concepts) for run in runs]
        return self.thresholded(reference, method, np.stack(found), runs)

    def parser(self, reference: Reference, method: str, runs: Sequence[StoredRun] = ()) -> Scored:
        reference, runs = self.parseable(reference), runs or self.runs(reference.dataset, method)
        predicted = parser_indicator(self.report_states(reference, runs))
        return Scored(reference, method, "parser", predicted, None, runs)

    def report_states(
        self, reference: Reference, runs: Sequence[StoredRun], labeler: str | None = None
    ) -> np.ndarray:
        """[seed, study, concept]: one labeler's reading of the reports, or all labelers' merged."""
        ids, precedence = reference.study_ids, self.scoring.precedence
        tables = (run.report_tuples(ids) for run in runs)
        chosen = (rows[rows["source"] == labeler] if labeler else rows for rows in tables)
        return np.stack(
            [state_matrix(rows, ids, reference.concepts, precedence) for rows in chosen]
        )

    def split_states(self, reference: Reference, split: str) -> tuple[list[str], np.ndarray]:
        """Another split's studies and labels, under the reference's blank policy."""
        cohort, blanks = self.cohort(reference.dataset), reference.anchor.blanks
        studies = cohort.split(split).drop_duplicates("study_id")
        states = cohort.states(
            studies, reference.concepts, cohort.training_sources, blanks, self.scoring.precedence
        )
        return list(studies["study_id"]), states

    def trivial(self, reference: Reference) -> Iterator[Scored]:
        """Two models that never see the image: p = 1, and p = the training prevalence."""
        _, trained_on = self.split_states(reference, "train")
        for method, constant in (("always_positive", 1.0), ("prevalence", prevalence(trained_on))):
            probabilities = np.full((1, *reference.states.shape), constant)
            yield self.thresholded(reference, method, probabilities, [])

    def best_constant(self, reference: Reference) -> Scored:
        """Assert for every study the set of findings that scores best on the training split."""
        _, trained_on = self.split_states(reference, "train")
        findings = is_finding(reference.concepts)
        predicted = np.zeros((1, *reference.states.shape), bool)
        predicted[..., findings] = best_constant(trained_on[:, findings])
        return Scored(reference, "best_constant", "native", predicted, None, [])

    def thresholds(self, runs: Sequence[StoredRun]) -> np.ndarray:
        """Return each run's threshold: `scoring.threshold`, unless it chose one on validation."""
        default = self.scoring.threshold
        return np.array([run.threshold(default) for run in runs] or [default])

    def thresholded(
        self, reference: Reference, method: str, found: np.ndarray, runs: Sequence[StoredRun]
    ) -> Scored:
        predicted = native_indicator(found, self.thresholds(runs)[:, None, None])
        return Scored(reference, method, "native", predicted, found, runs)

    def stored(self, run_dir: Path, subfolder: str = "") -> StoredRun:
        return self.keep((run_dir, subfolder), lambda: StoredRun(run_dir, subfolder))

    def keep(self, key: Hashable, make: Callable[[], Kept]) -> Kept:
        """A sweep asks for the same files many times."""
        if key not in self._kept:
            self._kept[key] = make()
        return self._kept[key]
