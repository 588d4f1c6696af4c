"""A user's own reports: a CSV file, a JSON Lines file, or text files in a folder."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path

from tadect.files.csv_files import CsvFile
from tadect.schema.errors import InputError

FIELDS = ("study_id", "report")
_LINE_FORM = 'Write one object a line, like {"study_id": "1", "report": "No edema."}.'

Entry = tuple[str, str, str]
"""A report's location in its file, its study id, and its text."""


def read_reports(path: Path) -> dict[str, str]:
    """Map study ids to reports, in the given order. A text file's id is its stem."""
    if not path.exists():
        raise InputError(f"{path} does not exist. Name a CSV or JSONL file, or a folder of .txt.")
    if path.is_dir():
        texts = (file for file in sorted(path.rglob("*")) if _is_report(file, path))
        return _by_id(path, map(_text_entry, texts))
    if path.suffix.lower() == ".txt":
        return _by_id(path, [_text_entry(path)])
    if path.suffix.lower() in (".jsonl", ".ndjson", ".json"):
        return _by_id(path, _json_entries(path))
    table = CsvFile(path, FIELDS)
    ids = table.ids("study_id")
    table.check_unique("study_id")
    return dict(zip(ids, table.rows["report"], strict=True))


def _by_id(path: Path, entries: Iterable[Entry]) -> dict[str, str]:
    reports: dict[str, str] = {}
    locations: dict[str, str] = {}
    for location, study_id, report in entries:
        if study_id in reports:
            raise InputError(
                f"{location}: study {study_id!r} was already given at {locations[study_id]}. "
                "Give each report an id of its own."
            )
        reports[study_id], locations[study_id] = report, location
    if not reports:
        hint = "Put one .txt file for each study in it." if path.is_dir() else _LINE_FORM
        raise InputError(f"{path} holds no reports. {hint}")
    return reports


def _is_report(file: Path, folder: Path) -> bool:
    hidden = any(part.startswith(".") for part in file.relative_to(folder).parts)
    return file.suffix.lower() == ".txt" and not hidden and file.is_file()


def _read_text(path: Path) -> str:
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    if "\0" in text:  # UTF-16 with no mark decodes, and would be labelled as an empty report
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.")
    return text


def _text_entry(path: Path) -> Entry:
    return str(path), path.stem, _read_text(path)


def _json_entries(path: Path) -> Iterator[Entry]:
    for number, line in enumerate(_read_text(path).split("\n"), start=1):
        if line.strip():
            yield _json_entry(f"{path}, line {number}", line)


def _json_entry(location: str, line: str) -> Entry:
    try:
        record = json.loads(line)
    except ValueError as error:
        raise InputError(f"{location}: is not JSON ({error}). {_LINE_FORM}") from error
    if missing := [name for name in FIELDS if not isinstance(record, dict) or name not in record]:
        raise InputError(f"{location}: has no {' or '.join(missing)}. {_LINE_FORM}")
    study_id, report = record["study_id"], record["report"]
    # pandas writes a column of whole numbers as 123.0 once it has held a blank.
    if isinstance(study_id, float) and study_id.is_integer() and abs(study_id) < 2**53:
        study_id = int(study_id)
    if type(study_id) not in (str, int) or not str(study_id).strip():
        raise InputError(
            f"{location}: study_id is {study_id!r:.100}. Make it text or a whole number."
        )
    if not isinstance(report, str | None):
        raise InputError(f"{location}: report is {report!r:.100}. Make it one string.")
    return location, str(study_id).strip(), report or ""
