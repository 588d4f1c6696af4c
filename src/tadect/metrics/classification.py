"""Label-anchored metrics (section 3.6). A ratio with no denominator is NaN, never 0."""

from collections.abc import Callable, Sequence

import numpy as np

from tadect.schema.concepts import NO_FINDING
from tadect.schema.mapping import evaluable
from tadect.schema.tuples import State


def ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    return numerator / np.where(denominator == 0, np.nan, denominator)


def prevalence(states: np.ndarray) -> np.ndarray:
    """[concept]: the positive share of the evaluable labels. As a prior, it is 0 without any."""
    return (states == State.POSITIVE).sum(axis=0) / evaluable(states).sum(axis=0).clip(min=1)


def is_finding(concepts: Sequence[str]) -> np.ndarray:
    """Return a [concept] mask without No Finding, on which an all-normal report scores well."""
    return np.array([concept != NO_FINDING for concept in concepts], bool)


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


def calibration_sums(probabilities: np.ndarray, states: np.ndarray, bins: int) -> np.ndarray:
    """[study, bins + 1]: each equal-width bin's sum of p less the label, then the slots counted."""
    counted = evaluable(states)
    homes = np.minimum((probabilities * bins).astype(int), bins - 1)
    gaps = np.zeros((len(states), bins))
    studies = np.arange(len(states))[:, None]
    np.add.at(gaps, (studies, homes), counted * (probabilities - (states == State.POSITIVE)))
    return np.column_stack([gaps, counted.sum(axis=1)])


def calibration_error(sums: np.ndarray) -> np.ndarray:
    """ECE, from [..., bins + 1] sums of `calibration_sums` over studies."""
    return ratio(np.abs(sums[..., :-1]).sum(axis=-1), sums[..., -1])


def auroc(probabilities: np.ndarray, states: np.ndarray) -> np.ndarray:
    """[concept]: the mean over seeds, from [seed, study, concept]. NaN without both classes."""
    # Here, since the import takes a second and most tables have no use for it.
    from sklearn.metrics import roc_auc_score

    found = np.full(states.shape[1], np.nan)
    for index, labels in enumerate(states.T):
        counted = evaluable(labels)
        if len(set(labels[counted])) == 2:
            by_seed = probabilities[:, counted, index]
            found[index] = np.mean([roc_auc_score(labels[counted], p) for p in by_seed])
    return found


def means_of(*names: str) -> Callable[[np.ndarray], dict[str, np.ndarray]]:
    """The bootstrap's statistics for [..., len(names) + 1] sums, of which the last is a count."""
    return lambda sums: {name: ratio(sums[..., k], sums[..., -1]) for k, name in enumerate(names)}
