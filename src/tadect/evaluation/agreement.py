"""How far a run's reports say what its head decided."""

import numpy as np

from tadect.evaluation.answers import Scored
from tadect.evaluation.measures import Measured
from tadect.evaluation.metrics import is_finding, outcomes, rates
from tadect.evaluation.results import Results


def head_agreement(results: Results, reports: Scored, head: Scored) -> Measured:
    """Return the micro-F1 between the findings that each asserts, without No Finding.

    Both must be on the same reference. It is undefined where neither asserts anything.
    """
    findings = is_finding(reports.reference.concepts)
    flags = outcomes(reports.predicted, head.predicted.astype(np.int8))[:, :, findings]
    found = results.estimate(flags.sum(axis=2), reports.reference.studies, rates)
    return {"head_agreement": found["f1"]}
