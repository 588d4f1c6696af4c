"""Whether a difference has the sign that the paper claims, or can't be told from chance."""

from typing import NamedTuple

import numpy as np
from scipy import stats

from tadect.metrics.bootstrap import Estimate

FEWEST_SEEDS, FEWEST_PATIENTS = 2, 30
UNDECIDED = "undecided"


class Verdict(NamedTuple):
    name: str
    why: str = ""


def verdict(difference: Estimate, claimed_sign: int) -> Verdict:
    """Decided only if the bootstrap's interval and a t interval over the seeds both exclude 0.

    The bootstrap alone would not do: drawing from a few seeds understates how much seeds vary.
    """
    by_seed, (low, high) = difference.by_seed, difference.interval
    if np.isnan(low):
        return Verdict(UNDECIDED, "a seed has no value")
    if len(by_seed) < FEWEST_SEEDS:
        return Verdict(UNDECIDED, "one seed")
    if difference.patients < FEWEST_PATIENTS:
        return Verdict(UNDECIDED, f"under {FEWEST_PATIENTS} patients")
    if low <= 0 <= high:
        return Verdict(UNDECIDED, "the interval holds 0")
    # Unpaired, the smaller side's degrees of freedom are the cautious choice.
    error = np.linalg.norm([stats.sem(side) for side in difference.unpaired or (by_seed,)])
    if abs(difference.point) <= stats.t.ppf(0.975, len(by_seed) - 1) * error:
        return Verdict(UNDECIDED, "too few seeds for their spread")
    return Verdict("holds" if claimed_sign * difference.point > 0 else "reversed")
