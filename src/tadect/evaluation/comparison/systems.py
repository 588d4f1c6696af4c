"""Scores and tests the systems that `tadect score` is given."""

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from tadect.config.entries import CONSTANT
from tadect.config.labelers import RADEVAL, RADEVAL_METRICS, ScorerSettings
from tadect.config.section import unknown
from tadect.evaluation.report_faults import FAULT_SHARES, fault_flags
from tadect.evaluation.report_scoring import Scorer, load_scorer, metrics_of
from tadect.evaluation.typesetting import COMPANIONS, direction_of
from tadect.files.pairs import Pairs
from tadect.labelers.interface import Labeler
from tadect.labelers.statements import mostly_unreadable
from tadect.metrics.bootstrap import Estimate, Statistics, estimate
from tadect.metrics.classification import means_of
from tadect.metrics.scorers import CHEXBERT_METRICS, StudyScores, Unavailable
from tadect.metrics.scorers.interface import summable_chexbert, summable_mean
from tadect.metrics.significance import holm, permutation_p_values
from tadect.metrics.text.clinical import CLINICAL_METRICS, CLINICAL_WIDTH, clinical, states_of
from tadect.metrics.text.constant import constant_report, tokenised_like
from tadect.metrics.text.garbled import vocabulary_of
from tadect.metrics.text.invented import INPUTS
from tadect.metrics.text.protocol import PRETOKENIZED, R2GEN, WHOLE, protocol_named
from tadect.metrics.text.scores import TEXT_METRICS, summable, systems_statistics
from tadect.schema.concepts import CHEXPERT_CONCEPTS
from tadect.schema.errors import InputError
from tadect.schema.tuples import State

log = logging.getLogger(__name__)


# Every system's scores on the metrics that need a model.


@dataclass(frozen=True)
class Measure:
    """Metrics that come from the same sums over studies."""

    names: Sequence[str]
    values: np.ndarray
    """[system, study, K]."""
    statistics: Statistics
    identity: str = ""


def scorer_name(metric: str, settings: ScorerSettings) -> str:
    """Return the user's own install of RadGraph or CheXbert if the config has one, or RadEval's."""
    if metric not in RADEVAL_METRICS:
        raise InputError(unknown("metric", metric, RADEVAL_METRICS))
    own = metric.removeprefix("f1")
    return own if own in settings.names() else RADEVAL + metric


def load_scorers(metrics: Sequence[str], settings: ScorerSettings) -> dict[str, Scorer]:
    names = {metric: scorer_name(metric, settings) for metric in metrics}
    scorers = {}
    for metric, name in names.items():
        if isinstance(scorer := load_scorer(name, settings), Unavailable):
            raise _error(metric, scorer)
        scorers[metric] = scorer
    return scorers


def model_measure(
    metric: str,
    scorer: Scorer,
    systems: Sequence[Sequence[str]],
    references: Sequence[str],
) -> Measure:
    columns, values, is_scored = metrics_of(metric), [], np.ones(len(references), bool)
    for number, reports in enumerate(systems, start=1):
        log.info("%s: scoring system %d of %d.", metric, number, len(systems))
        output = scorer(reports, references)
        if isinstance(output, Unavailable):
            raise _error(metric, output)
        if isinstance(output, StudyScores):
            is_scored &= ~np.isnan(output.values)
            sums, statistics = summable_mean(columns[0], output.values)
        else:
            sums, statistics = summable_chexbert(output.generated, output.reference)
        values.append(sums)
        identity = output.identity
    if count := (~is_scored).sum():
        # Means over different studies could not be compared, and the note is saved with the table.
        identity += f", without the {count} studies on which it gave some system no score"
    return Measure(columns, np.stack(values) * is_scored[:, None], statistics, identity)


def _error(metric: str, unavailable: Unavailable) -> InputError:
    return InputError(f"{metric} is not available: {unavailable.reason}. {unavailable.cure}")


# Tests each system against the baseline on each metric, and corrects for their number.

PERMUTATIONS_PER_TEST = 200
"""However many the tests are, this many for each lets a corrected p-value fall to 0.005."""
SEED = 0
# BLAS's threads gain little on these products, and then spin on the cores that Java needs.
_one_blas_thread = threadpool_limits.wrap(1, "blas")


