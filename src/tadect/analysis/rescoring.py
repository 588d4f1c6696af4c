"""Table 6's alternative scoring rules for the same stored predictions."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from tadect.analysis.answers import Reference, Scored
from tadect.analysis.places import named_regions, reference_regions, regional_probabilities
from tadect.analysis.results import Results
from tadect.metrics.classification import outcomes, rates
from tadect.metrics.thresholds import CANDIDATES
from tadect.schema.mapping import STRONGEST_FIRST, asserted_findings, native_indicator
from tadect.schema.tuples import State


def scoring_variants(
    results: Results, dataset: str, method: str, thresholds: Sequence[float]
) -> Iterator[tuple[str, Scored]]:
    """Yield each rule on both scoring paths, and each threshold on the native path."""
    native, parser = _both_paths(results, results.reference(dataset), method)
    other = next(order for order in STRONGEST_FIRST if order != results.scoring.precedence)
    reordered = results.with_scoring(precedence=other)
    rules = {
        "default": (native, parser),
        "drop slots with missing region": (
            require_location(results, native),
            require_location(results, parser),
        ),
        "parser uncertain is 0": (native, certain_only(results, parser)),
        f"precedence {other}": _both_paths(reordered, reordered.reference(dataset), method),
        "blank as negative": _both_paths(results, results.with_blanks(dataset, "negative"), method),
    }
    yield from ((name, scored) for name, paths in rules.items() for scored in paths)
    yield from (
        (f"threshold {threshold:g}", at_threshold(native, threshold)) for threshold in thresholds
    )
    yield "class-wise thresholds", at_threshold(native, fitted_thresholds(results, native))


def at_threshold(native: Scored, threshold: float | np.ndarray) -> Scored:
    probabilities, concepts = np.asarray(native.probabilities), native.reference.concepts
    return replace(native, predicted=asserted_findings(probabilities, concepts, threshold))


def certain_only(results: Results, parser: Scored) -> Scored:
    states = results.report_states(parser.reference, parser.runs)
    return replace(parser, predicted=states == State.POSITIVE)


def require_location(results: Results, scored: Scored) -> Scored:
    """Count a positive only if its reference locates it, and require the prediction to match."""
    reference = scored.reference
    positive, regions = (reference.states == State.POSITIVE, reference_regions(results, reference))
    if scored.path == "native":
        slots = np.stack([regional_probabilities(reference, run) for run in scored.runs])
        asserted = native_indicator(slots, results.thresholds(scored.runs)[:, None, None, None])
    else:
        asserted = np.stack([named_regions(reference, run) for run in scored.runs])
    predicted = np.where(positive, (asserted & regions).any(axis=-1), scored.predicted)
    states = np.where(positive & ~regions.any(axis=-1), State.BLANK, reference.states)
    return replace(
        scored, reference=replace(reference, states=states), predicted=predicted, probabilities=None
    )


def fitted_thresholds(results: Results, native: Scored) -> np.ndarray:
    """Return the [seed, 1, concept] thresholds that maximise each concept's validation F1.

    A tie goes to the one nearest the default. A concept without both classes keeps the default.
    """
    default = results.scoring.threshold
    ids, states = results.split_states(native.reference, "validate")
    candidates = np.array([default, *sorted(CANDIDATES, key=lambda level: abs(level - default))])
    has_both = (states == State.POSITIVE).any(axis=0) & (states == State.NEGATIVE).any(axis=0)
    fitted = []
    for run in native.runs:
        probabilities = run.probabilities(ids, native.reference.concepts)
        predicted = native_indicator(probabilities, candidates[:, None, None])
        f1 = rates(outcomes(predicted, states).sum(axis=1))["f1"]
        fitted.append(np.where(has_both, candidates[np.nan_to_num(f1).argmax(axis=0)], default))
    return np.array(fitted)[:, None]


def _both_paths(results: Results, reference: Reference, method: str) -> tuple[Scored, Scored]:
    return results.native(reference, method), results.parser(reference, method)
