"""The stored predictions that a table shows, beside the labels that they are scored against."""

from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd

from tadect.config.entries import CONSTANT
from tadect.config.workflow import ScoringSettings
from tadect.datasets.catalog import Anchor, data_kind, describe
from tadect.datasets.cohort import Cohort, target_texts
from tadect.labelers.statements import mostly_unreadable
from tadect.metrics.bootstrap import Estimate, Statistics, estimate
from tadect.metrics.classification import best_constant, is_finding, outcomes, prevalence
from tadect.schema.concepts import CHEXPERT_CONCEPTS, CTRATE_CONCEPTS
from tadect.schema.mapping import BlankPolicy, asserted_findings, native_indicator, parser_indicator
from tadect.schema.paths import ResultsPaths, RunName
from tadect.schema.stored_run import StoredRun
from tadect.schema.tables import state_matrix
from tadect.training.versions import marked_if_older, older_code

# An anchor's ground-truth labels, and a method's predictions for them.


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


# Stored predictions aligned with their anchors, on the native and the parser scoring path.

SELECTED = "reports chosen by"
T = TypeVar("T")
Methods = Mapping[str, Sequence[str]]
"""Maps a dataset to the methods that were trained on it."""


@dataclass(frozen=True)
class Results:
    """The runs under `results/<name>/` that one target shows."""

    folder: Path
    methods: Methods
    seeds: Sequence[int]
    scoring: ScoringSettings
    analyses: Mapping[str, Methods] = field(default_factory=dict)
    """The methods of each further analysis that the target uses."""
    boxes: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The datasets of boxes that each dataset's runs are tested on."""
    shifts: Sequence[Sequence[str]] = ()
    """The (source, target) pairs of datasets."""
    synthetic: Sequence[str] = ()
    read_as_ct: Sequence[str] = ()
    """The datasets whose reports the labelers read for CT-RATE's abnormalities too."""
    caveat: str | None = None
    defined: Sequence[str] = ()
    """All of the config's methods, whose order gives them their colours."""
    scorers: Sequence[str] = ()
    """The scorers, such as RadGraph, that were requested for the runs."""
    listings: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """Each method's `seeds`, `origin` and `is_seeded`. By default it has `seeds` and no origin."""
    classifiers: Sequence[str] = ()
    """The methods that give probabilities and no reports."""
    second_rows: Mapping[str, str] = field(default_factory=dict)
    """The name of the second row of each method whose reports a labeler selects."""
    retrieval: Mapping[str, str] = field(default_factory=dict)
    """For each dataset, the method whose head the retrieved reports follow."""
    code: str = ""
    """The hash of the current code. A change rebuilds the tables, which then flag older runs."""
    _cache: dict[Hashable, Any] = field(default_factory=dict, repr=False)

    @classmethod
    def described_by(cls, fields: Mapping[str, Any]) -> Self:
        scoring = ScoringSettings.model_validate(fields["scoring"])
        return cls(**{**fields, "folder": Path(fields["folder"]), "scoring": scoring})

    @property
    def paths(self) -> ResultsPaths:
        return ResultsPaths(str(self.folder))

    def for_analysis(self, analysis: str) -> Self:
        return replace(self, methods=self.analyses[analysis])

    def with_scoring(self, **changes: object) -> Self:
        return replace(self, scoring=self.scoring.model_copy(update=changes))

    def cohort(self, dataset: str) -> Cohort:
        return self.cached(dataset, lambda: Cohort.read(dataset, Path(self.paths.data(dataset))))

    def references(self, dataset: str) -> StoredRun:
        """Return the test studies' reference reports, with the labelers' labels for them."""
        return self.stored(Path(self.paths.references(dataset)))

    def seeds_of(self, method: str) -> Sequence[int]:
        if method in self.listings:
            return self.listings[method]["seeds"]
        return [1] if method.startswith(CONSTANT) else self.seeds

    def writers(self, dataset: str) -> list[str]:
        """Return those of a dataset's `methods` that write reports."""
        return [name for name in self.methods[dataset] if name not in self.classifiers]

    def compared(self, dataset: str) -> Sequence[str]:
        """Return the methods without a head that are compared with TA-DECT on this dataset."""
        return self.analyses.get("compared", {}).get(dataset, ())

    def origin(self, method: str) -> str | None:
        return self.listings.get(method, {}).get("origin")

    def runs(self, dataset: str, method: str, subfolder: str = "") -> list[StoredRun]:
        names = (RunName(dataset, method, seed) for seed in self.seeds_of(method))
        return [self.stored(self.paths.run_dir(name), subfolder) for name in names]

    def provenance(
        self, dataset: str, runs: Sequence[StoredRun], parsed: bool = False
    ) -> dict[str, str]:
        """Return the data, models and labelers behind a row, so that synthetic data is marked."""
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
        if parent := record.get("parent"):
            models += f", fine-tuned from {parent['source']}"
        older = (
            self.cached((run.run_dir, older_code), partial(older_code, run.run_dir)) for run in runs
        )
        if commits := ", ".join(dict.fromkeys(chain(*older))):
            models += f", trained by older code ({commits})"
        is_manifest = describe(dataset).reader == "manifest"
        is_synthetic = dataset in self.synthetic or record.get("synthetic", False)
        return {
            "data": data_kind(
                is_synthetic, is_manifest and self.cohort(dataset).is_machine_labelled
            ),
            "models": models,
            "labelers": "; ".join(labelers),
            **({"caveat": self.caveat} if self.caveat else {}),
        }

    def estimate(
        self, values: np.ndarray, studies: pd.DataFrame, statistics: Statistics
    ) -> dict[str, Estimate]:
        """Bootstrap [seed, row of `studies`, K] values. A study may have one row for each box."""
        draws, seed = self.scoring.bootstrap_draws, self.scoring.bootstrap_seed
        estimates = estimate(values, list(studies["patient_id"]), statistics, draws, seed)
        count = studies["study_id"].nunique()
        return {name: replace(value, studies=count) for name, value in estimates.items()}

    def reference(self, dataset: str, anchor: Anchor | None = None) -> Reference:
        """Return the test labels of an anchor, which by default is the primary one."""
        cohort, precedence = self.cohort(dataset), self.scoring.precedence

        def read() -> Reference:
            used, concepts = anchor or cohort.anchors()[0], cohort.concepts()
            studies = cohort.studies_of(used)
            states = cohort.states(studies, concepts, used.sources, used.blanks, precedence)
            return Reference(dataset, used, studies, concepts, states)

        return self.cached((dataset, anchor, precedence), read)

    def with_blanks(self, dataset: str, blanks: BlankPolicy) -> Reference:
        """Return the primary anchor's labels under this policy for blanks."""
        return self.reference(dataset, replace(self.reference(dataset).anchor, blanks=blanks))

    def relabelled_reference(self, dataset: str, anchor: Anchor) -> Reference:
        """Return our labelers' labels for the primary anchor's studies that have a report."""
        primary, references = self.parseable(self.reference(dataset)), self.references(dataset)
        has_report = [bool(report) for report in references.reports(primary.study_ids)]
        reference = replace(primary, anchor=anchor, studies=primary.studies[has_report])
        return replace(reference, states=self.report_states(reference, [references])[0])

    def is_readable(self, dataset: str) -> bool:
        """Return whether the labelers can read the test reports, and so what imitates them."""

        def read() -> bool:
            texts = target_texts(self.cohort(dataset).split("test"), "findings")
            return not mostly_unreadable([text or "" for text in texts])

        return self.cached((dataset, mostly_unreadable), read)

    def parseable(self, reference: Reference) -> Reference:
        """Restrict the reference to the concepts that the labelers cover in its reports."""
        if not self.is_readable(reference.dataset):
            return reference.subset(())
        is_ct = reference.dataset in self.read_as_ct
        return reference.subset({*CHEXPERT_CONCEPTS, *CTRATE_CONCEPTS * is_ct})

    def primary(self) -> Iterator[Scored]:
        """Yield each method's head predictions on each dataset's primary anchor."""
        for dataset, methods in self.methods.items():
            yield from (self.native(self.reference(dataset), method) for method in methods)

    def native(self, reference: Reference, method: str, runs: Sequence[StoredRun] = ()) -> Scored:
        """Return the head's predictions. `runs` defaults to those trained on the same dataset."""
        runs = runs or self.runs(reference.dataset, method)
        probabilities = [run.probabilities(reference.study_ids, reference.concepts) for run in runs]
        return self.binarize(reference, method, np.stack(probabilities), runs)

    def parser(self, reference: Reference, method: str, runs: Sequence[StoredRun] = ()) -> Scored:
        reference, runs = self.parseable(reference), runs or self.runs(reference.dataset, method)
        predicted = parser_indicator(self.report_states(reference, runs))
        return Scored(reference, method, "parser", predicted, None, runs)

    def report_states(
        self, reference: Reference, runs: Sequence[StoredRun], labeler: str | None = None
    ) -> np.ndarray:
        """Return the reports' [seed, study, concept] labels, from one labeler or all merged."""
        ids, precedence = reference.study_ids, self.scoring.precedence
        tables = (run.report_tuples(ids) for run in runs)
        chosen = (rows[rows["source"] == labeler] if labeler else rows for rows in tables)
        return np.stack(
            [state_matrix(rows, ids, reference.concepts, precedence) for rows in chosen]
        )

    def split_states(self, reference: Reference, split: str) -> tuple[list[str], np.ndarray]:
        """Return another split's studies and labels, under the reference's blank policy."""
        cohort, blanks = self.cohort(reference.dataset), reference.anchor.blanks
        studies = cohort.split(split).drop_duplicates("study_id")
        states = cohort.states(
            studies, reference.concepts, cohort.training_sources, blanks, self.scoring.precedence
        )
        return list(studies["study_id"]), states

    def trivial_baselines(self, reference: Reference) -> Iterator[Scored]:
        """Yield two baselines that ignore the image: p = 1, and p = the training prevalence."""
        _, train_states = self.split_states(reference, "train")
        for method, constant in (
            ("always_positive", 1.0),
            ("prevalence", prevalence(train_states)),
        ):
            probabilities = np.full((1, *reference.states.shape), constant)
            yield self.binarize(reference, method, probabilities, [])

    def best_constant(self, reference: Reference) -> Scored:
        """Assert for every study the set of findings that scores best on the training split."""
        _, train_states = self.split_states(reference, "train")
        findings = is_finding(reference.concepts)
        predicted = np.zeros((1, *reference.states.shape), bool)
        predicted[..., findings] = best_constant(train_states[:, findings])
        return Scored(reference, "best_constant", "native", predicted, None, [])

    def thresholds(self, runs: Sequence[StoredRun]) -> np.ndarray:
        """Return each run's threshold: `scoring.threshold`, unless it chose one on validation."""
        default = self.scoring.threshold
        return np.array([run.threshold(default) for run in runs] or [default])

    def binarize(
        self,
        reference: Reference,
        method: str,
        probabilities: np.ndarray,
        runs: Sequence[StoredRun],
    ) -> Scored:
        thresholds = self.thresholds(runs)[:, None, None]
        if runs:
            predicted = asserted_findings(probabilities, reference.concepts, thresholds)
        else:
            predicted = native_indicator(probabilities, thresholds)
        return Scored(reference, method, "native", predicted, probabilities, runs)

    def stored(self, run_dir: Path, subfolder: str = "") -> StoredRun:
        return self.cached((run_dir, subfolder), lambda: StoredRun(run_dir, subfolder))

    def cached(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Memoise `compute()`, since a sweep reads the same files many times."""
        if key not in self._cache:
            self._cache[key] = compute()
        return self._cache[key]
