"""Which examples a step sees. It depends on the seed and the step, and on no state."""

from functools import lru_cache

import numpy as np


@lru_cache(maxsize=2)
def _epoch_order(examples: int, seed: int, epoch: int) -> np.ndarray:
    return np.random.default_rng([seed, 0, epoch]).permutation(examples)


def examples_of_step(step: int, batch: int, examples: int, seed: int) -> np.ndarray:
    """Steps count from 0. A batch runs on across the end of an epoch, so none is short."""
    positions = (divmod(position, examples) for position in range(step * batch, (step + 1) * batch))
    return np.array([_epoch_order(examples, seed, epoch)[place] for epoch, place in positions])
