"""A dataset in our own tables, and the conversion into them."""

import logging
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path

import pandas as pd

from tadect.config.section import unknown
from tadect.config.workflow import DatasetSettings
from tadect.datasets.catalog import DATASETS, absence
from tadect.schema.errors import InputError
from tadect.schema.storage import read_parquet, write_parquet
from tadect.schema.tables import COLUMNS, conform

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Release:
    studies: pd.DataFrame
    images: pd.DataFrame
    tuples: pd.DataFrame
    boxes: pd.DataFrame = field(default_factory=pd.DataFrame)

    def write(self, folder: Path) -> None:
        for kind in COLUMNS:
            write_parquet(conform(getattr(self, kind), kind), folder / f"{kind}.parquet", kind)


def read_table(folder: Path, kind: str) -> pd.DataFrame:
    return read_parquet(folder / f"{kind}.parquet", kind)


def convert(name: str, root: Path, source: DatasetSettings, folder: Path) -> None:
    """Read the download at `root`, which is never written to, into parquet tables in `folder`."""
    if name not in DATASETS:
        raise InputError(unknown("dataset", name, DATASETS))
    if fault := absence(name, root):
        raise InputError(fault)
    release: Release = import_module(f"{__package__}.{name}").read(root, source)
    release.write(folder)
    log.info("%s: %d studies, %d images", name, len(release.studies), len(release.images))
