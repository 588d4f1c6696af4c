"""Detects changes to a download's tables. The Snakefile imports this, so it must stay light."""

import json
import logging
from collections.abc import Iterator, Mapping
from hashlib import file_digest, sha256
from pathlib import Path
from typing import Any

from tadect.config.workflow import DatasetSettings
from tadect.datasets.catalog import describe
from tadect.schema.errors import InputError
from tadect.schema.storage import DamageError, read_json, write_json

log = logging.getLogger(__name__)

RECORD = "raw_tables.json"
"""Holds each table's last known hash, and the `baseline`: their digest at the first conversion."""
Hashes = dict[str, dict[str, Any]]


def raw_tables(name: str, root: Path, source: DatasetSettings) -> dict[str, Path]:
    """Return the tables that are on disk, each named by its config key and its path below that."""
    tables = {}
    for key, patterns in describe(name).tables.items():
        location: Path | None = root if key == "root" else getattr(source, key)
        if location is None:
            continue
        if location.is_file():
            tables[key] = location
            # CheXpert Plus's labels are found beside its table of reports.
            location, patterns = (
                location.parent,
                tuple(p for p in patterns if p.endswith("_fixed.json")),
            )
        for path in (path for pattern in patterns for path in _matches(location, pattern)):
            tables[f"{key}/{path.relative_to(location).as_posix()}"] = path
    return tables


def baseline_record(
    name: str, root: Path, source: DatasetSettings, folder: Path
) -> dict[str, Any] | None:
    """Return the record that a first conversion leaves in `folder`, or None if it has one."""
    if (folder / RECORD).is_file():
        return None
    hashes = _hash_tables(raw_tables(name, root, source), {})
    return {"baseline": _digest(hashes), "tables": hashes}


def edited_digest(name: str, root: Path, source: DatasetSettings, folder: Path) -> str | None:
    """Return a digest of the tables' contents, or None if they are as first converted to `folder`.

    A table is read only if its size or its times have changed, and a deleted one counts as
    unchanged. Converting again does not alter the answer, so it can serve as a rule's param.
    """
    path, converted = folder / RECORD, folder / "conversion.json"
    if not (path.is_file() or converted.is_file()):
        return None
    tables = raw_tables(name, root, source)
    if path.is_file():
        record = _read(path)
    elif tables:
        record = _record_from_mtimes(tables, converted)
        _save(record, path)
    else:
        return None
    hashes = _hash_tables(tables, record["tables"])
    if hashes != record["tables"]:
        _save(record | {"tables": hashes}, path)
    digest = _digest(hashes)
    return None if digest == record["baseline"] else digest


def _matches(folder: Path, pattern: str) -> Iterator[Path]:
    """Yield the matching files. A CSV may be gzipped."""
    for spelling in (pattern, f"{pattern}.gz") if pattern.endswith(".csv") else (pattern,):
        yield from (path for path in folder.glob(spelling) if path.is_file())


def _record_from_mtimes(tables: Mapping[str, Path], converted: Path) -> dict[str, Any]:
    """Build the record of a conversion that left none, judging edits by modification time."""
    hashes, converted_at = _hash_tables(tables, {}), converted.stat().st_mtime_ns
    edited = any(path.stat().st_mtime_ns > converted_at for path in tables.values())
    return {"baseline": None if edited else _digest(hashes), "tables": hashes}


def _hash_tables(tables: Mapping[str, Path], known: Hashes) -> Hashes:
    hashes = dict(known)
    for key, path in tables.items():
        try:
            info = path.stat()
            # The change time catches an edit that kept the size and the modification time.
            stat = [info.st_size, info.st_mtime_ns, info.st_ctime_ns]
            if stat != known.get(key, {}).get("stat"):
                with path.open("rb") as file:
                    hashes[key] = {"stat": stat, "sha256": file_digest(file, "sha256").hexdigest()}
        except OSError as error:
            log.warning("%s can't be read (%s), so a change to it goes unnoticed.", path, error)
    return hashes


def _digest(hashes: Hashes) -> str:
    contents = sorted((key, entry["sha256"]) for key, entry in hashes.items())
    return sha256(json.dumps(contents).encode()).hexdigest()[:16]


def _read(path: Path) -> dict[str, Any]:
    try:
        return read_json(path, "raw_tables")
    except DamageError as error:
        raise InputError(f"{error.fault}. Delete it, and run again.") from error


def _save(record: Mapping[str, Any], path: Path) -> None:
    """Save the hashes where that is allowed, since a read-only results folder can be planned."""
    try:
        write_json(record, path, "raw_tables")
    except OSError as error:
        log.warning("%s can't be written (%s), so its tables are read on each call.", path, error)
