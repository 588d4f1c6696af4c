"""A user's table in memory, and how one is made from a file's text or rows."""

import gzip
import logging
import re
import unicodedata
import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from tadect.schema.errors import InputError
from tadect.schema.formulas import unescape_formula
from tadect.schema.report_text import MAX_REPORT_CHARACTERS

log = logging.getLogger(__name__)


# The limits on a user's table, which are far above real use. `docs/your-files.md` states them.

MAX_FILE_BYTES = 2**30
MAX_CELLS = 50_000_000
MAX_NESTING = 100


def check_bytes(path: Path, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise InputError(
            f"{path} holds more than {MAX_FILE_BYTES:,} bytes, which is the limit. "
            "Split it, or remove the columns that are not needed."
        )


def check_cells(path: Path, count: int) -> None:
    if count > MAX_CELLS:
        raise InputError(
            f"{path} has more than {MAX_CELLS:,} cells, which is the limit. "
            "Split it, or remove the columns that are not needed."
        )


# A user's file as text.

GZIP_MAGIC = b"\x1f\x8b"
CHUNK_BYTES = 2**24


def suffix_of(path: Path) -> str:
    """Return the file's ending in lower case, before any `.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def read_bytes(path: Path) -> bytes:
    """Return the file's content, unpacked if it is gzipped."""
    try:
        check_bytes(path, path.stat().st_size)
        data = path.read_bytes()
        if not data.startswith(GZIP_MAGIC):
            return data
        # It is measured first, so that a file past the limit is never held in memory.
        with gzip.open(path) as file:
            while file.read(CHUNK_BYTES):
                check_bytes(path, file.tell())
        return gzip.decompress(data)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path} can't be read ({error}). Check it, or copy it again.") from error


def decode(path: Path, data: bytes, encoding: str | None, option: str) -> str:
    """Decode UTF-8 or the user's encoding. `option` is what the user types to name one."""
    encoding, cure = encoding or "UTF-8", "Save it as UTF-8"
    if option:
        cure += f", or name its encoding with {option}, such as cp1252, cp1250 or utf-16"
    try:
        text = data.decode(encoding)
    except LookupError:
        raise InputError(f"{path}: {encoding!r} is no text encoding. {cure}.") from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{path}, line {line}: is not {encoding} text, at the byte "
            f"0x{data[error.start]:02X}. {cure}."
        ) from error
    if (nul := text.find("\0")) >= 0:
        line = text.count("\n", 0, nul) + 1
        raise InputError(
            f"{path}, line {line}: has a NUL character, as binary data and UTF-16 do. {cure}."
        )
    return text.lstrip("\ufeff")


# A user's table in memory, whatever format it came in.

SPREADSHEET_ERROR = re.compile(r"#(NAME\?|N/A|(VALUE|REF|DIV/0|NUM|NULL|SPILL)!)")
ROUNDED_NUMBER = r"\d([.,]\d+[eE]\+?|[eE]\+)\d{1,3}"
# pandas writes a column of whole numbers as 123.0 once it has held a blank.
FLOAT_ID = r"^(\d+)[.,]0+$"
_SURROGATE = re.compile("[\ud800-\udfff]")


class Unreadable(NamedTuple):
    """A cell that is no text. It is an error only if its column is used."""

    problem: str
    """It completes a sentence that starts with the column's name, and gives the cure."""
    date: str | None = None
    """A workbook's date or time as text, for a column that is meant to hold them."""


Cell = str | Unreadable
ABSENT = Unreadable("is missing. Give every record the same fields.")


def column_key(name: str) -> str:
    """Normalise a column's name, so that `Study ID`, `study_id` and `studyId` are equal."""
    return re.sub(r"[\s_-]+", "", name).casefold()


@dataclass(frozen=True)
class Table:
    path: Path
    names: Sequence[str]
    """A column that has no name is called by its number, from 1."""
    columns: Sequence[Sequence[Cell]]
    numbers: Sequence[int]
    """Each row's number, as a spreadsheet or an editor shows it."""
    unit: str = "row"
    header_row: int = 0
    delimiter: str = ","
    files: Sequence[Path] = ()
    """Each row's file, if the table is a folder."""

    def __len__(self) -> int:
        return len(self.numbers)

    def place(self, row: int) -> str:
        return str(self.files[row]) if self.files else f"{self.unit} {self.numbers[row]}"

    def error(self, row: int, problem: str) -> InputError:
        where = self.place(row) if self.files else f"{self.path}, {self.place(row)}"
        return InputError(f"{where}: {problem}")

    def find(self, name: str) -> str | None:
        """Return the table's own spelling of a column's name, or None if it lacks the column."""
        found = [own for own in self.names if column_key(own) == column_key(name)]
        if len(found) > 1:
            raise InputError(f"{self.path} has two columns named `{name}`. Remove one.")
        return found[0] if found else None

    def require(self, names: Sequence[str]) -> None:
        if missing := [name for name in names if not self.find(name)]:
            raise InputError(
                f"{self.path} has no column {', '.join(missing)}. Add it, or rename the one that "
                "holds it."
            )

    def cells(self, name: str) -> Sequence[Cell]:
        return self.columns[self.names.index(name)]

    def take(self, rows: Sequence[int]) -> "Table":
        return replace(
            self,
            columns=[[column[row] for row in rows] for column in self.columns],
            numbers=[self.numbers[row] for row in rows],
            files=self.files and [self.files[row] for row in rows],
        )

    def with_dates(self) -> "Table":
        """Return the table with a workbook's dates and times as text."""
        columns = [[getattr(cell, "date", None) or cell for cell in one] for one in self.columns]
        return replace(self, columns=columns)

    def texts(
        self, name: str, absent_is_blank: bool = False, longest: int = MAX_REPORT_CHARACTERS
    ) -> list[str]:
        """Return a column as it was typed, and refuse a cell that is no text or is too long."""
        self.find(name)
        texts = []
        for row, cell in enumerate(self.cells(name)):
            if absent_is_blank and cell is ABSENT:
                cell = ""
            if isinstance(cell, Unreadable):
                raise self.error(row, f"`{name}` {cell.problem}")
            if SPREADSHEET_ERROR.fullmatch(cell):
                raise self.error(
                    row, f"`{name}` is {cell}, which is a spreadsheet's error. Restore its text."
                )
            if len(cell) > longest:
                raise self.error(
                    row,
                    f"`{name}` has {len(cell):,} characters, over the limit of "
                    f"{longest:,}. Check that it is one report, or shorten it.",
                )
            texts.append(cell)
        return texts

    def ids(self, name: str) -> list[str]:
        """Return a column of ids, so that they match however each file was saved."""
        ids = [normalize_id(text) for text in self.texts(name)]
        for row, value in enumerate(ids):
            if re.fullmatch(ROUNDED_NUMBER, value):
                raise self.error(
                    row,
                    f"`{name}` is {value}, as a spreadsheet rounds a long number. "
                    "Restore the ids, and format their column as text.",
                )
        return ids


def normalize_id(text: str) -> str:
    text = unescape_formula(unicodedata.normalize("NFC", without_surrogates(text)).strip())
    return re.sub(FLOAT_ID, r"\1", text)


def without_surrogates(text: str) -> str:
    """Replace the halves of characters that JSON can hold and UTF-8 can't."""
    return _SURROGATE.sub("\ufffd", text)


# Turns the rows of a CSV file or a sheet into a table, by finding their header.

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
