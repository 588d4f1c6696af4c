"""Keeps MS-CXR's studies out of MIMIC's training and validation splits (section 4.1)."""

from typing import Literal

import pandas as pd


def deoverlap(
    studies: pd.DataFrame, held_out: pd.DataFrame, by: Literal["studies", "patients"]
) -> tuple[pd.DataFrame, dict[str, int]]:
    """Return the remaining studies, with counts of those removed and of the remaining overlap."""
    key = "study_id" if by == "studies" else "patient_id"
    removed = (studies["split"] != "test") & studies[key].isin(held_out[key])
    kept = studies[~removed]
    train_patients = set(kept.loc[kept["split"] != "test", "patient_id"])
    return kept, {
        "studies_removed_by_deoverlap": int(removed.sum()),
        "patients_still_overlapping": len(train_patients & set(held_out["patient_id"])),
    }
