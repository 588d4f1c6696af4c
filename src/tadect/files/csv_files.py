"""Reads and validates the cells of a user's CSV file."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow.compute import utf8_trim_whitespace

from tadect.files.csv_records import RESTORE, find_header, normalize_name, records
from tadect.schema.errors import InputError
from tadect.schema.tuples import State

# A decimal comma is allowed, since that is how German or French spreadsheets save numbers.
WHOLE_NUMBER = re.compile(r"^(-?\d+)(?:[.,]0*)?(?:[eE][+-]?0+)?$")
LABEL_STATES = {"": State.BLANK, "1": State.POSITIVE, "0": State.NEGATIVE, "-1": State.UNCERTAIN}
CHUNK_ROWS = 2000


def find_csv(folders: Iterable[Path], name: str) -> Path | None:
    """Return the file in the first folder that has it, gzipped or not."""
    paths = (folder / f"{name}{suffix}" for folder in folders for suffix in (".gz", ""))
    return next((path for path in paths if path.is_file()), None)


class CsvFile:
    """The named columns as stripped text. `rows` is indexed as a spreadsheet numbers its rows."""

    def __init__(
        self,
        path: Path,
        columns: Sequence[str],
        optional: Sequence[str] = (),
        limit: int | None = None,
    ) -> None:
        self.path, self.header = path, find_header(path, columns)
        matches = {name: self.header.positions(name) for name in (*columns, *optional)}
        if repeated := [name for name, indices in matches.items() if len(indices) > 1]:
            raise InputError(
                f"{path}, row {self.header.row}: two columns are named {repeated[0]}. {RESTORE}"
            )
        indices = {name: positions[0] for name, positions in matches.items() if positions}
        # Read in chunks, since Python's strings take ten times the memory of Arrow's.
        remaining, chunks = islice(records(path, self.header), limit), []
        while chunk := list(islice(remaining, CHUNK_ROWS)):
            numbers, rows = zip(*chunk, strict=True)
            cells = {name: pa.array([row[i] for row in rows]) for name, i in indices.items()}
            trimmed = pa.table({name: utf8_trim_whitespace(text) for name, text in cells.items()})
            chunks.append(trimmed.to_pandas().set_axis(list(numbers)))
        if not chunks:
            raise InputError(f"{path} has no rows. {RESTORE}")
        self.rows = pd.concat(chunks)

    @classmethod
    def find(
        cls, folder: Path, name: str, columns: Sequence[str], optional: Sequence[str] = ()
    ) -> Self:
        if path := find_csv([folder], name):
            return cls(path, columns, optional)
        raise InputError(f"{folder / name} is missing. Download it with the rest of the dataset.")

    def check(self, column: str, valid: pd.Series, expected: str, hint: str = RESTORE) -> None:
        if not valid.all():
            rows = valid.index[~valid.to_numpy(dtype=bool)]
            others = f" So it is with {len(rows) - 1} more rows." if len(rows) > 1 else ""
            raise InputError(
                f"{self.path}, row {rows[0]}: {column} is {self.rows.at[rows[0], column]!r:.100}, "
                f"but should be {expected}.{others} {hint}"
            )

    def check_pattern(self, column: str, pattern: str, expected: str) -> None:
        self.check(column, self.rows[column].str.fullmatch(pattern), expected)

    def check_unique(self, column: str, hint: str = RESTORE) -> None:
        self.check(column, ~self.rows[column].duplicated(), "listed only once", hint)

    def ids(self, column: str) -> pd.Series:
        """Return a column of ids, and repair floats such as `50414267.0`, in `rows` too."""
        self.check(column, self.rows[column] != "", "an id")
        rounded = self.rows[column].str.fullmatch(r"\d([.,]\d+[eE]\+?|[eE]\+)\d{1,3}")
        self.check(column, ~rounded, "an id in full, not as a spreadsheet rounds a long number")
        self.rows[column] = self.rows[column].str.replace(r"^(\d+)[.,]0+$", r"\1", regex=True)
        return self.rows[column]

    def choices(
        self, column: str, meanings: Mapping[str, str], expected: str, hint: str = RESTORE
    ) -> pd.Series:
        """Map each cell to its meaning, ignoring case, and refuse an unknown value."""
        known = {normalize_name(name): meaning for name, meaning in meanings.items()}
        cells = self.rows[column]
        mapped = cells.map({cell: known.get(normalize_name(cell)) for cell in cells.unique()})
        self.check(column, mapped.notna(), expected, hint)
        return mapped.astype("str")

    def numbers(self, column: str, wanted: pd.Series | None = None) -> pd.Series:
        """Return the column as numbers, in all rows or in the `wanted` ones."""
        cells = self.rows[column] if wanted is None else self.rows.loc[wanted, column]
        # If the delimiter is not a comma, a point may be a thousands separator.
        marks = "," if self.header.delimiter == "," else ".,"
        ambiguous = cells.str.fullmatch(rf"-?[1-9]\d{{0,2}}[{marks}]\d{{3}}")
        self.check(column, ~ambiguous, "a number whose mark can't be taken for a thousands mark")
        values = pd.to_numeric(cells.str.replace(",", "."), errors="coerce").astype(float)
        self.check(column, values.abs() < float("inf"), "a number")
        return values

    def sizes(self, column: str) -> pd.Series:
        values = self.numbers(column)
        self.check(column, (values > 0) & (values % 1 == 0), "a whole number above 0")
        return values

    def states(self, concepts: Mapping[str, str], binary: bool = False) -> pd.DataFrame:
        """Return the label columns as [row, concept] states. An unknown value is an error."""
        allowed = {text: LABEL_STATES[text] for text in ("1", "0")} if binary else LABEL_STATES
        columns = {}
        for column, concept in concepts.items():
            codes, cells = pd.factorize(self.rows[column])
            mapped = np.array([allowed.get(WHOLE_NUMBER.sub(r"\1", c), np.nan) for c in cells])
            states = pd.Series(mapped[codes], self.rows.index)
            self.check(column, states.notna(), "1 or 0" if binary else "1, 0, -1 or blank")
            columns[concept] = states.astype("int8")
        return pd.DataFrame(columns, index=self.rows.index)
