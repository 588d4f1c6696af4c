"""Turns the rows of a CSV file or a sheet into a table, by finding their header."""

import logging
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from tadect.files.tables.limits import check_cells
from tadect.files.tables.table import Cell, Table, Unreadable
from tadect.schema.errors import InputError

log = logging.getLogger(__name__)

MAX_HEADER_ROW = 20
MAX_NAME_WORDS = 5
Row = Sequence[Cell]


@dataclass(frozen=True)
class Expected:
    """What the caller knows about a table before it is read."""

    is_known: Callable[[str], bool]
    """Whether a column of this name is one that the caller reads."""
    has_header: bool | None = None
    """The user's answer for a first row in which no name is known."""
    no_header_option: str = ""
    """What the user types to give that answer."""
    one_report: bool = False
    """Whether a `.txt` file that is no table is one report, and not one on each line."""
    split: str = "test"
    """The part to read of a JSON file that holds several splits, as R2Gen's does."""
    encoding: str | None = None
    encoding_option: str = ""
    """What the user types to name an encoding, if there is a way."""


def is_blank(row: Row) -> bool:
    return all(isinstance(cell, str) and not cell.strip() for cell in row)


def find_header_row(rows: Sequence[Row], expected: Expected) -> tuple[int, int]:
    """Return how many known names the likeliest header holds, and its row number or 0."""
    best = 0, 0
    for number, row in enumerate(rows[:MAX_HEADER_ROW], start=1):
        known = sum(isinstance(cell, str) and expected.is_known(cell) for cell in row)
        # Below the first row, one known name may be a word of a report, unless a gap precedes it.
        stands_apart = number == 1 or is_blank(rows[number - 2])
        if known > best[0] and (known > 1 or stands_apart):
            best = known, number
    return best


def table_below_header(
    path: Path, rows: Iterable[Row], header_row: int, delimiter: str = ","
) -> Table:
    """Return the rows below the header. With a `header_row` of 0, the columns are numbered."""
    header: list[str] = []
    numbers: list[int] = []
    body: list[Row] = []
    titles = 0
    for number, row in enumerate(rows, start=1):
        if number < header_row:
            titles += not is_blank(row)
        elif number == header_row:
            header = [str(cell).strip() for cell in row]
        elif header and [str(cell).strip() for cell in row] == header:
            log.warning("%s, row %d: repeats the header, and is passed over.", path, number)
        # In a file of one column, pandas writes an empty report as `""`, which is no empty row.
        elif not is_blank(row) or (len(header) == 1 and list(row) == [""]):
            header = header or [""] * len(row)
            if not is_blank(row[len(header) :]):
                raise InputError(
                    f"{path}, row {number}: has {len(row)} cells, not {len(header)}. Name every "
                    f"column, and put text that holds {delimiter!r} in quotation marks."
                )
            numbers.append(number)
            body.append(row)
            check_cells(path, len(body) * len(header))
    if titles:
        log.info("%s: the header is row %d, and what is above it is not read.", path, header_row)
    cut = Unreadable(f"is missing, as the row has under {len(header)} cells. Complete the row.")
    columns = [[row[i] if i < len(row) else cut for row in body] for i in range(len(header))]
    names = [name or str(number) for number, name in enumerate(header, start=1)]
    return Table(path, names, columns, numbers, header_row=header_row, delimiter=delimiter)


def table_of_unknown_columns(
    path: Path, rows: Sequence[Row], expected: Expected, delimiter: str = ","
) -> Table:
    """Read rows in which no name is known. The caller then lists the columns for the user."""
    first = next(number for number, row in enumerate(rows, start=1) if not is_blank(row))
    return table_below_header(path, rows, 0 if expected.has_header is False else first, delimiter)


def table_of_lines(path: Path, lines: Sequence[Cell], expected: Expected) -> Table:
    """Read one report on each line, as R2Gen and CT2Rep write. A blank line is an empty report."""
    end = len(lines)
    while end and lines[end - 1] is NO_LINE:
        end -= 1
    texts = [line for line in lines[:end] if isinstance(line, str) and line.strip()]
    if expected.has_header is None and (doubtful := _possible_header(texts, expected)):
        raise InputError(
            f"{path}, row {lines.index(doubtful) + 1}: {doubtful.strip()!r} may be a header or a "
            "report. If it is a header, make it the first row and rename it `report`. "
            f"If it is a report, add {expected.no_header_option}."
        )
    header_row = lines.index(texts[0]) + 1 if expected.has_header and texts else 0
    cells = ["" if line is NO_LINE else line for line in lines[header_row:end]]
    numbers = range(header_row + 1, end + 1)
    return Table(path, ["report"], [cells], numbers, header_row=header_row)


NO_LINE = Unreadable("is a blank line.")
"""A line with nothing on it, which ends a file, unlike the `""` of an empty last report."""


def _possible_header(lines: Sequence[str], expected: Expected) -> str | None:
    """Return an early line that is a known name, or a first one that may be any name."""
    if known := [line for line in lines[:MAX_HEADER_ROW] if expected.is_known(line)]:
        return known[0]
    if len(lines) < 2 or not _is_name_like(lines[0]) or lines[0] in lines[1:]:
        return None
    reads_as_code = re.search(r"_|\d|[a-z][A-Z]", lines[0])
    others_alike = sum(map(_is_name_like, lines[1:])) > (len(lines) - 1) / 2
    return lines[0] if reads_as_code or not others_alike else None


def _is_name_like(line: str) -> bool:
    return len(line.split()) <= MAX_NAME_WORDS and not re.search(r"[.!?](\s|$)", line)
