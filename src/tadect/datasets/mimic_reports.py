"""MIMIC-CXR's report files, in their archive or unpacked."""

import logging
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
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


def find_reports(root: Path, given: Path | None) -> Path:
    """The archive, or the folder that holds `files/`."""
    if given and not given.exists():
        raise InputError(f"{given} does not exist. {GET_REPORTS}")
    place = given.parent if given and given.name == "files" else given or root
    inside = (place / name for name in ("mimic-cxr-reports.zip", "mimic-cxr-reports"))
    return next((path for path in inside if path.exists()), place)


def read_sections(place: Path, names: pd.Series) -> pd.DataFrame:
    """The findings and impression of each named report, indexed like `names`."""
    sections, missing = [], []
    with _opened(place) as read:
        for name in names.tolist():
            try:
                text = read(name).decode("utf-8-sig", errors="replace")
            except (KeyError, FileNotFoundError):
                text = ""
                missing.append(name)
            except (OSError, BadZipFile, zlib.error) as error:
                raise InputError(f"{place}: can't read {name} ({error}). {GET_REPORTS}") from error
            sections.append(report_sections(text))
    if missing:
        fault = f"{place} lacks {len(missing)} of {len(names)} reports, such as {min(missing)}."
        if len(missing) > min(max(FEW_MISSING, MISSING_SHARE * len(names)), len(names) - 1):
            raise InputError(f"{fault} {GET_REPORTS}")
        log.warning("%s Those studies keep their labels and have no text.", fault)
    return pd.DataFrame(sections, names.index, ["findings", "impression"], dtype="str")


@contextmanager
def _opened(place: Path) -> Iterator[Callable[[str], bytes]]:
    if place.is_dir():
        yield lambda name: (place / name).read_bytes()
        return
    try:
        archive = ZipFile(place)
    except BadZipFile as error:
        raise InputError(f"{place} is not a whole zip archive. {GET_REPORTS}") from error
    with archive:
        # An archive that was packed again may have a folder above `files/`.
        first = next((name for name in archive.namelist() if "files/p" in name), "")
        prefix = first.partition("files/p")[0]
        yield lambda name: archive.read(prefix + name)
