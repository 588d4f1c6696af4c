"""Files of reports, as people save them and as other projects write them."""

import codecs
import csv
import io
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tadect.files.csv_records import DELIMITERS, LONGEST_CELL, TITLE_ROWS, folded
from tadect.schema.errors import InputError

NAMES = {
    "id": ("study id", "id", "image id", "question id", "dicom id", "volumename", "uid"),
    "reference": ("reference", "references", "ref", "refs", "ground truth", "gt", "target"),
    "generated": ("generated", "prediction", "pred", "hypothesis", "hyp", "hyps", "candidate"),
    "report": ("report", "caption", "text"),
    "patient": ("patient id", "subject id"),
}
"""A field, and the columns that stand for it, the likeliest first."""
TEXTS = ("reference", "generated", "report")


@dataclass(frozen=True)
class ReportFile:
    path: Path
    fields: dict[str, list[str]]

    @property
    def ids(self) -> list[str] | None:
        return self.fields.get("id")

    def texts(self, side: str) -> list[str]:
        """The `generated` or the `reference` reports; a file of one kind need not say which."""
        if side not in self.fields and "report" not in self.fields:
            raise InputError(
                f"{self.path} has no column `{side}` or `report`. Rename the one that it is."
            )
        return self.fields.get(side) or self.fields["report"]


def read_outputs(path: Path) -> ReportFile:
    """CSV, JSON or JSON Lines with named fields, R2GenGPT's `{id: [text]}`, or a report a line."""
    if not path.is_file():
        raise InputError(f"{path} is not a file. Name a CSV, JSON or JSONL file of reports.")
    text = _decoded(path)
    is_json = path.suffix.lower() in (".json", ".jsonl", ".ndjson") or text.lstrip()[:2] in (
        '{"',
        "[{",
    )
    rows = list(_json_rows(path, text) if is_json else _csv_rows(path, text))
    if not rows:
        raise InputError(f"{path} holds no reports. Check that it was saved whole.")
    for place, row in rows:
        if absent := set(rows[0][1]) ^ set(row):
            raise InputError(
                f"{path}, {place}: differs from the first in `{min(absent)}`. "
                "Give all the same fields."
            )
        if row.get("id") == "":
            raise InputError(f"{path}, {place}: has no id. Fill it in, or remove the row.")
        row.update({field: _plain(cell, field) for field, cell in row.items()})
    found = ReportFile(path, {field: [row[field] for _, row in rows] for field in rows[0][1]})
    if repeated := [name for name, count in Counter(found.ids or ()).items() if count > 1]:
        places = [place for place, row in rows if row["id"] == repeated[0]]
        raise InputError(
            f"{path} repeats {len(repeated)} of its {len(set(found.ids or ()))} ids, such as "
            f"{repeated[0]!r} at {places[0]} and {places[1]}. Keep one report for each study."
        )
    return found


def _plain(cell: str, field: str) -> str:
    """With one spelling of each accent, and an id that pandas saved as `123.0` mended."""
    cell = unicodedata.normalize("NFC", cell)
    return cell if field in TEXTS else re.sub(r"^(\d+)[.,]0+$", r"\1", cell)


