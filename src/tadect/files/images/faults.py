"""Why an image can't be used, in words for the file of exclusions."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from math import prod
from pathlib import Path

# 8,192 pixels square, and 4,096 slices of 1,024 square: well above what the releases hold.
MAX_PIXELS = 2**26
MAX_VOXELS = 2**32
MISSING = "missing"


class ImageFault(Exception):
    """The message completes "The file is …"."""


def check_size(shape: tuple[int, ...], limit: int) -> None:
    """Called on a header's word, before any pixel is read."""
    if prod(map(int, shape)) > limit:
        raise ImageFault(f"too large: {' x '.join(map(str, shape))}, over the limit of {limit:,}")


@contextmanager
def faults_named(path: Path) -> Iterator[bytes]:
    """Yield the file's first bytes, and turn whatever goes wrong in decoding into an ImageFault."""
    try:
        with path.open("rb") as file:
            start = file.read(256)
    except (FileNotFoundError, NotADirectoryError):
        raise ImageFault(MISSING) from None
    except (PermissionError, IsADirectoryError) as error:
        raise ImageFault(f"not readable: {error.strerror}") from error
    if not start:
        raise ImageFault("empty: it has zero bytes")
    if start.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<") and start[128:132] != b"DICM":
        raise ImageFault("a web page, such as a login form, and not an image")
    if start.startswith(b"version https://git-lfs"):
        raise ImageFault("a Git LFS pointer, and not the image that it points to")
    try:
        yield start
    except (ImageFault, MemoryError):
        raise
    except Exception as error:
        # A failing disk or network says nothing of the file, and must not shrink the dataset.
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            raise
        # Four decoders, each with errors of many classes.
        cause = " ".join(str(error).replace(str(path), path.name).split())[-160:]
        raise ImageFault(f"truncated or damaged: {cause or type(error).__name__}") from error
