"""Clinical precision, recall and F1, from a labeler's labels for reports and their references."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
import pandas as pd

from tadect.labelers.interface import Labeler, label_matrix
from tadect.labelers.language import is_english
from tadect.labelers.statements import mostly_unreadable
from tadect.metrics.classification import is_finding, rates
from tadect.schema.concepts import CHEXPERT_CONCEPTS
from tadect.schema.mapping import parser_indicator
from tadect.schema.tuples import State

RATES = ("precision", "recall", "f1")
POLICIES = {"": lambda states: states == State.POSITIVE, "_uncertain_as_1": parser_indicator}
"""The label policy of each metric suffix. With no suffix, uncertain is 0, as in R2Gen and NADM."""
CLINICAL_METRICS = [
    name + suffix
    for suffix in POLICIES
    for name in (
        *(f"clinical_{rate}" for rate in RATES),
        "findings_f1",
        *(f"macro_{rate}" for rate in RATES),
    )
]
CLINICAL_WIDTH = len(POLICIES) * len(CHEXPERT_CONCEPTS) * 3


def clinical_statistics(
    systems: Sequence[Sequence[str]], references: Sequence[str], labeler: Labeler
) -> dict[str, np.ndarray]:
    """Return a column of labels for each concept, for the generated and the reference reports.

    Where a reference can't be read, both are blank, since nothing says what is right.
    """
    texts = [*chain(*systems), *[*references] * len(systems)]
    codes, uniques = pd.factorize(np.array(texts, object))
    sides = label_matrix(labeler, list(uniques), CHEXPERT_CONCEPTS)[codes.reshape(2, -1)]
    unread = mostly_unreadable(references) | ~np.array([*map(is_english, references)], bool)
    sides[:, np.tile(unread, len(systems))] = State.BLANK
    return {
        f"{side}_{concept}": column
        for side, states in zip(("generated", "reference"), sides, strict=True)
        for concept, column in zip(CHEXPERT_CONCEPTS, states.T, strict=True)
    }


def states_of(statistics: pd.DataFrame, side: str) -> np.ndarray:
    return statistics[[f"{side}_{concept}" for concept in CHEXPERT_CONCEPTS]].to_numpy()


def clinical_counts(statistics: pd.DataFrame) -> np.ndarray:
    """Return flags for TP, FP and FN, as [study, policy x concept x 3]."""
    by_policy = []
    for binarize in POLICIES.values():
        predicted, true = (
            binarize(states_of(statistics, side)) for side in ("generated", "reference")
        )
        by_policy.append(
            np.stack([predicted & true, predicted & ~true, ~predicted & true], axis=-1)
        )
    return np.stack(by_policy, axis=1).reshape(len(statistics), CLINICAL_WIDTH)


def clinical(sums: np.ndarray) -> dict[str, np.ndarray]:
    """Return the micro and macro rates, and `findings_f1`, the micro-F1 without No Finding.

    A macro mean counts an undefined rate as 0, as scikit-learn does, unless nothing is labelled.
    """
    counts, scores = sums.reshape(*sums.shape[:-1], len(POLICIES), -1, 3), {}
    for policy, suffix in enumerate(POLICIES):
        policy_counts = counts[..., policy, :, :]
        micro, by_concept = rates(policy_counts.sum(axis=-2)), rates(policy_counts)
        findings = policy_counts[..., is_finding(CHEXPERT_CONCEPTS), :]
        scores[f"findings_f1{suffix}"] = rates(findings.sum(axis=-2))["f1"]
        for rate in RATES:
            scores[f"clinical_{rate}{suffix}"] = micro[rate]
            macro = np.nan_to_num(by_concept[rate]).mean(axis=-1)
            scores[f"macro_{rate}{suffix}"] = np.where(np.isnan(micro["f1"]), np.nan, macro)
            for index, concept in enumerate(CHEXPERT_CONCEPTS):
                scores[f"{concept}_{rate}{suffix}"] = by_concept[rate][..., index]
    return scores
