"""Reads files of generated or reference reports, in the formats that other projects write."""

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

from tadect.files.csv_records import DELIMITERS, FIELD_SIZE_LIMIT, MAX_HEADER_ROW, normalize_name
from tadect.schema.errors import InputError

COLUMN_ALIASES = {
    "id": ("study id", "id", "image id", "question id", "dicom id", "volumename", "uid"),
    "reference": ("reference", "references", "ref", "refs", "ground truth", "gt", "target"),
    "generated": ("generated", "prediction", "pred", "hypothesis", "hyp", "hyps", "candidate"),
    "report": ("report", "caption", "text"),
    "patient": ("patient id", "subject id"),
}
"""The column names accepted for each field, in order of preference."""
TEXT_FIELDS = ("reference", "generated", "report")


@dataclass(frozen=True)
class ReportFile:
    path: Path
    fields: dict[str, list[str]]

    @property
    def ids(self) -> list[str] | None:
        return self.fields.get("id")

    def texts(self, side: str) -> list[str]:
        """Return the `generated` or `reference` reports, or else the `report` column."""
        if side not in self.fields and "report" not in self.fields:
            raise InputError(
                f"{self.path} has no column `{side}` or `report`. Rename the one that it is."
            )
        return self.fields.get(side) or self.fields["report"]


def read_outputs(path: Path) -> ReportFile:
    """Read CSV, JSON or JSON Lines, R2GenGPT's `{id: [text]}`, or one report on each line."""
    if not path.is_file():
        raise InputError(f"{path} is not a file. Name a CSV, JSON or JSONL file of reports.")
    text = _read_text(path)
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
        row.update({field: _normalize_cell(cell, field) for field, cell in row.items()})
    file = ReportFile(path, {field: [row[field] for _, row in rows] for field in rows[0][1]})
    if repeated := [name for name, count in Counter(file.ids or ()).items() if count > 1]:
        locations = [place for place, row in rows if row["id"] == repeated[0]]
        raise InputError(
            f"{path} repeats {len(repeated)} of its {len(set(file.ids or ()))} ids, such as "
            f"{repeated[0]!r} at {locations[0]} and {locations[1]}. Keep one report for each study."
        )
    return file


def _normalize_cell(cell: str, field: str) -> str:
    """Normalise Unicode to NFC, and repair an id that pandas saved as `123.0`."""
    cell = unicodedata.normalize("NFC", cell)
    return cell if field in TEXT_FIELDS else re.sub(r"^(\d+)[.,]0+$", r"\1", cell)


def _read_text(path: Path) -> str:
    """Decode UTF-8, or the UTF-16 and Windows-1252 that spreadsheets also save."""
    data = path.read_bytes()
    is_utf16 = data[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    for encoding in ("utf-16",) if is_utf16 else ("utf-8-sig", "cp1252"):
        try:
            if "\0" not in (text := data.decode(encoding)):
                return text
        except UnicodeError:
            continue
    raise InputError(f"{path} is not text that can be read. Save it as 'CSV UTF-8'.")


def _match_columns(names: Sequence[str]) -> dict[str, int]:
    normalized = [normalize_name(name) for name in names]
    matches = (
        (field, next((n for n in aliases if n in normalized), None))
        for field, aliases in COLUMN_ALIASES.items()
    )
    return {field: normalized.index(name) for field, name in matches if name}


def _csv_rows(path: Path, text: str) -> Iterator[tuple[str, dict[str, str]]]:
    csv.field_size_limit(FIELD_SIZE_LIMIT)
    first_lines = io.StringIO(text[:100_000], newline="").readlines()[:MAX_HEADER_ROW]
    headers = [
        (_match_columns(cells), number, delimiter, cells)
        for delimiter in DELIMITERS
        for number, line in enumerate(first_lines)
        for cells in csv.reader([line], delimiter=delimiter)
    ]
    fields, skipped, delimiter, names = max(
        headers, key=lambda h: len(h[0]), default=({}, 0, ",", [])
    )
    if not set(fields) & set(TEXT_FIELDS):
        if "id" in fields:
            raise InputError(
                f"{path}, row {skipped + 1}: no column `reference`, `generated` or `report`. "
                "Rename them."
            )
        yield from _lines(path, text)
        return
    known = [normalize_name(name) for name in names]
    if duplicates := [names[i] for i in fields.values() if known.count(known[i]) > 1]:
        raise InputError(
            f"{path}, row {skipped + 1}: has the column {duplicates[0]} twice. Remove one."
        )
    for number, cells in _records(
        path, text[sum(map(len, first_lines[: skipped + 1])) :], delimiter, skipped + 2
    ):
        # In a file of one column, pandas writes an empty report as `""`, and that is no empty row.
        if any(map(str.strip, cells)) or (len(names) == 1 and cells):
            if len(cells) <= max(fields.values()) or any(map(str.strip, cells[len(names) :])):
                raise InputError(
                    f"{path}, row {number}: has {len(cells)} cells, not {len(names)}. Put a report "
                    f"that holds {delimiter!r} in quotation marks."
                )
            yield f"row {number}", {field: cells[i].strip() for field, i in fields.items()}


def _lines(path: Path, text: str) -> Iterator[tuple[str, dict[str, str]]]:
    """Read R2Gen's and CT2Rep's headerless format. An empty line is an empty report."""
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
            f"{path}, row {number + 1}: its quotation marks don't pair up ({error}). Fix them."
        ) from error


def _json_rows(path: Path, text: str) -> Iterator[tuple[str, dict[str, str]]]:
    for place, pairs in _json_records(path, text):
        fields = _match_columns([key for key, _ in pairs]) if isinstance(pairs, tuple) else {}
        if not set(fields) & set(TEXT_FIELDS):
            raise InputError(
                f"{path}, {place}: has no `reference`, `generated` or `report`. Rename its fields."
            )
        yield (
            place,
            {field: _cell(pairs[i][1], field, f"{path}, {place}") for field, i in fields.items()},
        )


def _json_records(path: Path, text: str) -> Iterator[tuple[str, Any]]:
    """Parse the records, with objects as tuples of pairs, since a dict would hide a repeated id."""
    decode, start, values = json.JSONDecoder(object_pairs_hook=tuple).raw_decode, 0, []
    try:
        while (start := json.decoder.WHITESPACE.match(text, start).end()) < len(text):  # type: ignore[attr-defined]
            value, start = decode(text, start)
            values.append(value)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path}, line {error.lineno}: is not JSON ({error.msg}). Fix it there."
        ) from error
    only = values[0] if len(values) == 1 else None
    if isinstance(only, list):
        values = only
    elif isinstance(only, tuple) and not _match_columns([key for key, _ in only]):
        values = [
            (("id", key), *(entry if isinstance(entry, tuple) else [("report", entry)]))
            for key, entry in only
        ]
    return ((f"record {number}", value) for number, value in enumerate(values, start=1))


def _cell(value: Any, field: str, place: str) -> str:
    if isinstance(value, list) and len(value) == 1:
        (value,) = value
    if field not in TEXT_FIELDS and type(value) in (int, float) and float(value).is_integer():
        value = str(int(value))
    # pandas saves an empty cell as NaN.
    if value is None or value != value:
        return ""
    if not isinstance(value, str):
        raise InputError(f"{place}: its {field} is {value!r:.80}. Make it one string.")
    return value.strip()
