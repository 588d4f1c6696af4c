"""The one inventory of concepts, and what each dataset calls them (section 3.2)."""

import csv
from collections.abc import Iterable
from importlib.resources import files
from typing import Literal, get_args

_ROWS = list(csv.DictReader((files(__package__) / "concepts.csv").read_text("utf-8").splitlines()))

CONCEPT_IDS: dict[str, str] = {row["concept"]: row["concept_id"] for row in _ROWS}
NO_FINDING = "no_finding"


def released_names(vocabulary: str) -> dict[str, str]:
    """Map each released label name to its concept, for `chexpert`, `vindr`, `ctrate` or `nih`.

    Where several labels stand for one concept, the inventory joins them with `|`.
    """
    return {name: row["concept"] for row in _ROWS for name in row[vocabulary].split("|") if name}


def in_inventory_order(concepts: Iterable[str]) -> tuple[str, ...]:
    """Sort concepts as the inventory lists them, and then a user's own findings by name."""
    given = set(concepts)
    return (*(name for name in CONCEPT_IDS if name in given), *sorted(given - set(CONCEPT_IDS)))


def concept_id(concept: str) -> str:
    return CONCEPT_IDS.get(concept, f"OWN:{concept}")


CHEXPERT_CONCEPTS = tuple(released_names("chexpert").values())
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
CTRATE_CONCEPTS = tuple(released_names("ctrate").values())

ConceptSet = Literal["chexpert", "ctrate"]
"""What a labeler reads: CheXpert's 14 observations, or also CT-RATE's 18 abnormalities."""
CONCEPT_SETS: tuple[ConceptSet, ...] = get_args(ConceptSet)
