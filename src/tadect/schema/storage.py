"""Stored files: atomic writes, their format's version, and checksums that notice damage."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from hashlib import file_digest, sha256
from pathlib import Path
from stat import S_IMODE
from threading import get_ident
from typing import TYPE_CHECKING, Any

from safetensors import SafetensorError, safe_open

from tadect.schema.errors import InputError

if TYPE_CHECKING:
    import pandas as pd


# Atomic writes, and the version that every stored file carries.

FORMAT_VERSIONS = {
    "studies": 1,
    "images": 1,
    "tuples": 1,
    "boxes": 1,
    "splits": 1,
    "indications": 1,
    "priors": 1,
    "counts": 1,
    "raw_tables": 1,
    "exclusions": 1,
    "cache_contents": 1,
    "cache_index": 1,
    "tokens": 1,
    "checkpoint": 2,
    "checksums": 1,
    "progress": 1,
    "finished": 1,
    "provenance": 1,
    "set_aside": 1,
    "model": 1,
    "run": 2,
    "image_check": 1,
    "training_set": 1,
    "metrics": 1,
    "probabilities": 1,
    "reports": 1,
    "decoding": 1,
    "parts": 1,
    "grid_occlusion": 1,
    "fine_occlusion": 1,
    "box_occlusion": 1,
    "saliency": 1,
    "degraded": 1,
    "case": 1,
    "labelers": 1,
    "label_source": 1,
    "scorer": 1,
    "radgraph": 1,
    "chexbert": 1,
    "radeval_bertscore": 1,
    "radeval_f1chexbert": 1,
    "radeval_radgraph": 1,
    "radeval_radcliq": 1,
    "radeval_green": 1,
    "radeval_ratescore": 1,
    "semantics": 1,
    "text_scores": 1,
    "paraphrases": 1,
    "scores": 1,
    "predictions": 2,
    "benchmark": 1,
    "selftest": 1,
    "plan": 1,
    "printed_table": 1,
    "reader_key": 1,
    "ratings": 1,
}
REMAKE = "Copy it again, or move it away and run the workflow again."


class DamageError(InputError):
    """A stored file is not what was written."""

    def __init__(self, path: Path, cause: object, cure: str = REMAKE) -> None:
        super().__init__(path, str(cause), cure)
        self.fault, self.cure = f"{path} is damaged ({' '.join(str(cause).split()):.200})", cure

    def __str__(self) -> str:
        return f"{self.fault}. {self.cure}"


def stamp(kind: str) -> dict[str, str]:
    return {"tadect_format": kind, "tadect_version": str(FORMAT_VERSIONS[kind])}


def check_stamp(metadata: Mapping[str, Any], kind: str, path: Path) -> None:
    if metadata.get("tadect_format") != kind:
        raise InputError(f"{path} is not a tadect '{kind}' file. Move it away and run again.")
    if int(metadata["tadect_version"]) > FORMAT_VERSIONS[kind]:
        raise InputError(
            f"{path} has format version {metadata['tadect_version']}, and this tadect reads up to "
            f"{FORMAT_VERSIONS[kind]}. Upgrade tadect."
        )


def follow_umask(path: Path) -> None:
    """Give a file the mode of any new file beside it. safetensors writes its own as 0600."""
    # A probe file is used, since `os.umask` can't be read without being set, and ignores ACLs.
    probe = path.with_name(f".mode.{os.getpid()}.{get_ident()}")
    probe.touch()
    try:
        mode = S_IMODE(probe.stat().st_mode)
    finally:
        probe.unlink()
    if S_IMODE(path.stat().st_mode) != mode:
        path.chmod(mode)


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` once it is completely written and synced."""
    path.parent.mkdir(parents=True, exist_ok=True)
    tmp_path = path.with_name(f".{path.stem}.{os.getpid()}{path.suffix}")
    # A killed process with this id may have left a hard link here, which a write would go through.
    tmp_path.unlink(missing_ok=True)
    try:
        yield tmp_path
        follow_umask(tmp_path)
        with tmp_path.open("rb+") as file:
            os.fsync(file.fileno())
        tmp_path.replace(path)
    finally:
        tmp_path.unlink(missing_ok=True)


def write_text(text: str, path: Path) -> None:
    with atomic(path) as tmp_path:
        tmp_path.write_text(text, encoding="utf-8")


