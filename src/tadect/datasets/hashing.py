"""Splits and samples that depend on nothing but an id."""

from hashlib import sha256
from typing import TYPE_CHECKING

# Planning imports this, and would take a second longer with pandas.
if TYPE_CHECKING:
    import pandas as pd


def hash_share(dataset: str, key: str) -> float:
    """A number in [0, 1), the same on every machine and whatever else the dataset holds."""
    return int.from_bytes(sha256(f"{dataset}:{key}".encode()).digest()[:8], "big") / 2**64


def in_hashed_order(studies: "pd.DataFrame", purpose: str) -> "pd.DataFrame":
    """So that the first few are a sample that nobody chose."""
    ranks = [hash_share(purpose, study) for study in studies["study_id"]]
    return studies.iloc[sorted(range(len(ranks)), key=ranks.__getitem__)]
