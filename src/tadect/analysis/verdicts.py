"""Decides whether a difference has the claimed sign, or can't be told from chance."""

from typing import NamedTuple

import numpy as np
from scipy import stats

from tadect.metrics.bootstrap import Estimate

MIN_SEEDS, MIN_PATIENTS = 2, 30
ALPHA = 0.05
UNDECIDED, UNTESTABLE = "undecided", "untestable"


class Verdict(NamedTuple):
    name: str
    why: str = ""


def verdict(difference: Estimate, claimed_sign: int) -> Verdict:
    """Decide only if the printed interval, which covers patients and seeds, excludes 0."""
    if why := _why_no_test(difference):
        return Verdict(UNDECIDED, why)
    for (low, high), why in (
        (difference.percentile_interval, "the interval holds 0"),
        (difference.interval, "too few seeds for their spread"),
    ):
        if low <= 0 <= high:
            return Verdict(UNDECIDED, why)
    return Verdict("holds" if claimed_sign * difference.point > 0 else "reversed")


def p_value(difference: Estimate) -> float:
    """Return the larger two-sided p-value of a test over patients and one over seeds, or NaN.

    The bootstrap's comes from its standard error, since counting 2,000 draws can't give a p-value
    as small as a correction for a hundred claims asks for.
    """
    if _why_no_test(difference):
        return np.nan
    over_patients = 2 * stats.norm.sf(_score(difference.point, difference.standard_error))
    return float(max(over_patients, _p_over_seeds(difference)))


def _why_no_test(difference: Estimate) -> str | None:
    if np.isnan(difference.interval[0]):
        return "a seed has no value"
    if len(difference.by_seed) < MIN_SEEDS:
        return "one seed"
    if difference.patients < MIN_PATIENTS:
        return f"under {MIN_PATIENTS} patients"
    return None


def _p_over_seeds(difference: Estimate) -> float:
    sides = difference.unpaired or (difference.by_seed,)
    standard_error = float(np.linalg.norm([stats.sem(side) for side in sides]))
    # For unpaired seeds, the smaller sample's degrees of freedom are the conservative choice.
    degrees = len(difference.by_seed) - 1
    return float(2 * stats.t.sf(_score(difference.point, standard_error), degrees))


def _score(point: float, standard_error: float) -> float:
    if standard_error:
        return abs(point) / standard_error
    return np.inf if point else 0