@_one_blas_thread
def paired_tests(
    measures: Sequence[Measure],
    names: list[str],
    baseline: str,
    patients: Sequence[str],
    min_permutations: int,
) -> tuple[pd.DataFrame, int]:
    """Return `p` and `corrected_p` by system and metric, and the number of permutations."""
    others = [name for name in names if name != baseline]
    count = len(others) * sum(len(measure.names) for measure in measures)
    permutations = max(min_permutations, PERMUTATIONS_PER_TEST * count)
    p_values: dict[str, np.ndarray] = {}
    for measure in measures:
        theirs = measure.values[names.index(baseline)]
        ours = measure.values[[names.index(name) for name in others]]
        found = permutation_p_values(ours, theirs, patients, measure.statistics, permutations, SEED)
        p_values |= {metric: found[metric] for metric in measure.names}
    tests = pd.DataFrame(p_values, index=others).stack().to_frame("p")
    return tests.assign(corrected_p=holm(tests["p"].tolist())), permutations


# Scores every system and the constant report, and tests each against the baseline.

BUILT_IN = (*TEXT_METRICS, *CLINICAL_METRICS, *FAULT_SHARES)
IN_TABLE = (*TEXT_METRICS, "clinical_f1", "findings_f1")
"""The built-in metrics that a saved table shows, and that are tested."""
ONLY_FOR_R2GEN = ("bleu2", "bleu3")
"""Published tables have these. Elsewhere they would only make Holm's correction stricter."""
_OTHER_NAMES = (
    *("system", "study_id", "patient_id", "findings", "rules", "protocol"),
    *clinical(np.zeros(CLINICAL_WIDTH)),
)


@dataclass(frozen=True)
class Request:
    labeler: Labeler
    meteor: bool = True
    keep_java: bool = False
    pretokenized: bool = False
    protocol: str = WHOLE.name
    draws: int = 2000
    baseline: str | None = None
    metrics: Sequence[str] = ()
    scorers: ScorerSettings = field(default_factory=ScorerSettings)
    train_reports: Sequence[str] | None = None
    study_scores: Mapping[str, np.ndarray] = field(default_factory=dict)
    """Outside metrics as [system, study], with the constant report last and NaN for no score."""
    smaller_is_better: Collection[str] = ()
    inputs: Mapping[str, Collection[str]] = field(default_factory=dict)
    """What each system was given besides the frontal image."""


@dataclass(frozen=True)
class System:
    reports: Sequence[str]
    scores: dict[str, Estimate]
    rules: dict[str, Any]


@dataclass(frozen=True)
class Comparison:
    pairs: Pairs
    request: Request
    systems: dict[str, System]
    """The user's systems in their order, and then the constant report."""
    baseline: str
    measures: list[Measure]
    tests: pd.DataFrame
    """The columns `p` and `corrected_p`, for each metric and each system but the baseline."""
    permutations: int
    positives: dict[str, int]
    """How many references assert each finding."""

    @property
    def metrics(self) -> list[str]:
        """The metrics that a saved table shows."""
        return [name for measure in self.measures for name in measure.names]

    def direction(self, metric: str) -> int:
        return -1 if metric in self.request.smaller_is_better else direction_of(metric.lower()) or 1

    def difference(self, name: str, other: str, metric: str) -> Estimate:
        return self.systems[name].scores[metric] - self.systems[other].scores[metric]


