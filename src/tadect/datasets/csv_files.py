"""The one place where a released CSV file is read and checked."""

import csv
import gzip
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

import pandas as pd

from tadect.schema.errors import InputError
from tadect.schema.mapping import label_tuple
from tadect.schema.tables import tuple_frame
from tadect.schema.tuples import State

RESTORE = "Restore the file as it was released."
LABEL_STATES = {"": State.BLANK} | {
    text: state
    for state in (State.POSITIVE, State.NEGATIVE, State.UNCERTAIN)
    for text in (str(state.value), str(float(state.value)))
}


class CsvFile:
    """The named columns as stripped text. `rows` is indexed as a spreadsheet numbers its rows."""

    def __init__(self, path: Path, columns: Sequence[str]) -> None:
        self.path = path
        header, *body = _records(path) or [[]]
        header = [name.casefold() for name in header]
        if wrong := [name for name in columns if header.count(name.casefold()) != 1]:
            raise InputError(
                f"{path}, row 1: expected one comma-separated column each for "
                f"{', '.join(wrong)}. {RESTORE}"
            )
        positions = [header.index(name.casefold()) for name in columns]
        filled = {row: cells for row, cells in enumerate(body, start=2) if any(cells)}
        for row, cells in filled.items():
            # pandas would pad a row that was cut short, and its labels would pass for blanks.
            if len(cells) != len(header):
                raise InputError(
                    f"{path}, row {row}: has {len(cells)} cells, not {len(header)}. {RESTORE}"
                )
        if not filled:
            raise InputError(f"{path} has no rows. {RESTORE}")
        chosen = [[cells[position] for position in positions] for cells in filled.values()]
        self.rows = pd.DataFrame(chosen, index=list(filled), columns=list(columns), dtype="str")

    @classmethod
    def find(cls, folder: Path, name: str, columns: Sequence[str]) -> Self:
        """Open `name`, gzipped or not."""
        for path in (folder / f"{name}.gz", folder / name):
            if path.is_file():
                return cls(path, columns)
        raise InputError(f"{folder / name} is missing. Download it with the rest of the dataset.")

    def check(self, column: str, valid: pd.Series, expected: str) -> None:
        if not valid.all():
            row = valid.index[~valid.to_numpy(dtype=bool)][0]
            raise InputError(
                f"{self.path}, row {row}: {column} is {self.rows.at[row, column]!r}, "
                f"but should be {expected}. {RESTORE}"
            )

    def check_pattern(self, column: str, pattern: str, expected: str) -> None:
        self.check(column, self.rows[column].str.fullmatch(pattern), expected)

    def check_unique(self, column: str) -> None:
        self.check(column, ~self.rows[column].duplicated(), "listed only once")

    def numbers(self, column: str) -> pd.Series:
        values = pd.to_numeric(self.rows[column], errors="coerce")
        self.check(column, values.abs() < float("inf"), "a number")
        return values

    def label_tuples(
        self, study_ids: pd.Series, concepts: Mapping[str, str], source: str
    ) -> pd.DataFrame:
        """The label columns of the rows in `study_ids`, as global tuples (Table 1, row 1)."""
        frames = [tuple_frame([])]
        for column, concept in concepts.items():
            self.check(column, self.rows[column].isin(LABEL_STATES), "1, 0, -1 or blank")
            for text, studies in study_ids.groupby(self.rows[column]):
                if atom := label_tuple(concept, LABEL_STATES[text]):
                    frames.append(tuple_frame((study, source, atom) for study in studies))
        return pd.concat(frames, ignore_index=True)


def _records(path: Path) -> list[list[str]]:
    opener = gzip.open if path.suffix == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig", newline="") as file:
            return [[cell.strip() for cell in cells] for cells in csv.reader(file, strict=True)]
    except (OSError, EOFError, UnicodeError, csv.Error, zlib.error) as error:
        raise InputError(f"{path} can't be read as UTF-8 CSV ({error}). {RESTORE}") from error
