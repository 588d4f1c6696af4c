"""Overlaps between training and test that would make every later number wrong."""

from pathlib import Path

import pandas as pd

from tadect.schema.errors import InputError


def check_patients(studies: pd.DataFrame, place: Path) -> None:
    pairs = studies[["patient_id", "split"]].drop_duplicates()
    leaked = pairs.loc[pairs["patient_id"].duplicated(), "patient_id"]
    if not leaked.empty:
        patient = leaked.min()
        splits = " and ".join(sorted(pairs.loc[pairs["patient_id"] == patient, "split"]))
        raise InputError(
            f"{place}: {leaked.nunique()} patients are in more than one split, such as {patient} "
            f"({splits}). Keep each patient in one, or restore the released split file."
        )


def check_held_out(examples: pd.DataFrame, held_out: pd.DataFrame, place: Path) -> None:
    """No study or image of the `held_out` images is trained or validated on."""
    fitted = examples[examples["split"] != "test"]
    shared = fitted[
        fitted["study_id"].isin(held_out["study_id"])
        | fitted["image_id"].isin(held_out["image_id"])
    ]
    if not shared.empty:
        raise InputError(
            f"{place}: {shared['study_id'].nunique()} studies with held-out boxes are in training "
            f"or validation, such as {shared['study_id'].min()}. Restore the released file of "
            "boxes, and run again with `--forcerun convert`."
        )
