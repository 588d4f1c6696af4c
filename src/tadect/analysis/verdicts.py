"""Decides whether a difference has the claimed sign, or can't be told from chance."""

from typing import NamedTuple

import numpy as np
from scipy import stats

from tadect.metrics.bootstrap import Estimate

MIN_SEEDS, MIN_PATIENTS = 2, 30
UNDECIDED = "undecided"


class Verdict(NamedTuple):
    name: str
    why: str = ""


def verdict(difference: Estimate, claimed_sign: int) -> Verdict:
    """Decide only if the bootstrap interval and a t interval over the seeds both exclude 0.

    The bootstrap alone would not do: drawing from a few seeds understates how much seeds vary.
    """
    by_seed, (low, high) = difference.by_seed, difference.interval
    if np.isnan(low):
        return Verdict(UNDECIDED, "a seed has no value")
    if len(by_seed) < MIN_SEEDS:
        return Verdict(UNDECIDED, "one seed")
    if difference.patients < MIN_PATIENTS:
        return Verdict(UNDECIDED, f"under {MIN_PATIENTS} patients")
    if low <= 0 <= high:
        return Verdict(UNDECIDED, "the interval holds 0")
    # For unpaired seeds, the smaller sample's degrees of freedom are the conservative choice.
    standard_error = np.linalg.norm([stats.sem(side) for side in difference.unpaired or (by_seed,)])
    if abs(difference.point) <= stats.t.ppf(0.975, len(by_seed) - 1) * standard_error:
        return Verdict(UNDECIDED, "too few seeds for their spread")
    return Verdict("holds" if claimed_sign * difference.point > 0 else "reversed")
