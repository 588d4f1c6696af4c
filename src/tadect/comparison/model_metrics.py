"""Every system's scores on the metrics that need a model."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tadect.analysis.report_scoring import Scorer, load_scorer, metrics_of
from tadect.config.labelers import RADEVAL, RADEVAL_METRICS, ScorerSettings
from tadect.config.section import unknown
from tadect.metrics.bootstrap import Statistics
from tadect.metrics.scorers import StudyScores, Unavailable
from tadect.metrics.scorers.summing import summable_chexbert, summable_mean
from tadect.schema.errors import InputError

log = logging.getLogger(__name__)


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
