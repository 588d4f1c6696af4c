"""The agreement between a run's reports and its classification head."""

import numpy as np

from tadect.analysis.answers import Scored
from tadect.analysis.measures import Estimates
from tadect.analysis.results import Results
from tadect.metrics.classification import is_finding, outcomes, rates


def head_agreement(results: Results, reports: Scored, head: Scored) -> Estimates:
    """Return the micro-F1 between the findings that each asserts, without No Finding.

    Both must be on the same reference. It is undefined where neither asserts anything.
    """
    findings = is_finding(reports.reference.concepts)
    flags = outcomes(reports.predicted, head.predicted.astype(np.int8))[:, :, findings]
    estimates = results.estimate(flags.sum(axis=2), reports.reference.studies, rates)
    return {"head_agreement": estimates["f1"]}
