"""A stateless sampler: a step's examples depend only on the seed and the step."""

from functools import lru_cache

import numpy as np


@lru_cache(maxsize=2)
def _epoch_order(size: int, seed: int, epoch: int) -> np.ndarray:
    return np.random.default_rng([seed, 0, epoch]).permutation(size)


def batch_indices(step: int, batch_size: int, size: int, seed: int) -> np.ndarray:
    """Return the examples of a step, counted from 0. A batch can span two epochs."""
    positions = (divmod(i, size) for i in range(step * batch_size, (step + 1) * batch_size))
    return np.array([_epoch_order(size, seed, epoch)[offset] for epoch, offset in positions])
