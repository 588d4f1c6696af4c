"""Radiographs as DICOM files, stripped as VinDr-CXR's are: no UIDs, patient or orientation."""

from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from PIL import Image
from pydicom.encaps import encapsulate
from pydicom.uid import ExplicitVRLittleEndian, JPEG2000Lossless


def write_dicom(
    path: Path, stored: np.ndarray, bits: int, jpeg2000: bool = False, **tags: Any
) -> None:
    """Write the stored pixel values unchanged. A tag whose value is None is left out."""
    file = pydicom.Dataset()
    file.preamble, file.file_meta = bytes(128), pydicom.FileMetaDataset()
    file.file_meta.TransferSyntaxUID = JPEG2000Lossless if jpeg2000 else ExplicitVRLittleEndian
    defaults = {
        "Rows": stored.shape[0],
        "Columns": stored.shape[1],
        "SamplesPerPixel": 1,
        "PhotometricInterpretation": "MONOCHROME2",
        "BitsAllocated": 8 * stored.itemsize,
        "BitsStored": bits,
        "HighBit": bits - 1,
        "PixelRepresentation": int(stored.dtype.kind == "i"),
    }
    for name, value in (defaults | tags).items():
        if value is not None:
            setattr(file, name, value)
    if jpeg2000:
        stream = BytesIO()
        Image.fromarray(stored).save(stream, "JPEG2000", no_jp2=True)
        file.add_new("PixelData", "OB", encapsulate([stream.getvalue()]))
    else:
        file.add_new("PixelData", "OW", stored.tobytes())
    path.parent.mkdir(parents=True, exist_ok=True)
    file.save_as(path)
