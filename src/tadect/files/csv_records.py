"""The records of a CSV file, as released or as a spreadsheet saved it again."""

import csv
import gzip
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO

from tadect.schema.errors import InputError

RESTORE = "Correct it, or restore the file as it was released."
DELIMITERS = ",;\t|"
TITLE_ROWS = 20
LONGEST_CELL = 2**27


@dataclass(frozen=True)
class Header:
    names: list[str]
    row: int
    delimiter: str

    def positions(self, column: str) -> list[int]:
        return [place for place, name in enumerate(self.names) if folded(name) == folded(column)]


def folded(name: str) -> str:
    """`Pleural Effusion` and `pleural_effusion` are one column."""
    return " ".join(name.replace("_", " ").casefold().split())


def find_header(path: Path, columns: Sequence[str]) -> Header:
    """The first row that names the most of `columns`, under whichever delimiter."""
    with _opened(path) as file:
        lines = list(islice(file, TITLE_ROWS))
    candidates = [
        Header([cell.strip() for cell in cells], row, delimiter)
        for delimiter in DELIMITERS
        for row, cells in enumerate(csv.reader(lines, delimiter=delimiter), start=1)
    ]
    if not candidates:
        raise InputError(f"{path} is empty. Download or save it again.")
    header = max(candidates, key=lambda found: sum(bool(found.positions(c)) for c in columns))
    if absent := [column for column in columns if not header.positions(column)]:
        if lines[0].lstrip().startswith("<"):
            raise InputError(f"{path} is a web page, such as a login form. Download it again.")
        raise InputError(f"{path}, row {header.row}: no column {', '.join(absent)}. {RESTORE}")
    return header


def records(path: Path, header: Header) -> Iterator[tuple[int, list[str]]]:
    """Each row under the header that is not empty, numbered as a spreadsheet numbers it."""
    row, width = header.row, len(header.names)
    with _opened(path) as file:
        reader = csv.reader(file, delimiter=header.delimiter, strict=True)
        try:
            for row, cells in enumerate(islice(reader, header.row, None), start=header.row + 1):
                if not any(map(str.strip, cells)):
                    continue
                # pandas would pad a row that was cut short, and its labels would pass for blanks.
                if len(cells) < width or any(cells[width:]):
                    raise InputError(
                        f"{path}, row {row}: has {len(cells)} cells, not {width}. {RESTORE}"
                    )
                yield row, cells
        except csv.Error as error:
            raise InputError(
                f"{path}, row {row + 1}: its quotation marks don't pair up ({error}). {RESTORE}"
            ) from error


@contextmanager
def _opened(path: Path) -> Iterator[IO[str]]:
    csv.field_size_limit(LONGEST_CELL)
    try:
        # By content: browsers unpack a download and leave its name as it was.
        with path.open("rb") as start:
            opener = gzip.open if start.read(2) == b"\x1f\x8b" else open
        with opener(path, "rt", encoding="utf-8-sig", newline="") as file:
            yield file
    except UnicodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from error
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(
            f"{path} can't be read ({error}). Check it, or download it again."
        ) from error
