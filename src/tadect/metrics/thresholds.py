"""Choices that maximise micro-F1 on a split that is not the test split."""

import numpy as np

from tadect.metrics.classification import outcomes, prevalence, rates
from tadect.schema.mapping import PAPER_THRESHOLD, native_indicator

CANDIDATES = np.arange(1, 100) / 100
SMOOTHING_WINDOW = 9
"""This many neighbouring candidates are averaged, since a small split makes the curve jagged."""


def micro_f1(predicted: np.ndarray, states: np.ndarray) -> float:
    """Return the F1 of [study, concept] assertions, which is 0 where it is undefined."""
    return float(np.nan_to_num(rates(outcomes(predicted, states).sum(axis=(0, 1)))["f1"]))


def best_threshold(probabilities: np.ndarray, states: np.ndarray) -> float:
    """Return the threshold for all concepts with the best F1. A tie goes to the nearest to 0.5."""
    scores = [
        micro_f1(native_indicator(probabilities, threshold), states) for threshold in CANDIDATES
    ]
    padded = np.pad(scores, SMOOTHING_WINDOW // 2, mode="edge")
    smoothed = np.convolve(padded, np.ones(SMOOTHING_WINDOW), mode="valid")
    best = CANDIDATES[np.isclose(smoothed, smoothed.max(), rtol=0, atol=1e-9)]
    return float(best[np.abs(best - PAPER_THRESHOLD).argmin()])


def best_constant(states: np.ndarray) -> np.ndarray:
    """Return the [concept] set that has the best F1 when it is asserted for every study.

    A concept raises F1 exactly if its prevalence is over half of that F1. So the best set is the
    commonest few, and only their number has to be searched.
    """
    ranks = np.argsort(np.argsort(-prevalence(states), kind="stable"))
    sets = [ranks < size for size in range(len(ranks) + 1)]
    return max(sets, key=lambda asserted: micro_f1(asserted[None], states))
