"""The one place where the cells of a user's CSV file are read and checked."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow.compute import utf8_trim_whitespace

from tadect.files.csv_records import RESTORE, find_header, folded, records
from tadect.schema.errors import InputError
from tadect.schema.tuples import State

# With a decimal comma too, as a spreadsheet set to German or French saves numbers.
WHOLE_NUMBER = re.compile(r"^(-?\d+)(?:[.,]0*)?(?:[eE][+-]?0+)?$")
LABEL_STATES = {"": State.BLANK, "1": State.POSITIVE, "0": State.NEGATIVE, "-1": State.UNCERTAIN}
ROWS_AT_ONCE = 2000


def find_csv(folders: Iterable[Path], name: str) -> Path | None:
    """The file in the first folder that has it, gzipped or not."""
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
        found = {name: self.header.positions(name) for name in (*columns, *optional)}
        if repeated := [name for name, places in found.items() if len(places) > 1]:
            raise InputError(
                f"{path}, row {self.header.row}: two columns are named {repeated[0]}. {RESTORE}"
            )
        places = {name: positions[0] for name, positions in found.items() if positions}
        # A part at a time, since Python's strings take ten times the memory of Arrow's.
        remaining, parts = islice(records(path, self.header), limit), []
        while part := list(islice(remaining, ROWS_AT_ONCE)):
            numbers, rows = zip(*part, strict=True)
            cells = {name: pa.array([row[at] for row in rows]) for name, at in places.items()}
            trimmed = pa.table({name: utf8_trim_whitespace(text) for name, text in cells.items()})
            parts.append(trimmed.to_pandas().set_axis(list(numbers)))
        if not parts:
            raise InputError(f"{path} has no rows. {RESTORE}")
        self.rows = pd.concat(parts)

    @classmethod
    def find(
        cls, folder: Path, name: str, columns: Sequence[str], optional: Sequence[str] = ()
    ) -> Self:
        if path := find_csv([folder], name):
            return cls(path, columns, optional)
        raise InputError(f"{folder / name} is missing. Download it with the rest of the dataset.")

    def check(self, column: str, valid: pd.Series, expected: str, cure: str = RESTORE) -> None:
        if not valid.all():
            rows = valid.index[~valid.to_numpy(dtype=bool)]
            others = f" So it is with {len(rows) - 1} more rows." if len(rows) > 1 else ""
            raise InputError(
                f"{self.path}, row {rows[0]}: {column} is {self.rows.at[rows[0], column]!r:.100}, "
                f"but should be {expected}.{others} {cure}"
            )

    def check_pattern(self, column: str, pattern: str, expected: str) -> None:
        self.check(column, self.rows[column].str.fullmatch(pattern), expected)

    def check_unique(self, column: str, cure: str = RESTORE) -> None:
        self.check(column, ~self.rows[column].duplicated(), "listed only once", cure)

    def ids(self, column: str) -> pd.Series:
        """The column, with `50414267.0` mended in `rows` too."""
        self.check(column, self.rows[column] != "", "an id")
        rounded = self.rows[column].str.fullmatch(r"\d([.,]\d+[eE]\+?|[eE]\+)\d{1,3}")
        self.check(column, ~rounded, "an id in full, not as a spreadsheet rounds a long number")
        self.rows[column] = self.rows[column].str.replace(r"^(\d+)[.,]0+$", r"\1", regex=True)
        return self.rows[column]

    def choices(
        self, column: str, meanings: Mapping[str, str], expected: str, cure: str = RESTORE
    ) -> pd.Series:
        """What each cell stands for, whatever its letter case."""
        known = {folded(name): meaning for name, meaning in meanings.items()}
        cells = self.rows[column]
        meant = cells.map({cell: known.get(folded(cell)) for cell in cells.unique()})
        self.check(column, meant.notna(), expected, cure)
        return meant.astype("str")

    def numbers(self, column: str, wanted: pd.Series | None = None) -> pd.Series:
        """The column as numbers, in all rows or in the `wanted` ones."""
        cells = self.rows[column] if wanted is None else self.rows.loc[wanted, column]
        # Where commas don't part the cells, a point may part the thousands.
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
        """The label columns as [row, concept] states. An unknown value is never a blank."""
        allowed = {text: LABEL_STATES[text] for text in ("1", "0")} if binary else LABEL_STATES
        found = {}
        for column, concept in concepts.items():
            codes, cells = pd.factorize(self.rows[column])
            meant = np.array([allowed.get(WHOLE_NUMBER.sub(r"\1", c), np.nan) for c in cells])
            states = pd.Series(meant[codes], self.rows.index)
            self.check(column, states.notna(), "1 or 0" if binary else "1, 0, -1 or blank")
            found[concept] = states.astype("int8")
        return pd.DataFrame(found, index=self.rows.index)
