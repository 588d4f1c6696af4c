"""Splits that depend on nothing but an id."""

from hashlib import sha256


def hash_share(dataset: str, key: str) -> float:
    """A number in [0, 1), the same on every machine and whatever else the dataset holds."""
    return int.from_bytes(sha256(f"{dataset}:{key}".encode()).digest()[:8], "big") / 2**64
