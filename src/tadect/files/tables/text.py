"""A user's file as text."""

import gzip
import zlib
from pathlib import Path

from tadect.files.tables.limits import check_bytes
from tadect.schema.errors import InputError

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
