"""Reads a user's table by its content, since a file's ending is often wrong."""

import re
from pathlib import Path

from tadect.files.tables.delimited import read_delimited
from tadect.files.tables.json_tables import read_json
from tadect.files.tables.table import Expected, Table, decode, read_bytes, suffix_of
from tadect.schema.errors import InputError
from tadect.schema.paths import RECORD_FILE, REPORTS_FILE

ZIP_MAGIC, OLD_EXCEL_MAGIC = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
PARQUET_MAGIC = b"PAR1\x15"
JSON_SUFFIXES = {".json", ".jsonl", ".ndjson"}
_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"|\s*\[\s*"')
_WEB_PAGE = re.compile(r"\s*<(!doctype|html|\?xml|table)", re.I)


def read_user_table(path: Path, expected: Expected) -> Table:
    """Read a file, a run's folder, or a folder with a `.txt` file for each study."""
    if (path / REPORTS_FILE).is_file():
        path /= REPORTS_FILE
    elif (path / RECORD_FILE).is_file():
        raise InputError(f"{path} is a run without reports. Run `snakemake {path / REPORTS_FILE}`.")
    if not path.exists():
        raise InputError(f"{path} does not exist. Name a CSV, Excel, JSON or JSON Lines file.")
    table = _read_folder(path, expected) if path.is_dir() else _read_file(path, expected)
    if not len(table):
        raise InputError(f"{path} has no rows. Check that it was saved whole.")
    return table


def _read_file(path: Path, expected: Expected) -> Table:
    data = read_bytes(path)
    if data.startswith(ZIP_MAGIC):
        # Imported here, since openpyxl is slow to load.
        from tadect.files.tables.workbooks import read_workbook

        return read_workbook(path, data, expected)
    if data.startswith(PARQUET_MAGIC):
        from tadect.files.tables.parquet import read_parquet_table

        return read_parquet_table(path, data)
    if data.startswith(OLD_EXCEL_MAGIC):
        raise InputError(
            f"{path} is an Excel 97-2003 workbook, or has a password. Save it as .xlsx without one."
        )
    text = decode(path, data, expected.encoding, expected.encoding_option)
    del data
    suffix = suffix_of(path)
    if not text.strip() and not (expected.one_report and suffix == ".txt"):
        raise InputError(f"{path} is empty. Check that it was saved whole.")
    if _WEB_PAGE.match(text):
        raise InputError(f"{path} is a web page or XML, not a table. Save it as 'CSV UTF-8'.")
    if suffix in JSON_SUFFIXES or _JSON_START.match(text):
        return read_json(path, text, expected)
    return read_delimited(path, text, expected)


def _read_folder(folder: Path, expected: Expected) -> Table:
    files = [
        file
        for file in sorted(folder.rglob("*"))
        if file.suffix.lower() == ".txt"
        and not any(part.startswith(".") for part in file.relative_to(folder).parts)
        and not file.is_dir()
    ]
    if not files:
        raise InputError(f"{folder} holds no reports. Put a .txt file for each study in it.")
    texts = [decode(f, read_bytes(f), expected.encoding, expected.encoding_option) for f in files]
    columns = [[file.stem for file in files], texts]
    return Table(folder, ["study_id", "report"], columns, range(1, len(files) + 1), files=files)