def _decoded(path: Path) -> str:
    """Spreadsheets save UTF-16 and Windows-1252 too."""
    data = path.read_bytes()
    wide = data[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    for encoding in ("utf-16",) if wide else ("utf-8-sig", "cp1252"):
        try:
            if "\0" not in (text := data.decode(encoding)):
                return text
        except UnicodeError:
            continue
    raise InputError(f"{path} is not text that can be read. Save it as 'CSV UTF-8'.")


def _fields(names: Sequence[str]) -> dict[str, int]:
    given = [folded(name) for name in names]
    found = (
        (field, next((n for n in known if n in given), None)) for field, known in NAMES.items()
    )
    return {field: given.index(name) for field, name in found if name}


def _csv_rows(path: Path, text: str) -> Iterator[tuple[str, dict[str, str]]]:
    csv.field_size_limit(LONGEST_CELL)
    top = io.StringIO(text[:100_000], newline="").readlines()[:TITLE_ROWS]
    headers = [
        (_fields(cells), number, delimiter, cells)
        for delimiter in DELIMITERS
        for number, line in enumerate(top)
        for cells in csv.reader([line], delimiter=delimiter)
    ]
    fields, skipped, delimiter, names = max(
        headers, key=lambda h: len(h[0]), default=({}, 0, ",", [])
    )
    if not set(fields) & set(TEXTS):
        if "id" in fields:
            raise InputError(
                f"{path}, row {skipped + 1}: no column `reference`, `generated` or `report`. "
                "Rename them."
            )
        yield from _lines(path, text)
        return
    known = [folded(name) for name in names]
    if twice := [names[place] for place in fields.values() if known.count(known[place]) > 1]:
        raise InputError(f"{path}, row {skipped + 1}: has the column {twice[0]} twice. Remove one.")
    for number, cells in _records(
        path, text[sum(map(len, top[: skipped + 1])) :], delimiter, skipped + 2
    ):
        # In a file of one column, pandas writes an empty report as `""`, and that is no empty row.
        if any(map(str.strip, cells)) or (len(names) == 1 and cells):
            if len(cells) <= max(fields.values()) or any(map(str.strip, cells[len(names) :])):
                raise InputError(
                    f"{path}, row {number}: has {len(cells)} cells, not {len(names)}. Put a report "
                    f"that holds {delimiter!r} in quotation marks."
                )
            yield f"row {number}", {field: cells[place].strip() for field, place in fields.items()}


def _lines(path: Path, text: str) -> Iterator[tuple[str, dict[str, str]]]:
    """R2Gen's and CT2Rep's: no header and no ids. An empty line is an empty report."""
    if path.suffix.lower() == ".txt":
        rows = [[line] for line in io.StringIO(text, newline=None)]
    else:
        rows = [cells for _, cells in _records(path, text, ",", 1)]
    if len({len(cells) for cells in rows}) == 1 and len(rows) > 1 and len(rows[0]) > 1:
        raise InputError(
            f"{path} has several columns and no header that names them. "
            "Call them study_id, reference and generated."
        )
    while rows and not rows[-1]:
        rows.pop()
    for number, cells in enumerate(rows, start=1):
        yield f"row {number}", {"report": ",".join(cells).strip()}


def _records(path: Path, text: str, delimiter: str, first: int) -> Iterator[tuple[int, list[str]]]:
    number = first - 1
    try:
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, strict=True)
        for number, cells in enumerate(reader, start=first):
            yield number, cells
    except csv.Error as error:
        raise InputError(
            f"{path}, row {number + 1}: its quotation marks don't pair up ({error}). Mend them."
        ) from error


def _json_rows(path: Path, text: str) -> Iterator[tuple[str, dict[str, str]]]:
    for place, pairs in _json_records(path, text):
        fields = _fields([key for key, _ in pairs]) if isinstance(pairs, tuple) else {}
        if not set(fields) & set(TEXTS):
            raise InputError(
                f"{path}, {place}: has no `reference`, `generated` or `report`. Rename its fields."
            )
        yield (
            place,
            {field: _cell(pairs[at][1], field, f"{path}, {place}") for field, at in fields.items()},
        )


def _json_records(path: Path, text: str) -> Iterator[tuple[str, Any]]:
    """Objects come as tuples of pairs, since a dict would hide an id that is given twice."""
    decode, start, values = json.JSONDecoder(object_pairs_hook=tuple).raw_decode, 0, []
    try:
        while (start := json.decoder.WHITESPACE.match(text, start).end()) < len(text):  # type: ignore[attr-defined]
            value, start = decode(text, start)
            values.append(value)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path}, line {error.lineno}: is not JSON ({error.msg}). Mend it there."
        ) from error
    only = values[0] if len(values) == 1 else None
    if isinstance(only, list):
        values = only
    elif isinstance(only, tuple) and not _fields([key for key, _ in only]):
        values = [
            (("id", key), *(own if isinstance(own, tuple) else [("report", own)]))
            for key, own in only
        ]
    return ((f"record {number}", value) for number, value in enumerate(values, start=1))


def _cell(value: Any, field: str, place: str) -> str:
    if isinstance(value, list) and len(value) == 1:
        (value,) = value
    if field not in TEXTS and type(value) in (int, float) and float(value).is_integer():
        value = str(int(value))
    # pandas saves an empty cell as NaN.
    if value is None or value != value:
        return ""
    if not isinstance(value, str):
        raise InputError(f"{place}: its {field} is {value!r:.80}. Make it one string.")
    return value.strip()
