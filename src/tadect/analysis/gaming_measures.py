"""What each of Figure 5's policies does to a method's scores."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tadect.analysis.answers import Scored
from tadect.analysis.measures import Measured, grid_responses, quality, selectivity
from tadect.analysis.rescoring import certain_only
from tadect.analysis.results import Results
from tadect.schema.paths import gamed


class Gamed(NamedTuple):
    policy: str
    scored: Scored
    changes: Measured
    """Gamed less honest, on the same path."""


def gamed_scores(results: Results, native: Scored, shrinkage: float) -> Iterator[Gamed]:
    """Rewritten reports leave the head alone, so only shrinkage has a change of selectivity."""
    reference, method = native.reference, native.method

    def rewritten(policy: str) -> Scored:
        runs = results.runs(reference.dataset, method, gamed(policy))
        return results.parser(reference, method, runs)

    def compared(policy: str, after: Scored, before: Scored) -> Gamed:
        return Gamed(policy, after, _changes(quality(results, after), quality(results, before)))

    honest, hedged = results.parser(reference, method), rewritten("hedged")
    yield compared("truncated", rewritten("truncated"), honest)
    yield compared("hedged", hedged, honest)
    strictly = certain_only(results, hedged), certain_only(results, honest)
    yield compared("hedged, uncertain is 0", *strictly)

    lowered = shrinkage * np.asarray(native.probabilities)
    shrunk = compared(
        "shrunk", results.thresholded(reference, method, lowered, native.runs), native
    )
    # Eqs. 12 and 13 scale with the probabilities, so no image need be occluded again.
    responses = grid_responses(reference, native.runs)
    after, before = (selectivity(results, k * responses, reference.studies) for k in (shrinkage, 1))
    yield shrunk._replace(changes=shrunk.changes | _changes(after, before))


def _changes(after: Measured, before: Measured) -> Measured:
    return {name: after[name] - before[name] for name in after}
