"""All that a training is given. It is plain data, so that it can be handed to other processes."""

from pathlib import Path
from typing import Any

from tadect.config.cluster import ClusterSettings
from tadect.config.labelers import LabelerSettings
from tadect.config.run import RunSettings
from tadect.config.section import Section


class TrainingJob(Section):
    folder: Path
    settings: RunSettings
    dataset: str
    tables: Path
    images: Path
    """The cache's index."""
    decoder: str
    vision: Path | None = None
    """Where the vision tower's weights were fetched to."""
    seed: int
    synthetic: bool
    labelers: LabelerSettings
    cluster: ClusterSettings
    threads: int
    """On each node."""
    log: Path
    config: dict[str, Any]
    """The whole of it, for the record."""
