"""The reasons to doubt that an image which can be read is what the model expects."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from tadect.files.images.faults import is_dicom

if TYPE_CHECKING:
    from pydicom import Dataset

RADIOGRAPHS = ("", "CR", "DX", "DR", "RG", "OT", "SC")
"""The DICOM modalities of a radiograph, and those that say nothing."""
_CHEST = re.compile(r"^$|CHEST|THORA|TORAX|LUNG|RIB|HEART|CARDI|MEDIAST|BODY|TRUNK|CXR|PORT")
_LATERAL = re.compile(r"^(LL|RL)$|\bLAT(ERAL)?\b(?! DECUB)")
MIN_CONTRAST = 0.1
TAGGED_LATERAL = "Its tags say that the view is lateral, and the model reads frontal views."
UNSURE_POLARITY = (
    "Its PhotometricInterpretation and PresentationLUTShape disagree, and it was inverted. Check "
    "that bone is white."
)


def doubts_about(path: Path | None, pixels: np.ndarray, view: str) -> list[str]:
    """Return whole sentences about a loaded image, which was taken for `view`."""
    doubts = []
    low, high = np.quantile(pixels[..., ::4, ::4], [0.01, 0.99])
    if high - low < MIN_CONTRAST:
        doubts.append(
            f"The image reaches the model nearly flat: 98% of it lies between {low:.2f} and "
            f"{high:.2f}, on a scale of 0 to 1. Check its window and its bit depth."
        )
    if path is None:
        return doubts
    with path.open("rb") as file:
        if not is_dicom(path, file.read(132)):
            return doubts
    # Imported here, since most datasets have no DICOM.
    from pydicom import dcmread

    header = dcmread(path, stop_before_pixels=True, force=True)

    def tag(name: str) -> str:
        return str(header.get(name) or "").strip().upper()

    if not _CHEST.search(part := tag("BodyPartExamined")):
        doubts.append(f"Its tags say that the body part is {part:.40}, and not the chest.")
    if view == "axial":
        return doubts
    if (modality := tag("Modality")) not in RADIOGRAPHS:
        doubts.append(f"Its tags say that the modality is {modality:.40}, and not a radiograph.")
    if view == "frontal" and _is_lateral(header):
        doubts.append(TAGGED_LATERAL)
    shown, shape = tag("PhotometricInterpretation"), tag("PresentationLUTShape")
    if (shown, shape) in (("MONOCHROME2", "INVERSE"), ("MONOCHROME1", "IDENTITY")):
        doubts.append(UNSURE_POLARITY)
    return doubts


def _is_lateral(header: "Dataset") -> bool:
    """Read the first of the tags that is filled in, since a later one is less exact."""
    codes = [item.get("CodeMeaning") for item in header.get("ViewCodeSequence") or ()]
    if view := next(filter(None, [header.get("ViewPosition"), *codes]), None):
        return bool(_LATERAL.search(str(view).strip().upper()))
    return any(str(direction)[:1] in ("A", "P") for direction in _directions(header))


def _directions(header: "Dataset") -> list[str]:
    orientation = header.get("PatientOrientation")
    return [] if isinstance(orientation, str | None) else list(orientation)