def write_parquet(frame: pd.DataFrame, path: Path, kind: str) -> None:
    # Imported here, so that the models' code, which stores no table, runs without pyarrow.
    import pyarrow as pa
    import pyarrow.parquet as pq

    table = pa.Table.from_pandas(frame, preserve_index=False)
    with atomic(path) as tmp_path:
        pq.write_table(table.replace_schema_metadata(stamp(kind)), tmp_path)


def read_parquet(path: Path, kind: str) -> pd.DataFrame:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        table = pq.read_table(path)
    except pa.ArrowInvalid as error:
        raise DamageError(path, error) from error
    metadata = table.schema.metadata or {}
    check_stamp({key.decode(): value.decode() for key, value in metadata.items()}, kind, path)
    return table.to_pandas()


def read_table(folder: Path, kind: str) -> pd.DataFrame:
    return read_parquet(folder / f"{kind}.parquet", kind)


def write_json(record: Mapping[str, Any], path: Path, kind: str) -> None:
    write_text(json.dumps({**stamp(kind), **record}, indent=2) + "\n", path)


def read_json(path: Path, kind: str) -> dict[str, Any]:
    try:
        record = json.loads(path.read_text("utf-8"))
    except ValueError as error:
        raise DamageError(path, error) from error
    check_stamp(record, kind, path)
    return {key: value for key, value in record.items() if key not in stamp(kind)}


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()


def fingerprint(path: Path) -> str:
    return file_hash(path)[:12]


# Notices damage to stored weights. It needs no torch, so `tadect status` can use it.

BLANK = "0" * 64
"""Stands in a file's `sha256` while the file is hashed, since no hash can cover itself."""
CHECKSUMS_FILE = "tadect_checksums.json"
CURE = "Copy it again. In its workflow, `--forcerun train` restores the run or trains it again."


def seal_weights(path: Path) -> None:
    """Fill in the `sha256` of a safetensors file that was saved with `BLANK` there."""
    checksum, position = file_hash(path), _header(path).index(_field(BLANK))
    with path.open("rb+") as file:
        file.seek(position)
        file.write(_field(checksum))


def check_weights(path: Path) -> None:
    """Raise if a checkpoint is damaged. Of format 1, which has no checksum, only if it is cut."""
    metadata = read_metadata(path)
    if checksum := metadata.get("sha256"):
        header = _header(path)
        digest = sha256(header.replace(_field(checksum), _field(BLANK)))
        with path.open("rb") as file:
            file.seek(len(header))
            if file_digest(file, lambda: digest).hexdigest() != checksum:
                raise DamageError(path, "its checksum is wrong", CURE)
    check_stamp(metadata, "checkpoint", path)
    if not checksum and metadata["tadect_version"] != "1":
        raise DamageError(path, "it has lost its checksum", CURE)


def read_metadata(path: Path) -> dict[str, str]:
    try:
        with safe_open(path, "numpy") as file:
            return file.metadata() or {}
    except SafetensorError as error:
        raise DamageError(path, error, CURE) from error


def seal_folder(folder: Path) -> None:
    """List the checksums of a decoder's files beside them, so that they move together."""
    files = (path for path in sorted(folder.iterdir()) if path.name != CHECKSUMS_FILE)
    hashes = {path.name: file_hash(path) for path in files if path.is_file()}
    write_json({"sha256": hashes}, folder / CHECKSUMS_FILE, "checksums")


def check_folder(folder: Path) -> None:
    """Raise if a decoder's folder is damaged. One that is absent is not."""
    if (folder / CHECKSUMS_FILE).is_file():
        present = {path.name: path for path in folder.iterdir()}
        for name, checksum in read_json(folder / CHECKSUMS_FILE, "checksums")["sha256"].items():
            if name not in present:
                raise DamageError(folder, f"it has lost {name}", CURE)
            if file_hash(present[name]) != checksum:
                raise DamageError(present[name], "its checksum is wrong", CURE)
        return
    for path in folder.glob("*.safetensors"):
        read_metadata(path)
    for path in folder.glob("*.json"):
        try:
            json.loads(path.read_bytes())
        except ValueError as error:
            raise DamageError(path, error, CURE) from error


def damage_of(check: Callable[[], object]) -> DamageError | None:
    try:
        check()
    except DamageError as error:
        return error
    return None


def _header(path: Path) -> bytes:
    with path.open("rb") as file:
        length = file.read(8)
        return length + file.read(int.from_bytes(length, "little"))


def _field(checksum: str) -> bytes:
    return f'"sha256":"{checksum}"'.encode()
