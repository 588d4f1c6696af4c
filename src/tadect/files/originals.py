"""Finds the studies at a user's path: an image file, a DICOM series, or a folder of either."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pydicom
import SimpleITK

from tadect.config.run import ImageSettings
from tadect.files.images.faults import MAX_VOXELS, ImageError, check_size, image_errors
from tadect.files.images.loading import load_radiograph, load_volume
from tadect.schema.errors import InputError

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".jp2", ".dcm", ".dicom")
VOLUME_SUFFIXES = (".nii", ".nii.gz")
MIN_SLICES = 3


@dataclass(frozen=True)
class Original:
    path: Path
    is_volume: bool
    series: tuple[Path, ...] = ()
    """A CT's DICOM files, from the feet up."""

    def load(self, settings: ImageSettings) -> np.ndarray:
        """Return [slice, row, column] pixels, quantised to 8 bits as in the workflow's cache."""
        try:
            if self.series:
                pixels = self._load_series(settings)
            else:
                pixels = (
                    load_volume(self.path, settings)
                    if self.is_volume
                    else load_radiograph(self.path, settings.size)
                )
        except ImageError as error:
            raise InputError(
                f"{self.path} is {error}. Export it again, or leave it out."
            ) from error
        return np.divide(np.rint(255 * pixels), 255, dtype=np.float32)

    def _load_series(self, settings: ImageSettings) -> np.ndarray:
        """Load a series through NIfTI, so that it is oriented and sliced like any other volume."""
        with TemporaryDirectory() as tmp_dir:
            with image_errors(self.series[0]):
                first = pydicom.dcmread(self.series[0], stop_before_pixels=True, force=True)
                check_size((len(self.series), first.Rows, first.Columns), MAX_VOXELS)
                volume = SimpleITK.ReadImage([str(path) for path in self.series])
                SimpleITK.WriteImage(volume, f"{tmp_dir}/series.nii")
            return load_volume(Path(tmp_dir, "series.nii"), settings)


def originals_in(path: Path) -> list[Original]:
    if not path.exists():
        raise InputError(f"{path} does not exist. Name an image, a volume, or a folder of them.")
    visible = (
        f
        for f in sorted(path.rglob("*"))
        if not any(p.startswith(".") for p in f.relative_to(path).parts)
    )
    originals, series = [], defaultdict(list)
    for file in (f for f in visible if f.is_file()) if path.is_dir() else [path]:
        header = _dicom_header(file)
        if header and header.get("Modality") == "CT":
            series[header.get("SeriesInstanceUID")].append((_slice_position(header, file), file))
        elif file.name.lower().endswith(VOLUME_SUFFIXES):
            originals.append(Original(file, is_volume=True))
        elif header or file.suffix.lower() in IMAGE_SUFFIXES or file == path:
            originals.append(Original(file, is_volume=False))
    for slices in series.values():
        files = tuple(file for _, file in sorted(slices))
        # This skips scout images, which form short series of their own.
        if len(files) >= MIN_SLICES:
            originals.append(Original(files[0].parent, True, files))
    if not originals:
        hint = (
            "Name the folder of its whole series"
            if series
            else "Name PNG, JPEG, DICOM or NIfTI files"
        )
        raise InputError(f"{path} holds no radiograph and no whole CT. {hint}.")
    return originals


def _dicom_header(file: Path) -> pydicom.Dataset | None:
    """Return the header of a DICOM image, or None for any other file, such as a DICOMDIR."""
    try:
        header = pydicom.dcmread(file, stop_before_pixels=True)
    except Exception:  # Whatever is wrong with an image is named when it is loaded.
        return None
    return header if "Rows" in header else None


def _slice_position(header: pydicom.Dataset, file: Path) -> float:
    try:
        row_cosines, column_cosines = np.array(header.ImageOrientationPatient, float).reshape(2, 3)
        return float(
            np.cross(row_cosines, column_cosines) @ np.array(header.ImagePositionPatient, float)
        )
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError(
            f"{file} does not say where its slice lies. Export the CT as NIfTI."
        ) from error
