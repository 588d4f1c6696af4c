"""Label-anchored metrics (section 3.6). A ratio with no denominator is NaN, never 0."""

import numpy as np

from tadect.schema.mapping import evaluable
from tadect.schema.tuples import State


def ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    return numerator / np.where(denominator == 0, np.nan, denominator)


def prevalence(states: np.ndarray) -> np.ndarray:
    """[concept]: the positive share of the evaluable labels. As a prior, it is 0 without any."""
    return (states == State.POSITIVE).sum(axis=0) / evaluable(states).sum(axis=0).clip(min=1)


def outcomes(predicted: np.ndarray, states: np.ndarray) -> np.ndarray:
    """Eqs. 10 and 11, slot by slot: [..., 3] flags for TP, FP and FN."""
    positive, negative = states == State.POSITIVE, states == State.NEGATIVE
    return np.stack([predicted & positive, predicted & negative, ~predicted & positive], axis=-1)


def rates(counts: np.ndarray) -> dict[str, np.ndarray]:
    """From [..., 3] sums of `outcomes`."""
    tp, fp, fn = np.moveaxis(counts, -1, 0)
    return {
        "f1": ratio(2 * tp, 2 * tp + fp + fn),
        "precision": ratio(tp, tp + fp),
        "recall": ratio(tp, tp + fn),
        "miss": ratio(fn, tp + fn),
        "unsupported": ratio(fp, tp + fp),
    }


def calibration_error(probabilities: np.ndarray, states: np.ndarray, bins: int) -> float:
    """ECE: equal-width bins of p against the positive rate, over the evaluable slots."""
    counted = evaluable(states)
    confidence, positive = probabilities[counted], states[counted] == State.POSITIVE
    homes = np.minimum((confidence * bins).astype(int), bins - 1)
    gaps = np.bincount(homes, weights=confidence - positive, minlength=bins)
    return float(ratio(np.abs(gaps).sum(), counted.sum()))
