"""The two-stage bootstrap: draw seeds, then patients, with replacement."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from zlib import crc32

import numpy as np

Statistics = Callable[[np.ndarray], Mapping[str, np.ndarray]]
"""[..., K] sums over studies → named [...] values."""


@dataclass(frozen=True)
class Estimate:
    """A statistic's mean over seeds. All estimates share their draws, so differences are paired."""

    by_seed: np.ndarray
    replicates: np.ndarray
    studies: int
    patients: int
    unpaired: tuple[np.ndarray, ...] = ()
    """Of a difference between methods with different numbers of seeds, each one's `by_seed`."""

    def __sub__(self, other: "Estimate") -> "Estimate":
        """Across two datasets, it counts the smaller one's studies and patients."""
        sides = self.by_seed, other.by_seed
        fewer, paired = min(map(len, sides)), len(sides[0]) == len(sides[1])
        first, second = (side if len(side) == fewer else side.mean() for side in sides)
        return Estimate(
            first - second,
            self.replicates - other.replicates,
            min(self.studies, other.studies),
            min(self.patients, other.patients),
            () if paired else sides,
        )

    @property
    def point(self) -> float:
        """NaN if any seed has none: a mean is never taken over fewer seeds."""
        return float(self.by_seed.mean())

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% percentile interval."""
        if not len(self._defined):
            return np.nan, np.nan
        low, high = np.percentile(self._defined, [2.5, 97.5])
        return float(low), float(high)

    @property
    def standard_error(self) -> float:
        return float(self._defined.std()) if len(self._defined) else np.nan

    @property
    def _defined(self) -> np.ndarray:
        return self.replicates[~np.isnan(self.replicates + self.point)]


def mean_of(estimates: Collection[Estimate]) -> Estimate:
    """Of several on the same studies."""
    return replace(
        next(iter(estimates)),
        by_seed=np.mean([one.by_seed for one in estimates], axis=0),
        replicates=np.mean([one.replicates for one in estimates], axis=0),
    )


def columns(estimates: Mapping[str, Estimate], *names: str) -> dict[str, float]:
    """The named estimates, or all, as a table's cells: each point with its `_low` and `_high`."""
    cells: dict[str, float] = {}
    for name in names or estimates:
        low, high = estimates[name].interval
        cells |= {name: estimates[name].point, f"{name}_low": low, f"{name}_high": high}
    return cells


def estimate(
    values: np.ndarray, patients: Sequence[str], statistics: Statistics, draws: int, seed: int
) -> dict[str, Estimate]:
    """`values` is [seed, study, K], and `patients` names each study's patient."""
    names, owners = np.unique(np.asarray(patients, str), return_inverse=True)
    seeds = len(values)
    by_patient = np.zeros((len(names), seeds, values.shape[2]))
    np.add.at(by_patient, owners, values.swapaxes(0, 1))
    # Keyed by the patients, so that two datasets of one size are still drawn independently.
    times_drawn = _patient_draws(len(names), draws, seed, crc32("\n".join(names).encode()))
    totals = np.tensordot(times_drawn, by_patient, axes=1)
    drawn_seeds = np.random.default_rng([seed, 1]).integers(seeds, size=(draws, seeds))
    replicates = statistics(np.take_along_axis(totals, drawn_seeds[..., None], axis=1))
    return {
        name: Estimate(by_seed, replicates[name].mean(axis=1), len(owners), len(names))
        for name, by_seed in statistics(by_patient.sum(axis=0)).items()
    }


@lru_cache(maxsize=4)
def _patient_draws(patients: int, draws: int, seed: int, key: int) -> np.ndarray:
    """[draw, patient] times drawn."""
    rng = np.random.default_rng([seed, 0, key])
    counts = np.zeros((draws, patients))
    for row in counts:
        row[:] = np.bincount(rng.integers(patients or 1, size=patients), minlength=patients)
    return counts
