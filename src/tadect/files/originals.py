"""The studies in what a user names: a file, a DICOM series, or a folder of either."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pydicom
import SimpleITK

from tadect.config.run import ImageSettings
from tadect.files.images.faults import MAX_VOXELS, ImageFault, check_size, faults_named
from tadect.files.images.loading import load_radiograph, load_volume
from tadect.schema.errors import InputError

PICTURES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".jp2", ".dcm", ".dicom")
VOLUMES = (".nii", ".nii.gz")
FEWEST_SLICES = 3


@dataclass(frozen=True)
class Original:
    path: Path
    is_volume: bool
    series: tuple[Path, ...] = ()
    """A CT's DICOM files, from the feet up."""

    def load(self, settings: ImageSettings) -> np.ndarray:
        """[slice, row, column], rounded as the workflow's cache rounds it."""
        try:
            if self.series:
                pixels = self._load_series(settings)
            else:
                pixels = (
                    load_volume(self.path, settings)
                    if self.is_volume
                    else load_radiograph(self.path, settings.size)
                )
        except ImageFault as fault:
            raise InputError(
                f"{self.path} is {fault}. Export it again, or leave it out."
            ) from fault
        return np.divide(np.rint(255 * pixels), 255, dtype=np.float32)

    def _load_series(self, settings: ImageSettings) -> np.ndarray:
        """Through NIfTI, so that a series is oriented and sliced just as a volume is."""
        with TemporaryDirectory() as scratch:
            with faults_named(self.series[0]):
                first = pydicom.dcmread(self.series[0], stop_before_pixels=True, force=True)
                check_size((len(self.series), first.Rows, first.Columns), MAX_VOXELS)
                volume = SimpleITK.ReadImage([str(path) for path in self.series])
                SimpleITK.WriteImage(volume, f"{scratch}/series.nii")
            return load_volume(Path(scratch, "series.nii"), settings)


def originals_in(path: Path) -> list[Original]:
    if not path.exists():
        raise InputError(f"{path} does not exist. Name an image, a volume, or a folder of them.")
    inside = (
        f
        for f in sorted(path.rglob("*"))
        if not any(p.startswith(".") for p in f.relative_to(path).parts)
    )
    found, series = [], defaultdict(list)
    for file in (f for f in inside if f.is_file()) if path.is_dir() else [path]:
        header = _dicom_header(file)
        if header and header.get("Modality") == "CT":
            series[header.get("SeriesInstanceUID")].append((_height(header, file), file))
        elif file.name.lower().endswith(VOLUMES):
            found.append(Original(file, is_volume=True))
        elif header or file.suffix.lower() in PICTURES or file == path:
            found.append(Original(file, is_volume=False))
    for slices in series.values():
        files = tuple(file for _, file in sorted(slices))
        # A scout among a folder's series is no volume.
        if len(files) >= FEWEST_SLICES:
            found.append(Original(files[0].parent, True, files))
    if not found:
        cure = (
            "Name the folder of its whole series"
            if series
            else "Name PNG, JPEG, DICOM or NIfTI files"
        )
        raise InputError(f"{path} holds no radiograph and no whole CT. {cure}.")
    return found


def _dicom_header(file: Path) -> pydicom.Dataset | None:
    """Of a file that holds an image, unlike a DICOMDIR."""
    try:
        header = pydicom.dcmread(file, stop_before_pixels=True)
    except Exception:  # Whatever is wrong with an image is named when it is loaded.
        return None
    return header if "Rows" in header else None


def _height(header: pydicom.Dataset, file: Path) -> float:
    try:
        across, down = np.array(header.ImageOrientationPatient, float).reshape(2, 3)
        return float(np.cross(across, down) @ np.array(header.ImagePositionPatient, float))
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError(
            f"{file} does not say where its slice lies. Export the CT as NIfTI."
        ) from error
