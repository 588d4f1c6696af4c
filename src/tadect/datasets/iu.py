"""Open-i (IU X-ray), with its MeSH codes and its views."""

import csv
import json
import logging
import tarfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from importlib.resources import files
from itertools import product
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter

from tadect.config.workflow import DatasetSettings
from tadect.datasets.hashing import hash_share
from tadect.datasets.leaks import check_patients
from tadect.datasets.release import Release
from tadect.datasets.sections import clean_text
from tadect.files.csv_files import CsvFile, find_csv
from tadect.files.images.checks import ImageError
from tadect.files.images.loading import load_radiograph
from tadect.schema.concepts import in_inventory_order
from tadect.schema.errors import InputError
from tadect.schema.regions import GLOBAL, join_locations, region_named
from tadect.schema.tables import tuple_frame
from tadect.schema.tuples import STATE_FIELDS, AtomicTuple, State

log = logging.getLogger(__name__)


# Open-i's MeSH codes (`Heading/qualifier/...`) as tuples, by the table in `iu_mesh.csv`.

SOURCE = "mesh"
RULES = list(csv.DictReader((files(__package__) / "iu_mesh.csv").read_text("utf-8").splitlines()))
CONCEPTS = in_inventory_order(rule["concept"] for rule in RULES)
SIDES_OF = {
    "right": {"right"},
    "left": {"left"},
    "bilateral": {"right", "left"},
    "lingula": {"left"},
}
ZONE_OF = {
    "apex": "upper",
    "upper lobe": "upper",
    "middle lobe": "middle",
    "lingula": "middle",
    "hilum": "middle",
    "lower lobe": "lower",
    "base": "lower",
    "costophrenic angle": "lower",
    "retrocardiac": "lower",
}

Location = tuple[str | None, str | None]


def _terms(code: str) -> list[str]:
    return [" ".join(term.lower().split()) for term in code.split("/")]


def is_indexed(codes: Iterable[str]) -> bool:
    """Return whether the study was coded. `No Indexing` does not mean that it is normal."""
    return any(_terms(code)[0] not in ("", "no indexing") for code in codes)


def _locations(codes: Iterable[str]) -> dict[str, set[Location]]:
    """Return the (side, zone) pairs of each coded concept; either may be None."""
    locations: dict[str, set[Location]] = defaultdict(set)
    for heading, *qualifiers in map(_terms, codes):
        sides = {side for term in qualifiers for side in SIDES_OF.get(term, ())}
        zones = {ZONE_OF[term] for term in qualifiers if term in ZONE_OF}
        for rule in RULES:
            needed = rule["with_any_of"]
            qualified = not needed or set(needed.split("|")) & set(qualifiers)
            if rule["heading"].lower() == heading and qualified:
                locations[rule["concept"]] |= set(product(sides or [None], zones or [None]))
    return locations


def mesh_tuples(codes_by_study: Mapping[str, Sequence[str]]) -> pd.DataFrame:
    """Return each concept's global tuple, with its sides and zones, and its regional tuples."""
    rows, sides, zones = [], [], []
    for study, codes in codes_by_study.items():
        coded = _locations(codes)
        for concept in CONCEPTS if is_indexed(codes) else ():
            locations = coded.get(concept, set())
            fields = STATE_FIELDS[State.POSITIVE if locations else State.NEGATIVE]
            by_region = {region_named(*location): {location} for location in locations} | {
                GLOBAL: locations
            }
            for region, region_locations in by_region.items():
                rows.append((study, SOURCE, AtomicTuple(concept, region, *fields)))
                side, zone = join_locations(region_locations)
                sides.append(side)
                zones.append(zone)
    return tuple_frame(rows).assign(side=sides, zone=zones)


# Guess which of Open-i's radiographs are frontal and which are lateral, from their pixels.

THUMBNAIL_SIZE = 32
DECODING_THREADS = 4
# The score and both thresholds were chosen on the training split. A study's best image gets the
# benefit of the doubt, since a study without a frontal is left out.
MIN_FRONTAL_SCORE = 0.75
MAX_LATERAL_SCORE = 0.9


def guess_views(paths: Mapping[str, Path]) -> dict[str, str]:
    """Return the view of each image id. An image whose view is not clear is `unknown`."""
    studies: dict[str, dict[str, float | None]] = defaultdict(dict)
    image_ids = sorted(paths)
    # Decoding takes most of the time, and Pillow releases the GIL for it.
    with ThreadPoolExecutor(DECODING_THREADS) as pool:
        scored = pool.map(_score_file, [paths[image] for image in image_ids])
        for image, score in zip(image_ids, scored, strict=True):
            studies[image.split("_")[0]][image] = score
    views = {image: view for scores in studies.values() for image, view in _assign(scores).items()}
    counts = Counter(views.values())
    log.info(
        "The guessed views are %d frontal, %d lateral and %d unknown.",
        *(counts[view] for view in ("frontal", "lateral", "unknown")),
    )
    return views


def first_images_as_frontal(paths: Mapping[str, Path]) -> dict[str, str]:
    """Return a rougher guess that opens no file: each study's first image by id is frontal."""
    first = {image.split("_")[0]: image for image in sorted(paths, reverse=True)}
    return dict.fromkeys(first.values(), "frontal")


