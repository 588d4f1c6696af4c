"""Downloads and unpacks whatever a folder lacks of Open-i."""

import logging
import shutil
import tarfile
from itertools import chain
from pathlib import Path

from filelock import FileLock, Timeout
from tqdm import tqdm

from tadect.datasets import iu
from tadect.datasets.download import archive_error, download_archive
from tadect.datasets.sources import why_missing
from tadect.schema.errors import InputError
from tadect.schema.storage import atomic

log = logging.getLogger(__name__)

IMAGES_ARCHIVE = "NLMCXR_png.tgz"
IMAGES_FOLDER = "NLMCXR_png"
CREDIT = (
    "Open-i's chest X-ray collection is Indiana University's (Demner-Fushman et al., JAMIA 2016). "
    "Its licence is CC BY-NC-ND 4.0: give credit, make no commercial use of it, and share no "
    "altered copy. See https://creativecommons.org/licenses/by-nc-nd/4.0/"
)


def download(root: Path, base_url: str) -> None:
    """Make `root` a complete dataset root. A complete one is not written to."""
    log.info(CREDIT)
    if _has_reports(root) and _has_images(root):
        log.info("%s already holds the reports and their images.", root)
        return
    root.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(root / ".download.lock", timeout=0):
            _complete(root, base_url.rstrip("/"))
    except Timeout:
        raise InputError(f"Another download is writing to {root}. Wait for it to end.") from None


def _complete(root: Path, base_url: str) -> None:
    if not _has_reports(root):
        _obtain(root / iu.REPORTS_ARCHIVE, base_url)
    if not _has_images(root):
        _obtain(root / IMAGES_ARCHIVE, base_url)
        _unpack_images(root / IMAGES_ARCHIVE, root / IMAGES_FOLDER)
        # The new images can reveal that a folder of reports is incomplete.
        if not _has_reports(root):
            _obtain(root / iu.REPORTS_ARCHIVE, base_url)
    if _has_images(root):
        log.info("%s is ready, and no longer needs %s.", root, IMAGES_ARCHIVE)
    else:
        log.warning(
            "%s lacks some images that the reports list, so their studies may be left out. To "
            "download it again, delete it and run the command again.",
            root / IMAGES_ARCHIVE,
        )


def _has_reports(root: Path) -> bool:
    """Return whether the root has the reports' archive, or a report for every image on disk."""
    if (archive := root / iu.REPORTS_ARCHIVE).is_file():
        _check_archive(archive)
        return True
    if why_missing("iu", root):
        return False
    try:
        studies = iu.listed_images(root).keys()
    except InputError as error:
        log.warning("The unpacked reports can't be used: %s", error)
        return False
    return bool(studies) and studies >= {image.split("_")[0] for image in iu.find_images(root)}


def _has_images(root: Path) -> bool:
    """Return whether every image is on disk that the reports, or else Kaggle's table, list."""
    on_disk = {image for image, path in iu.find_images(root).items() if path.stat().st_size}
    in_reports = set(chain.from_iterable(iu.listed_images(root).values()))
    # Kaggle's edition has four images fewer than the release.
    in_table = set(iu.read_projections(root) or ())
    return any(listed and listed <= on_disk for listed in (in_reports, in_table))


def _obtain(archive: Path, base_url: str) -> None:
    if archive.is_file():
        _check_archive(archive)
    else:
        download_archive(f"{base_url}/{archive.name}", archive)


def _check_archive(archive: Path) -> None:
    if error := archive_error(archive):
        raise InputError(
            f"{archive} is damaged or incomplete ({error}). Rename it to {archive.name}.part to "
            "resume its download, or delete it, and run the command again."
        )


def _unpack_images(archive: Path, folder: Path) -> None:
    """Unpack the radiographs into a temporary folder, and rename that once it holds all of them."""
    # The folder is two levels down, where the reader does not look for images.
    staging = archive.with_name(".unpacking")
    tmp_dir = staging / folder.name
    shutil.rmtree(staging, ignore_errors=True)
    try:
        with tarfile.open(archive, "r:gz") as tar:
            for member in tqdm(tar, desc="unpacking", unit=" files"):
                # Only a plain file's base name is used, so nothing can land outside `tmp_dir`.
                name = Path(member.name).name
                is_image = member.isfile() and iu.is_image_name(name)
                if is_image and (content := tar.extractfile(member)):
                    with atomic(tmp_dir / name) as image:
                        image.write_bytes(content.read())
        if not tmp_dir.exists():
            raise InputError(
                f"{archive} holds no Open-i image. Delete it, check --url, and run the command "
                "again."
            )
        if folder.exists():
            # A folder that was there before is completed, and its other files are kept.
            for image in list(tmp_dir.iterdir()):
                shutil.move(image, folder / image.name)
        else:
            tmp_dir.rename(folder)
    except tarfile.TarError as error:
        raise InputError(
            f"{archive} is damaged ({error}). Delete it, and run the command again."
        ) from error
    finally:
        shutil.rmtree(staging, ignore_errors=True)
