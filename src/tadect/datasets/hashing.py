"""Deterministic splits and samples, from hashes of ids."""

from hashlib import sha256
from typing import TYPE_CHECKING

# Planning imports this, and would take a second longer with pandas.
if TYPE_CHECKING:
    import pandas as pd


def hash_share(dataset: str, key: str) -> float:
    """Hash a key to [0, 1), with the same result on every machine and for any other data."""
    return int.from_bytes(sha256(f"{dataset}:{key}".encode()).digest()[:8], "big") / 2**64


def in_hashed_order(studies: "pd.DataFrame", purpose: str) -> "pd.DataFrame":
    """Shuffle the studies deterministically, so that the first few are an unbiased sample."""
    ranks = [hash_share(purpose, study) for study in studies["study_id"]]
    return studies.iloc[sorted(range(len(ranks)), key=ranks.__getitem__)]
