"""Open-i (IU X-ray): the NLM release, whole or in part, or the Kaggle edition."""

import json
import logging
import tarfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd

from tadect.config.workflow import DatasetSettings
from tadect.datasets.hashing import hash_share
from tadect.datasets.iu_mesh import SOURCE, is_indexed, mesh_tuples
from tadect.datasets.iu_views import first_images_as_frontal, guess_views
from tadect.datasets.leaks import check_patients
from tadect.datasets.release import Release
from tadect.datasets.sections import clean_text
from tadect.files.csv_files import CsvFile, find_csv
from tadect.schema.errors import InputError

log = logging.getLogger(__name__)

REPORTS_ARCHIVE = "NLMCXR_reports.tgz"
R2GEN_SPLITS = {"train": "train", "val": "validate", "test": "test"}


@dataclass(frozen=True)
class Report:
    study_id: str
    findings: str | None
    impression: str | None
    codes: list[str]
    image_ids: tuple[str, ...] = ()
    """The images that the XML lists. Kaggle's table of reports lists none."""


def read(root: Path, source: DatasetSettings, quick: bool = False) -> Release:
    reports = list(_read_reports(root))
    if source.split_file:
        splits = _r2gen_splits(source.split_file)
        log.info("keeping the %d studies that %s lists", len(splits), source.split_file)
    else:
        splits = {report.study_id: _hashed_split(report.study_id) for report in reports}
    reports = [report for report in reports if report.study_id in splits]
    sources = [SOURCE if is_indexed(r.codes) else "" for r in reports]
    # The release has no patient ids: its publishers kept one study for each patient.
    studies = pd.DataFrame(
        [
            (r.study_id, splits[r.study_id], r.findings, r.impression, name)
            for r, name in zip(reports, sources, strict=True)
        ],
        columns=["study_id", "split", "findings", "impression", "label_sources"],
    ).assign(patient_id=lambda frame: frame["study_id"])
    images = _image_table(root, set(studies["study_id"]), quick)
    return Release(studies, images, mesh_tuples({r.study_id: r.codes for r in reports}))


def listed_images(root: Path) -> dict[str, tuple[str, ...]]:
    """Return the image ids that each study's report lists, whether or not they are on disk."""
    return {report.study_id: report.image_ids for report in _read_reports(root)}


def _hashed_split(study_id: str) -> str:
    share = hash_share("iu", study_id)
    return "train" if share < 0.7 else "validate" if share < 0.8 else "test"


def _r2gen_splits(path: Path) -> dict[str, str]:
    try:
        parts = json.loads(path.read_bytes())
        listed = [
            (entry["id"].split("_")[0], split)
            for part, split in R2GEN_SPLITS.items()
            for entry in parts[part]
        ]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{path} is not R2Gen's annotation.json ({error!r}). Point `datasets.iu.split_file` "
            "at that file, or set it to null."
        ) from error
    check_patients(pd.DataFrame(listed, columns=["patient_id", "split"]), path)
    return dict(listed)


def _read_reports(root: Path) -> Iterator[Report]:
    # The archive comes first, since an unpacked folder may be incomplete.
    if (archive := root / REPORTS_ARCHIVE).is_file():
        try:
            with tarfile.open(archive) as tar:
                for member in tar:
                    if member.name.endswith(".xml") and (file := tar.extractfile(member)):
                        yield _parse_xml(file.read(), archive / member.name)
        except (tarfile.TarError, EOFError) as error:
            raise InputError(f"{archive} is damaged ({error}). Download it again.") from error
    elif (folder := root / "ecgen-radiology").is_dir():
        yield from (_parse_xml(path.read_bytes(), path) for path in folder.glob("*.xml"))
    else:
        columns = ["uid", "findings", "impression", "MeSH"]
        table = CsvFile.find(root, "indiana_reports.csv", columns)
        table.ids("uid")
        table.check_pattern("uid", r"[1-9]\d*", "a whole number")
        table.check_unique("uid")
        for uid, findings, impression, codes in table.rows.itertuples(index=False):
            yield Report(
                f"CXR{uid}", clean_text(findings), clean_text(impression), codes.split(";")
            )


def _parse_xml(content: bytes, path: Path) -> Report:
    try:
        citation = ElementTree.fromstring(content)
    except ElementTree.ParseError as error:
        raise InputError(f"{path} is not XML ({error}). Download the reports again.") from error
    identifier = citation.find("uId[@id]")
    if identifier is None:
        raise InputError(f"{path} has no uId, so it is not an Open-i report. Move it away.")
    findings, impression = (
        clean_text(citation.findtext(f".//AbstractText[@Label='{label}']"))
        for label in ("FINDINGS", "IMPRESSION")
    )
    codes = [code.text or "" for code in citation.findall("MeSH/major")]
    images = tuple(_image_id(image.attrib["id"]) for image in citation.findall("parentImage[@id]"))
    return Report(identifier.attrib["id"], findings, impression, codes, images)


def _image_id(file_name: str) -> str:
    """Return one id for both `CXR1_1_IM-0001-4001.png` and Kaggle's `1_IM-0001-4001.dcm.png`."""
    stem = file_name.split(".")[0]
    study, _, image = stem.removeprefix("CXR").partition("_")
    return f"CXR{study}_{image[image.find('IM-') :]}"


def is_image_name(name: str) -> bool:
    """Tell a radiograph's file name from those of other files, such as macOS's `._` copies."""
    has_image_suffix = name.lower().endswith((".png", ".jpg", ".jpeg"))
    return has_image_suffix and "_IM-" in name and not name.startswith(".")


def find_images(root: Path) -> dict[str, Path]:
    """Return the path of each image id on disk. A partial copy lacks some that the reports list."""
    return {
        _image_id(path.name): path
        for folder in (".", "*", "images/images_normalized")
        for path in sorted(root.glob(f"{folder}/*_IM-*"))
        if is_image_name(path.name)
    }


def read_projections(root: Path) -> dict[str, str] | None:
    """Return the view of each image id in Kaggle's table, or None if the root has no such table."""
    if not (path := find_csv([root], "indiana_projections.csv")):
        return None
    table = CsvFile(path, ["filename", "projection"])
    table.check_pattern("filename", r"\S+_IM-\S+", "like 1_IM-0001-4001.dcm.png")
    views = table.rows["projection"].str.lower()
    table.check("projection", views.isin(["frontal", "lateral"]), "Frontal or Lateral")
    return dict(zip(table.rows["filename"].map(_image_id), views, strict=True))


def _image_table(root: Path, study_ids: set[str], quick: bool) -> pd.DataFrame:
    on_disk = find_images(root)
    paths = {image: path for image, path in on_disk.items() if image.split("_")[0] in study_ids}
    relative = [path.relative_to(root).as_posix() for path in paths.values()]
    images = pd.DataFrame({"image_id": list(paths), "path": relative}, dtype="str")
    return images.assign(
        study_id=images["image_id"].str.split("_").str[0],
        view=images["image_id"].map(_views(root, paths, quick)).fillna("unknown"),
    )


def _views(root: Path, paths: dict[str, Path], quick: bool) -> dict[str, str]:
    if views := read_projections(root):
        return views
    log.warning(
        "The release names no views, so they are guessed from %s, and some will be wrong. "
        "Put the Kaggle edition's indiana_projections.csv in %s to be sure.",
        "the image ids for this check and from the pixels in a run" if quick else "the pixels",
        root,
    )
    return first_images_as_frontal(paths) if quick else guess_views(paths)
