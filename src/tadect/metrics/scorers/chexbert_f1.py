"""CheXbert F1, from stored binary labels."""

from collections.abc import Sequence

import numpy as np

from tadect.metrics.classification import outcomes

CHEXBERT_14 = (
    "enlarged_cardiomediastinum",
    "cardiomegaly",
    "lung_opacity",
    "lung_lesion",
    "edema",
    "consolidation",
    "pneumonia",
    "atelectasis",
    "pneumothorax",
    "pleural_effusion",
    "pleural_other",
    "fracture",
    "support_devices",
    "no_finding",
)
"""The order of CheXbert's heads, and of the columns of its labels."""

CHEXBERT_5 = ("cardiomegaly", "edema", "consolidation", "atelectasis", "pleural_effusion")


def study_outcomes(
    generated: np.ndarray, reference: np.ndarray, concepts: Sequence[str]
) -> np.ndarray:
    """Return [study, 3] counts of TP, FP and FN from [study, 14] labels, for the bootstrap."""
    columns = [CHEXBERT_14.index(concept) for concept in concepts]
    predicted, states = generated[:, columns].astype(bool), reference[:, columns].astype(np.int8)
    return outcomes(predicted, states).sum(axis=1)
