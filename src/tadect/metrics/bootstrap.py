"""The paper's bootstrap of seeds and then patients, with an interval that allows for few seeds."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from statistics import NormalDist
from zlib import crc32

import numpy as np
import scipy  # It loads `special` on first use, which one seed never needs.

Statistics = Callable[[np.ndarray], Mapping[str, np.ndarray]]
"""Maps [..., K] sums over studies to named [...] statistics."""

Z = NormalDist().inv_cdf(0.975)
UNBOUNDED = (-np.inf, np.inf)
_SHARE = re.compile(
    r"(\w+_)?(f1|precision|recall)(_\w+)?|bleu\d|meteor|rouge_l|green|ratescore|miss|unsupported"
    r"|ece|disagreement|pga|iou|peak_patch|support|untargeted_change|side_\w+|copied|incoherent"
    r"|asserting|repeating|contradicting|invented_share|garbled_share"
)


@dataclass(frozen=True)
class Estimate:
    """A statistic's mean over seeds. All estimates share their draws, so differences are paired."""

    by_seed: np.ndarray
    replicates: np.ndarray
    studies: int
    patients: int
    unpaired: tuple[np.ndarray, ...] = ()
    """Both operands' `by_seed`, in a difference of methods with different numbers of seeds."""
    bounds: tuple[float, float] = UNBOUNDED
    """The values that the statistic can take."""

    def __sub__(self, other: "Estimate") -> "Estimate":
        """Return the difference. Across two datasets, it keeps the smaller one's counts."""
        sides = self.by_seed, other.by_seed
        min_seeds, paired = min(map(len, sides)), len(sides[0]) == len(sides[1])
        first, second = (side if len(side) == min_seeds else side.mean() for side in sides)
        return Estimate(
            first - second,
            self.replicates - other.replicates,
            min(self.studies, other.studies),
            min(self.patients, other.patients),
            () if paired else sides,
            (self.bounds[0] - other.bounds[1], self.bounds[1] - other.bounds[0]),
        )

    @property
    def point(self) -> float:
        """The mean over seeds. It is NaN if any seed is, so that no seed is silently dropped."""
        return float(self.by_seed.mean())

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% interval over patients and seeds.

        Resampling n seeds gives their mean a variance of (n - 1) / n SE^2, and takes it as known.
        So in each squared arm of the percentile interval, Student's (t SE)^2 replaces that part.
        """
        low, high = self.percentile_interval
        missing = sum(
            side.var(ddof=1) / n * (scipy.special.stdtrit(n - 1, 0.975) ** 2 - Z**2 * (n - 1) / n)
            for side in self.unpaired or (self.by_seed,)
            if (n := len(side)) > 1
        )
        if not missing > 0:
            return low, high
        arms = np.sqrt(np.square([self.point - low, high - self.point]) + missing)
        low, high = np.clip([self.point - arms[0], self.point + arms[1]], *self.bounds)
        return float(low), float(high)

    @cached_property
    def percentile_interval(self) -> tuple[float, float]:
        """The paper's 95% interval, which is too narrow where a few seeds differ."""
        if not len(replicates := self._valid_replicates):
            return np.nan, np.nan
        low, high = np.percentile(replicates, [2.5, 97.5])
        return float(low), float(high)

    @property
    def standard_error(self) -> float:
        return float(self._valid_replicates.std()) if len(self._valid_replicates) else np.nan

    @property
    def _valid_replicates(self) -> np.ndarray:
        return self.replicates[~np.isnan(self.replicates + self.point)]


def mean_of(estimates: Collection[Estimate]) -> Estimate:
    """Return the mean of several estimates on the same studies."""
    return replace(
        next(iter(estimates)),
        by_seed=np.mean([item.by_seed for item in estimates], axis=0),
        replicates=np.mean([item.replicates for item in estimates], axis=0),
    )


def columns(estimates: Mapping[str, Estimate], *names: str) -> dict[str, float]:
    """Return the named estimates, or all, as table cells: each with its `_low` and `_high`."""
    cells: dict[str, float] = {}
    for name in names or estimates:
        low, high = estimates[name].interval
        cells |= {name: estimates[name].point, f"{name}_low": low, f"{name}_high": high}
    return cells


def estimate(
    values: np.ndarray, patients: Sequence[str], statistics: Statistics, draws: int, seed: int
) -> dict[str, Estimate]:
    """Bootstrap statistics of [seed, study, K] values. `patients` has each study's patient."""
    patient_ids, patient_index = np.unique(np.asarray(patients, str), return_inverse=True)
    seeds = len(values)
    by_patient = np.zeros((len(patient_ids), seeds, values.shape[2]))
    np.add.at(by_patient, patient_index, values.swapaxes(0, 1))
    # Keyed by the patients, so that two datasets of one size are still drawn independently.
    weights = _patient_draws(len(patient_ids), draws, seed, crc32("\n".join(patient_ids).encode()))
    totals = np.tensordot(weights, by_patient, axes=1)
    drawn_seeds = np.random.default_rng([seed, 1]).integers(seeds, size=(draws, seeds))
    replicates = statistics(np.take_along_axis(totals, drawn_seeds[..., None], axis=1))
    counts = len(patient_index), len(patient_ids)
    return {
        name: Estimate(by_seed, replicates[name].mean(axis=1), *counts, (), _bounds(name, by_seed))
        for name, by_seed in statistics(by_patient.sum(axis=0)).items()
    }


def _bounds(name: str, by_seed: np.ndarray) -> tuple[float, float]:
    if name == "cider":
        return 0, np.inf
    # A user's own metric may have a share's name and be in percent.
    return (0, 1) if _SHARE.fullmatch(name) and not (by_seed > 1).any() else UNBOUNDED


@lru_cache(maxsize=4)
def _patient_draws(patients: int, draws: int, seed: int, key: int) -> np.ndarray:
    """Return how often each patient is resampled, as [draw, patient]."""
    rng = np.random.default_rng([seed, 0, key])
    counts = np.zeros((draws, patients))
    for row in counts:
        row[:] = np.bincount(rng.integers(patients or 1, size=patients), minlength=patients)
    return counts
