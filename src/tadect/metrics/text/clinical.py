"""Clinical precision, recall and F1: a labeler's reading of reports against their references'."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from tadect.labelers.interface import Labeler, label_matrix
from tadect.metrics.classification import is_finding, rates
from tadect.schema.concepts import CHEXPERT_CONCEPTS
from tadect.schema.mapping import parser_indicator
from tadect.schema.tuples import State

RATES = ("precision", "recall", "f1")
POLICIES = {"": lambda states: states == State.POSITIVE, "_uncertain_as_1": parser_indicator}
"""By the ending of a metric's name. Without one, uncertain is 0, as in R2Gen and NADM."""
CLINICAL_METRICS = [
    name + ending
    for ending in POLICIES
    for name in (
        *(f"clinical_{rate}" for rate in RATES),
        "findings_f1",
        *(f"macro_{rate}" for rate in RATES),
    )
]
CLINICAL_WIDTH = len(POLICIES) * len(CHEXPERT_CONCEPTS) * 3


def clinical_statistics(
    generated: Sequence[str], references: Sequence[str], labeler: Labeler
) -> dict[str, np.ndarray]:
    """Each side's state of each concept."""
    numbers, distinct = pd.factorize(np.array([*generated, *references], object))
    sides = np.split(label_matrix(labeler, list(distinct), CHEXPERT_CONCEPTS)[numbers], 2)
    return {
        f"{side}_{concept}": column
        for side, states in zip(("generated", "reference"), sides, strict=True)
        for concept, column in zip(CHEXPERT_CONCEPTS, states.T, strict=True)
    }


def states_of(statistics: pd.DataFrame, side: str) -> np.ndarray:
    return statistics[[f"{side}_{concept}" for concept in CHEXPERT_CONCEPTS]].to_numpy()


def clinical_counts(statistics: pd.DataFrame) -> np.ndarray:
    """[study, policy x concept x 3]: flags for TP, FP and FN."""
    by_policy = []
    for asserted in POLICIES.values():
        said, true = (asserted(states_of(statistics, side)) for side in ("generated", "reference"))
        by_policy.append(np.stack([said & true, said & ~true, ~said & true], axis=-1))
    return np.stack(by_policy, axis=1).reshape(len(statistics), CLINICAL_WIDTH)


def clinical(sums: np.ndarray) -> dict[str, np.ndarray]:
    """Return the micro and macro rates, and `findings_f1`, the micro-F1 without No Finding.

    A macro mean counts an undefined rate as 0, as scikit-learn does.
    """
    counts, found = sums.reshape(*sums.shape[:-1], len(POLICIES), -1, 3), {}
    for place, ending in enumerate(POLICIES):
        own = counts[..., place, :, :]
        micro, by_concept = rates(own.sum(axis=-2)), rates(own)
        findings = own[..., is_finding(CHEXPERT_CONCEPTS), :]
        found[f"findings_f1{ending}"] = rates(findings.sum(axis=-2))["f1"]
        for rate in RATES:
            found[f"clinical_{rate}{ending}"] = micro[rate]
            found[f"macro_{rate}{ending}"] = np.nan_to_num(by_concept[rate]).mean(axis=-1)
            for index, concept in enumerate(CHEXPERT_CONCEPTS):
                found[f"{concept}_{rate}{ending}"] = by_concept[rate][..., index]
    return found