def frontal_score(thumbnail: np.ndarray) -> float:
    """Score a [32, 32] radiograph: a typical frontal gets 1.4, and a typical lateral 0.4."""
    if not np.ptp(thumbnail) > 0:
        return 0.0
    return _mirror_symmetry(thumbnail) + _mediastinal_contrast(thumbnail) / 3


def _mirror_symmetry(thumbnail: np.ndarray) -> float:
    """Return the best correlation with the mirror image, over vertical axes near the centre."""
    # The high-pass filter removes the bright abdomen, which is symmetric in both views.
    detail = thumbnail - gaussian_filter(thumbnail, sigma=3)
    crops = (detail[:, max(shift, 0) : THUMBNAIL_SIZE + min(shift, 0)] for shift in range(-8, 9))
    centred = (crop - crop.mean() for crop in crops)
    return max(float((crop * crop[:, ::-1]).sum() / ((crop**2).sum() + 1e-12)) for crop in centred)


def _mediastinal_contrast(thumbnail: np.ndarray) -> float:
    """Return how much brighter the upper chest's midline is than both lungs, in image SDs."""
    profile = thumbnail[8:16].mean(axis=0)
    right_lung, mediastinum, left_lung = profile[6:13], profile[13:19], profile[19:26]
    return float((mediastinum.max() - max(right_lung.min(), left_lung.min())) / thumbnail.std())


def _score_file(path: Path) -> float | None:
    try:
        return frontal_score(load_radiograph(path, THUMBNAIL_SIZE)[0])
    except ImageError as error:
        log.warning("%s is %s. Its pixels can't tell its view.", path, error)
        return None


def _assign(scores: Mapping[str, float | None]) -> dict[str, str]:
    """Return the views of one study's images, of which at most one is frontal."""
    readable = {image: score for image, score in scores.items() if score is not None}
    views = dict.fromkeys(scores, "unknown")
    views |= {image: "lateral" for image, score in readable.items() if score < MAX_LATERAL_SCORE}
    if readable and max(readable.values()) >= MIN_FRONTAL_SCORE:
        views[max(readable, key=readable.__getitem__)] = "frontal"
    elif unreadable := scores.keys() - readable.keys():
        # The cache then lists the file among its exclusions, so the study is not lost unseen.
        views[min(unreadable)] = "frontal"
    return views


# Open-i (IU X-ray): the NLM release, whole or in part, or the Kaggle edition.

REPORTS_ARCHIVE = "NLMCXR_reports.tgz"
TEXTS = ("findings", "impression", "indication")
R2GEN_SPLITS = {"train": "train", "val": "validate", "test": "test"}


@dataclass(frozen=True)
class Report:
    study_id: str
    findings: str | None
    impression: str | None
    indication: str | None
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
    if source.split_file:
        images = _r2gen_pairs(root, images, quick)
    return Release(studies, images, mesh_tuples({r.study_id: r.codes for r in reports}))


def read_indications(
    root: Path, source: DatasetSettings, studies: pd.DataFrame
) -> dict[str, str | None]:
    return {report.study_id: report.indication for report in _read_reports(root)}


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


def _r2gen_pairs(root: Path, images: pd.DataFrame, quick: bool) -> pd.DataFrame:
    """Keep each study's first two images, which R2Gen takes whatever their views.

    The more frontal one serves as the frontal, and the other as the lateral.
    """
    pairs = images.sort_values("image_id").groupby("study_id").head(2)
    rank = (pairs["view"] == "frontal").astype(float)
    if not quick:
        undecided = rank.groupby(pairs["study_id"]).transform("sum") != 1
        rank[undecided] = [_score_file(root / path) or 0 for path in pairs["path"][undecided]]
    is_frontal = pairs.index.isin(rank.groupby(pairs["study_id"]).idxmax())
    return pairs.assign(view=np.where(is_frontal, "frontal", "lateral"))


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
        table = CsvFile.find(root, "indiana_reports.csv", columns, ["indication"])
        table.ids("uid")
        table.check_pattern("uid", r"[1-9]\d*", "a whole number")
        table.check_unique("uid")
        for row in table.rows.to_dict("records"):
            findings, impression, indication = (clean_text(row.get(name)) for name in TEXTS)
            yield Report(
                f"CXR{row['uid']}", findings, impression, indication, row["MeSH"].split(";")
            )


def _parse_xml(content: bytes, path: Path) -> Report:
    try:
        citation = ElementTree.fromstring(content)
    except ElementTree.ParseError as error:
        raise InputError(f"{path} is not XML ({error}). Download the reports again.") from error
    identifier = citation.find("uId[@id]")
    if identifier is None:
        raise InputError(f"{path} has no uId, so it is not an Open-i report. Move it away.")
    findings, impression, indication = (
        clean_text(citation.findtext(f".//AbstractText[@Label='{name.upper()}']")) for name in TEXTS
    )
    codes = [code.text or "" for code in citation.findall("MeSH/major")]
    images = tuple(_image_id(image.attrib["id"]) for image in citation.findall("parentImage[@id]"))
    return Report(identifier.attrib["id"], findings, impression, indication, codes, images)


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
