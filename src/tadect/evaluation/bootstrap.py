"""The two-stage bootstrap: draw seeds, then patients, with replacement."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache

import numpy as np

Statistics = Callable[[np.ndarray], Mapping[str, np.ndarray]]
"""[..., K] sums over studies → named [...] values."""


@lru_cache(maxsize=4)
def _patient_draws(patients: int, draws: int, seed: int) -> np.ndarray:
    """[draw, patient] times drawn. Every method on an anchor gets the same, so they are paired."""
    rng = np.random.default_rng([seed, 0])
    return rng.multinomial(patients, np.full(patients, 1 / patients), draws).astype(float)


def intervals(
    values: np.ndarray, patients: Sequence[str], statistics: Statistics, draws: int, seed: int
) -> dict[str, float]:
    """Each statistic's mean over seeds, with its 95% percentile interval as `_low` and `_high`.

    `values` is [seed, study, K], and `patients` names each study's patient.
    """
    names, owners = np.unique(np.asarray(patients), return_inverse=True)
    seeds = len(values)
    by_patient = np.zeros((len(names), seeds, values.shape[2]))
    np.add.at(by_patient, owners, values.swapaxes(0, 1))
    totals = np.tensordot(_patient_draws(len(names), draws, seed), by_patient, axes=1)
    drawn_seeds = np.random.default_rng([seed, 1]).integers(seeds, size=(draws, seeds))
    replicates = statistics(np.take_along_axis(totals, drawn_seeds[..., None], axis=1))

    summary: dict[str, float] = {}
    for name, by_seed in statistics(by_patient.sum(axis=0)).items():
        point, means = by_seed.mean(), replicates[name].mean(axis=1)
        defined = means[~np.isnan(means)]
        known = len(defined) and not np.isnan(point)
        low, high = np.percentile(defined, [2.5, 97.5]) if known else (np.nan, np.nan)
        summary |= {name: float(point), f"{name}_low": float(low), f"{name}_high": float(high)}
    return summary
