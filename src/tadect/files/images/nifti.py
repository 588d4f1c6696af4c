"""Axial slices of a NIfTI volume, in Hounsfield units."""

from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from nibabel.openers import ImageOpener
from nibabel.orientations import aff2axcodes, apply_orientation, axcodes2ornt, ornt_transform

from tadect.files.images.faults import MAX_PIXELS, MAX_VOXELS, ImageFault, check_size

# Slices from the feet up, rows from front to back, and columns from the patient's right.
VIEWED = axcodes2ornt("SPL")
LUNG_HU, LUNG_SHARE = (-950, -500), 0.02


def read_slices(
    path: Path, count: int, slope: float = 1, intercept: float = 0, axes: str | None = None
) -> np.ndarray:
    """[count, row, column], evenly spaced. `axes`, such as `LPS`, overrules the header's."""
    volume: Any = nibabel.load(path)
    shape = volume.shape
    if len(shape) < 3 or any(extent != 1 for extent in shape[3:]):
        raise ImageFault(f"not a volume: its shape is {shape}")
    check_size(shape, MAX_VOXELS)
    if not (axes or volume.header["sform_code"] or volume.header["qform_code"]):
        raise ImageFault("without an orientation, so left can't be told from right")
    turn = ornt_transform(axcodes2ornt(axes or aff2axcodes(volume.affine)), VIEWED)
    axial = int(turn[:, 0].argmin())
    check_size(tuple(np.delete(shape[:3], axial)), MAX_PIXELS)

    levels = ((np.arange(count) + 0.5) * shape[axial] / count).astype(int)
    # Counted from the feet, so that a volume stored head first gives the same slices.
    levels = levels if turn[axial, 1] == 1 else np.sort(shape[axial] - 1 - levels)
    values = apply_orientation(_planes(path, volume, axial, levels), turn).astype(np.float32)
    if (volume.dataobj.slope, volume.dataobj.inter) == (slope, intercept):
        slope, intercept = 1, 0  # nibabel has applied them
    return _hounsfield(values, slope, intercept)


def _planes(path: Path, volume: Any, axial: int, levels: np.ndarray) -> np.ndarray:
    """One pass through the file, to its end: only there does gzip find out that it is damaged."""
    with ImageOpener(path) as file:
        voxels = type(volume).from_stream(file.fobj).dataobj.reshape(volume.shape[:3])
        if axial == 2:
            # Slices that lie whole in the file are read alone, which spares gigabytes.
            wanted = sorted({*levels.tolist(), volume.shape[2] - 1})
            read = {level: voxels[:, :, level] for level in wanted}
            planes = np.stack([read[level] for level in levels], axis=2)
        else:
            planes = np.asanyarray(voxels).take(levels, axis=axial)
        while file.read(2**20):
            pass
    return planes


def _hounsfield(values: np.ndarray, slope: float, intercept: float) -> np.ndarray:
    """Rescaled exactly once. Twice or never, a chest would window to black or to white."""
    has_lungs = ((values > LUNG_HU[0]) & (values < LUNG_HU[1])).mean() > LUNG_SHARE
    if intercept <= -1000 and has_lungs:
        raise ImageFault("already in HU, though it lies in a v1 folder: v2 belongs in `*_fixed`")
    hounsfield = values * np.float32(slope) + np.float32(intercept)
    if hounsfield.min() > LUNG_HU[1]:
        raise ImageFault("not in HU: it holds no air. v1 belongs in `train` and `valid`")
    return hounsfield
