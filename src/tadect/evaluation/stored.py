"""A run's folder: what training and prediction leave for the tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tadect.datasets.release import read_table
from tadect.schema.errors import InputError
from tadect.schema.mapping import Precedence
from tadect.schema.regions import GLOBAL
from tadect.schema.storage import read_json, write_parquet
from tadect.schema.tables import state_matrix


@dataclass(frozen=True)
class StoredRun:
    folder: Path

    @property
    def checkpoint(self) -> Path:
        return self.folder / "model.safetensors"

    def record(self) -> dict[str, Any]:
        return read_json(self.folder / "run.json", "run")

    def extractors(self) -> list[str]:
        """The labelers that it was trained against."""
        return self.record().get("extractors", ["labelers that were not recorded"])

    def labelers(self) -> list[str]:
        """The labelers that read its reports."""
        return list(read_json(self.folder / "labelers.json", "labelers").values())

    def read(self, kind: str) -> pd.DataFrame:
        return read_table(self.folder, kind)

    def write(self, frame: pd.DataFrame, kind: str) -> None:
        write_parquet(frame, self.folder / f"{kind}.parquet", kind)

    def matrix(
        self, frame: pd.DataFrame, column: str, study_ids: Sequence[str], concepts: Sequence[str]
    ) -> np.ndarray:
        """A column as [study, concept]. A gap is an error, never a smaller test set."""
        wide = frame.pivot(index="study_id", columns="concept", values=column)
        values = wide.reindex(index=study_ids, columns=list(concepts)).to_numpy(float)
        if gaps := int(np.isnan(values).any(axis=1).sum()):
            raise InputError(
                f"{self.folder} has no {column} for {gaps} of {len(study_ids)} studies. Predict "
                "again with `--forcerun predict`."
            )
        return values

    def probabilities(self, study_ids: Sequence[str], concepts: Sequence[str]) -> np.ndarray:
        """[study, concept], of the global slots."""
        slots = self.read("probabilities")
        overall = slots[slots["anatomy_region_id"] == GLOBAL]
        return self.matrix(overall, "probability", study_ids, concepts)

    def report_states(
        self, study_ids: Sequence[str], concepts: Sequence[str], precedence: Precedence
    ) -> np.ndarray:
        """[study, concept]: the labelers' merged reading of the generated reports."""
        return state_matrix(self.read("tuples"), study_ids, concepts, precedence)
