"""The names of caches and shards, and the assignment of images to shards."""

from pathlib import Path
from typing import TYPE_CHECKING

from tadect.config.run import ImageSettings
from tadect.config.section import Modality
from tadect.datasets.hashing import hash_share

if TYPE_CHECKING:
    import pandas as pd

LATERAL = "_lateral"
"""The suffix of a cache of lateral views."""


def cache_name(settings: ImageSettings, modality: Modality) -> str:
    if modality == "cxr":
        return f"{settings.size}px"
    low, high = settings.hu_window
    return f"{settings.size}px_{settings.slices}slices_{low:.10g}to{high:.10g}hu"


def shard_names(count: int) -> list[str]:
    return [f"{number:03d}-of-{count:03d}" for number in range(1, count + 1)]


def scaling_note(receipt: Path) -> Path:
    """Return the file that says whether an earlier release scaled any of a shard's images wrongly.

    It is empty if not. It never changes, since a rule's param must be the same after the rule ran.
    """
    return receipt.with_name(f"{receipt.name.partition('.')[0]}.scaling")


def in_shard(examples: "pd.DataFrame", shard: str) -> "pd.DataFrame":
    """Return a shard's examples, by a hash of the patient, which no change of split affects."""
    number, count = map(int, shard.split("-of-"))
    shares = examples["patient_id"].map(lambda patient: hash_share("shard", patient))
    return examples[(shares * count).astype(int) == number - 1]