def compare(pairs: Pairs, names: Sequence[str], request: Request) -> Comparison:
    check_names(names)
    names = [*names, CONSTANT]
    baseline = names[0] if request.baseline is None else request.baseline
    _check(request, names, baseline)
    pool = pairs.references if request.train_reports is None else request.train_reports
    if not (pool := [report for report in pool if report.strip()]):
        raise InputError("The training reports are all empty. Give some, or leave them out.")
    protocol = protocol_named(request.protocol, pool)
    # R2Gen's protocol reads tokenised reports without being told.
    if request.pretokenized and protocol is WHOLE:
        protocol, pool = PRETOKENIZED, tokenised_like(pairs.references, pool)
    constant = constant_report(pool, protocol)
    reports = [*pairs.systems, [constant] * len(pairs.references)]

    # The models load first and score last, so that no failure comes after hours of their work.
    scorers = load_scorers(request.metrics, request.scorers)
    statistics = systems_statistics(
        reports,
        pairs.references,
        request.labeler,
        request.meteor,
        protocol,
        request.keep_java,
        pairs.other_references,
    )
    values, text_statistics = summable([rows for rows, _ in statistics])
    left_out = [*ONLY_FOR_R2GEN * (protocol.name not in R2GEN)]
    left_out += ["meteor"] * bool(statistics[0][1]["no_meteor"])
    shown = [name for name in IN_TABLE if name not in left_out]
    measures = [Measure(shown, values, text_statistics)]
    for metric, scorer in scorers.items():
        measures.append(model_measure(metric, scorer, reports, pairs.references))
    for name, scores in request.study_scores.items():
        measures.append(Measure([name], *summable_mean(name, scores)))

    # These are not tested, so they leave Holm's correction of the other metrics as it is.
    estimated = [*measures, _fault_measure(reports, names, pairs.references, request)]
    systems = {
        name: System(reports[index], _estimates(estimated, index, pairs, request.draws), rules)
        for index, (name, (_, rules)) in enumerate(zip(names, statistics, strict=True))
    }
    tests, permutations = paired_tests(measures, names, baseline, pairs.patients, request.draws)
    counts = (states_of(statistics[0][0], "reference") == State.POSITIVE).sum(axis=0)
    positives = dict(zip(CHEXPERT_CONCEPTS, counts.tolist(), strict=True))
    return Comparison(pairs, request, systems, baseline, measures, tests, permutations, positives)


def computed_metrics(requested: Sequence[str]) -> list[str]:
    """Return the metrics that are never read from a file. CheXbert F1 is no mean over studies."""
    return [*BUILT_IN, *CHEXBERT_METRICS, *(m for name in requested for m in metrics_of(name))]


def check_names(names: Sequence[str]) -> None:
    for index, name in enumerate(names):
        if not name.strip() or name in (CONSTANT, *names[:index]):
            raise InputError(
                f"A system is named '{name}'. Give each a name of its own, other than '{CONSTANT}'."
            )


def check_tests(names: Sequence[str], baseline: str, draws: int) -> None:
    if draws < 1:
        raise InputError(f"The bootstrap is given {draws} draws. Give it 1 or more.")
    if baseline not in names:
        raise InputError(unknown("baseline", baseline, names))


def _check(request: Request, names: Sequence[str], baseline: str) -> None:
    check_tests(names, baseline, request.draws)
    if request.protocol not in (protocols := (WHOLE.name, *R2GEN)):
        raise InputError(unknown("protocol", request.protocol, protocols))
    if request.protocol in R2GEN and request.train_reports is None:
        raise InputError(
            f"The protocol {request.protocol} takes its vocabulary from the training reports. Add "
            "--train-reports FILE, such as R2Gen's annotation.json, or `train_reports` in Python."
        )
    for name, inputs in request.inputs.items():
        if name not in names:
            raise InputError(unknown("system", name, names))
        if others := sorted({*inputs} - {"frontal", *INPUTS}):
            raise InputError(unknown("input", others[0], ("frontal", *INPUTS)))
    for name in request.smaller_is_better:
        if name not in request.study_scores:
            known = ", ".join(request.study_scores) or "there are none"
            raise InputError(f"'{name}' is not among your scores for each study ({known}).")
    for name in request.study_scores:
        if name in (*_OTHER_NAMES, *computed_metrics(request.metrics)) or name.endswith(COMPANIONS):
            raise InputError(f"The table needs the name '{name}'. Rename that metric of yours.")


def _fault_measure(
    systems: Sequence[Sequence[str]],
    names: Sequence[str],
    references: Sequence[str],
    request: Request,
) -> Measure:
    vocabulary = vocabulary_of([*references, *(request.train_reports or ())])
    flags = [
        fault_flags(reports, dict.fromkeys(request.inputs.get(name, ()), True), vocabulary)
        for name, reports in zip(names, systems, strict=True)
    ]
    # The checks read only English, so for other references no study counts.
    counted = np.full((len(systems), len(references), 1), not mostly_unreadable(references))
    values = np.concatenate([flags, counted], axis=-1) * counted
    return Measure(FAULT_SHARES, values.astype(float), means_of(*FAULT_SHARES))


@_one_blas_thread
def _estimates(
    measures: Sequence[Measure], system: int, pairs: Pairs, draws: int
) -> dict[str, Estimate]:
    scores: dict[str, Estimate] = {}
    for measure in measures:
        values = measure.values[[system]]
        scores |= estimate(values, pairs.patients, measure.statistics, draws, SEED)
    return scores
