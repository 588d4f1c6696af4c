"""MIMIC-CXR's report files, in their archive or unpacked."""

import logging
import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import pandas as pd

from tadect.datasets.sections import report_sections
from tadect.schema.errors import InputError

log = logging.getLogger(__name__)

GET_REPORTS = (
    "Get mimic-cxr-reports.zip from https://physionet.org/content/mimic-cxr/ and set "
    "`datasets.mimic.reports` (or --reports) to it, or to the folder that it was unpacked in."
)
# More than this, and the download or the unpacking was cut short.
FEW_MISSING, MISSING_SHARE = 5, 0.01
READERS, FILES_A_TASK = 4, 500


def find_reports(root: Path, given: Path | None) -> Path:
    """The archive, or the folder that holds `files/`."""
    if given and not given.exists():
        raise InputError(f"{given} does not exist. {GET_REPORTS}")
    place = given.parent if given and given.name == "files" else given or root
    inside = (place / name for name in ("mimic-cxr-reports.zip", "mimic-cxr-reports"))
    return next((path for path in inside if path.exists()), place)


def read_sections(place: Path, names: pd.Series) -> pd.DataFrame:
    """The findings and impression of each named report, indexed like `names`."""
    sections, missing, listed = [], [], names.tolist()
    reports = (_from_folder if place.is_dir() else _from_archive)(place, listed)
    for name, content in zip(listed, reports, strict=True):
        if content is None:
            missing.append(name)
        sections.append(report_sections((content or b"").decode("utf-8-sig", errors="replace")))
    if missing:
        fault = f"{place} lacks {len(missing)} of {len(names)} reports, such as {min(missing)}."
        if len(missing) > min(max(FEW_MISSING, MISSING_SHARE * len(names)), len(names) - 1):
            raise InputError(f"{fault} {GET_REPORTS}")
        log.warning("%s Those studies keep their labels and have no text.", fault)
    return pd.DataFrame(sections, names.index, ["findings", "impression"], dtype="str")


def _from_folder(folder: Path, names: list[str]) -> Iterator[bytes | None]:
    """Several at a time, since the wait for each small file is longer than the work on it."""

    def read(name: str) -> bytes | None:
        try:
            with open(f"{folder}/{name}", "rb", buffering=0) as file:  # noqa: PTH123
                return file.readall()
        except FileNotFoundError:
            return None
        except OSError as error:
            raise InputError(f"{folder}: can't read {name} ({error}). {GET_REPORTS}") from error

    parts = (names[start : start + FILES_A_TASK] for start in range(0, len(names), FILES_A_TASK))
    with ThreadPoolExecutor(READERS) as pool:
        # All are read before any is parsed, or the readers would queue for the interpreter.
        return chain.from_iterable(list(pool.map(lambda part: list(map(read, part)), parts)))


def _from_archive(path: Path, names: list[str]) -> Iterator[bytes | None]:
    try:
        with ZipFile(path) as archive:
            # An archive that was packed again may have a folder above `files/`.
            held = {name[max(name.find("files/p"), 0) :]: name for name in archive.namelist()}
            for name in names:
                yield archive.read(held[name]) if name in held else None
    except (BadZipFile, zlib.error) as error:
        raise InputError(f"{path} is not a whole zip archive ({error}). {GET_REPORTS}") from error
