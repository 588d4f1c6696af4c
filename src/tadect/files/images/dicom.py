"""DICOM radiographs and CT series."""

import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from statistics import median_low
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import pydicom
from nibabel.orientations import apply_orientation, io_orientation, ornt_transform
from pydicom.multival import MultiValue
from pydicom.pixels import apply_color_lut, apply_modality_lut, apply_voi
from pydicom.uid import (
    ImplicitVRLittleEndian,
    MultiFrameGrayscaleWordSecondaryCaptureImageStorage,
    SecondaryCaptureImageStorage,
)

from tadect.files.images.checks import MAX_PIXELS, MAX_VOXELS, ImageError, check_size, image_errors
from tadect.files.images.intensity import by_bit_depth, by_range, clip_markers
from tadect.files.images.nifti import TARGET_ORIENTATION, axial_indices, to_hounsfield
from tadect.schema.regions import Box

# A DICOM image: pydicom reads the header, and SimpleITK decodes the pixels.

# De-identified files break the standard in harmless ways, and each would print a warning.
warnings.filterwarnings("ignore", module="pydicom")

PIXEL_TAGS = ("Rows", "Columns", "BitsAllocated", "BitsStored", "PixelRepresentation")
LUMA_WEIGHTS = np.array([0.299, 0.587, 0.114])
"""ITU-R 601, which Pillow uses for a colour PNG."""


class Reorientation(NamedTuple):
    """The transpose and flips that make an image upright, with the patient's right on the left."""

    transposed: bool
    mirrored: bool
    upside_down: bool

    def pixels(self, pixels: np.ndarray) -> np.ndarray:
        pixels = pixels.T if self.transposed else pixels
        return pixels[:: -1 if self.upside_down else 1, :: -1 if self.mirrored else 1]

    def box(self, box: Box) -> Box:
        x0, y0, x1, y1 = (box[1], box[0], box[3], box[2]) if self.transposed else box
        x0, x1 = (1 - x1, 1 - x0) if self.mirrored else (x0, x1)
        y0, y1 = (1 - y1, 1 - y0) if self.upside_down else (y0, y1)
        return x0, y0, x1, y1


def read_header(path: Path) -> pydicom.Dataset:
    header = pydicom.dcmread(path, stop_before_pixels=True, force=True)
    if not (header.get("Rows") and header.get("Columns")):
        raise ImageError("truncated or damaged: it has no DICOM image header")
    check_size((header.Rows, header.Columns), MAX_PIXELS)
    if int(header.get("NumberOfFrames") or 1) > 1:
        raise ImageError("not a radiograph: it has several frames")
    return header


def reorientation_of(header: pydicom.Dataset) -> Reorientation:
    """Read the orientation tags. Without any, the image is taken to be stored as it is viewed."""
    orientation = header.get("PatientOrientation")
    cosines = header.get("ImageOrientationPatient")
    if isinstance(orientation, MultiValue) and len(orientation) == 2:
        row_direction, column_direction = (str(direction).upper()[:1] for direction in orientation)
    elif isinstance(cosines, MultiValue) and len(cosines) == 6:
        row_direction, column_direction = map(_direction, np.array(cosines, float).reshape(2, 3))
    else:
        row_direction, column_direction = "L", "F"
    if transposed := row_direction in ("H", "F"):
        row_direction, column_direction = column_direction, row_direction
    return Reorientation(transposed, row_direction == "R", column_direction == "H")


def _direction(cosines: np.ndarray) -> str:
    axis = int(np.abs(cosines).argmax())
    return ("LPH" if cosines[axis] > 0 else "RAF")[axis]


def read_dicom(path: Path, clip: bool = True) -> np.ndarray:
    """Return [row, column] pixels in [0, 1], windowed and upright, with bone bright.

    Without `clip`, what lies outside a linear window is kept, below 0 and above 1.
    """
    header = read_header(path)
    shown = header.get("PhotometricInterpretation")
    if header.get("SamplesPerPixel", 1) != 1 or shown == "PALETTE COLOR":
        return reorientation_of(header).pixels(_luminance(path))
    values = apply_modality_lut(stored_frames(path)[0], header)
    pixels = _apply_window(values, header)
    pixels = (pixels.clip(0, 1) if clip else pixels).astype(np.float32)
    # A MONOCHROME1 image should say INVERSE too, and the two are one inversion (PS3.3, C.8.11.3).
    if shown == "MONOCHROME1" or header.get("PresentationLUTShape") == "INVERSE":
        pixels = 1 - pixels
    return reorientation_of(header).pixels(pixels)


def _luminance(path: Path) -> np.ndarray:
    """Return a colour image as grey in [0, 1]. It is stored as it is shown, with no window."""
    dataset = pydicom.dcmread(path, force=True)
    dataset.file_meta.setdefault("TransferSyntaxUID", ImplicitVRLittleEndian)
    colours = dataset.pixel_array
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        colours = apply_color_lut(colours, dataset)[..., :3]
    return by_bit_depth(np.rint(colours @ LUMA_WEIGHTS).astype(np.int32))


def stored_frames(path: Path) -> np.ndarray:
    """Return the stored values of a grey image as [frame, row, column], before any LUT.

    ITK inverts MONOCHROME1 about a value that depends on the codec, after which the window no
    longer fits, and it misreads files without a HighBit. So it gets a copy with nothing to
    interpret.
    """
    dataset = pydicom.dcmread(path, force=True)
    syntax = dataset.file_meta.get("TransferSyntaxUID") or ImplicitVRLittleEndian
    frames = int(dataset.get("NumberOfFrames") or 1)
    expected_bytes = frames * dataset.Rows * dataset.Columns * dataset.BitsAllocated // 8
    if len(dataset.get("PixelData") or b"") < (1 if syntax.is_compressed else expected_bytes):
        raise ImageError("truncated or damaged: its pixel data is cut short")
    minimal = pydicom.Dataset()
    minimal.file_meta = pydicom.FileMetaDataset()
    minimal.file_meta.TransferSyntaxUID = syntax
    minimal.SOPClassUID, minimal.SOPInstanceUID = SecondaryCaptureImageStorage, "2.25.1"
    minimal.SamplesPerPixel, minimal.PhotometricInterpretation = 1, "MONOCHROME2"
    if frames > 1:
        minimal.SOPClassUID = MultiFrameGrayscaleWordSecondaryCaptureImageStorage
        minimal.NumberOfFrames = frames
    for tag in (*PIXEL_TAGS, "PixelData"):
        minimal.add(dataset[tag])
    minimal.HighBit = dataset.get("HighBit") or dataset.BitsStored - 1
    import SimpleITK  # Here, since it is slow to load and few files need it.

    SimpleITK.ProcessObject.SetGlobalWarningDisplay(False)
    with TemporaryDirectory() as folder:
        copy = Path(folder, "pixels.dcm")
        minimal.save_as(copy, enforce_file_format=True)
        return SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(copy, imageIO="GDCMImageIO"))


def _apply_window(values: np.ndarray, header: pydicom.Dataset) -> np.ndarray:
    """Apply the first VOI window (PS3.3, C.11.2), else the VOI LUT, else min-max scaling."""
    centre, width = (_first_value(header, f"Window{name}") for name in ("Center", "Width"))
    if centre is not None and width is not None and width > 1:
        function, offset = header.get("VOILUTFunction"), values.astype(np.float32) - centre
        if function == "SIGMOID":
            return 0.5 + 0.5 * np.tanh(2 * offset / width)
        ramp = offset / width if function == "LINEAR_EXACT" else (offset + 0.5) / (width - 1)
        return ramp + 0.5
    if header.get("VOILUTSequence"):
        values = apply_voi(np.rint(values).astype(np.int32), header)
    elif values.dtype == np.uint8:
        return values / 255
    return by_range(clip_markers(values))


def _first_value(header: pydicom.Dataset, tag: str) -> float | None:
    value = header.get(tag)
    return (
        None if value in (None, "") else float(value[0] if isinstance(value, MultiValue) else value)
    )


# Groups a CT's DICOM slices into volumes by their geometry, and reads a volume.

MIN_SLICES = 3
MAX_FRAMES = 20_000
COSINE_TOLERANCE = 0.01
SAME_PLACE_MM = 0.01
MAX_STEP_RATIO = 1.5
SCOUT_TYPES = {"LOCALIZER", "SCOUT", "TOPOGRAM"}
PHASE_TAGS = (
    "AcquisitionNumber",
    "FrameAcquisitionNumber",
    "TemporalPositionIdentifier",
    "TemporalPositionIndex",
    "StackID",
)


@dataclass(frozen=True)
class Slice:
    file: Path
    frame: int | None
    """Its index in a multi-frame file."""
    series: str
    shape: tuple[int, int]
    cosines: tuple[float, ...]
    """The directions of a row and of a column, in the patient's left, posterior and superior."""
    position: tuple[float, ...]
    acquisition: str = ""
    slope: float = 1
    intercept: float = 0

    @property
    def name(self) -> str:
        return self.file.name + ("" if self.frame is None else f" (frame {self.frame + 1})")


def is_scout(header: pydicom.Dataset) -> bool:
    return not SCOUT_TYPES.isdisjoint(header.get("ImageType") or ())


def series_of(file: Path, header: pydicom.Dataset) -> str:
    """Return what tells a series from others, even if de-identification removed its UID."""
    tags = (header.get(name) for name in ("PatientID", "StudyInstanceUID", "SeriesNumber"))
    return " ".join(map(str, [*filter(None, tags), header.get("SeriesInstanceUID") or file.parent]))


def slices_of(file: Path, header: pydicom.Dataset) -> list[Slice]:
    """Return a file's slices, or none if it does not say where they lie."""
    count = int(header.get("NumberOfFrames") or 1)
    check_size((count,), MAX_FRAMES)
    per_frame = header.get("PerFrameFunctionalGroupsSequence") or [pydicom.Dataset()]
    if len(per_frame) != count:
        return []
    slices = []
    for index, own in enumerate(per_frame):
        groups = [own, *(header.get("SharedFunctionalGroupsSequence") or ())]
        sources = [
            item for group in groups for tag in group if tag.VR == "SQ" for item in tag.value
        ]
        sources.append(header)
        cosines = _first(sources, "ImageOrientationPatient")
        position = _first(sources, "ImagePositionPatient")
        if np.shape(cosines) != (6,) or np.shape(position) != (3,):
            return []
        phase = (_first(sources, name) for name in PHASE_TAGS)
        found = Slice(
            file,
            index if count > 1 else None,
            series_of(file, header),
            (header.Rows, header.Columns),
            tuple(map(float, cosines)),
            tuple(map(float, position)),
            ".".join(str(value) for value in phase if value is not None),
            float(_first(sources, "RescaleSlope") or 1),
            float(_first(sources, "RescaleIntercept") or 0),
        )
        if not (np.linalg.norm(_normal(found)) > 0.9 and np.isfinite(found.position).all()):
            return []
        slices.append(found)
    return slices


def group_slices(slices: Iterable[Slice]) -> list[list[Slice]]:
    """Group by series, size, orientation and acquisition, and sort each group along its axis."""
    by_series: dict[tuple[str, tuple[int, int]], list[list[Slice]]] = defaultdict(list)
    for one in sorted(slices, key=lambda one: (one.file, one.frame or 0)):
        stacks = by_series[one.series, one.shape]
        if stack := next((stack for stack in stacks if _is_parallel(stack[0], one)), None):
            stack.append(one)
        else:
            stacks.append([one])
    return [part for stacks in by_series.values() for s in stacks for part in _acquisitions(s)]


def check_spacing(stack: Sequence[Slice]) -> None:
    """Refuse a sorted stack with a duplicate or a gap, since slices are then chosen by index."""
    steps = np.diff(_levels(stack))
    if (steps < SAME_PLACE_MM).any():
        at = int(steps.argmin())
        raise ImageError(
            f"a CT with {(steps < SAME_PLACE_MM).sum()} duplicate slices: {stack[at].name} and "
            f"{stack[at + 1].name} lie in the same place"
        )
    if steps.max() > MAX_STEP_RATIO * steps.min():
        usual = median_low(steps)
        at = int(steps.argmax() if steps.max() > MAX_STEP_RATIO * usual else steps.argmin())
        kind = "a gap" if steps[at] > usual else "an uneven step"
        raise ImageError(
            f"a CT with {kind} of {steps[at]:.4g} mm between {stack[at].name} and "
            f"{stack[at + 1].name}, where its slices are {usual:.4g} mm apart"
        )


def read_stack(stack: Sequence[Slice], count: int) -> np.ndarray:
    """Return `count` axial slices in HU, as `read_slices` does for the same volume in NIfTI."""
    first = stack[0]
    shape = (len(stack), *first.shape)
    check_size(first.shape, MAX_PIXELS)
    check_size(shape, MAX_VOXELS)
    affine = np.eye(4)
    axes = np.column_stack([_normal(first), first.cosines[3:], first.cosines[:3]])
    affine[:3, :3] = np.diag([-1, -1, 1]) @ axes  # DICOM is LPS, and nibabel is RAS.
    transform = ornt_transform(io_orientation(affine), TARGET_ORIENTATION)
    axis, indices = axial_indices(shape, transform, count)
    # Every slice is decoded, so that a damaged one is found, but only what is needed is kept.
    if axis == 0:
        wanted = set(indices.tolist())
        kept = {index: plane for index, plane in enumerate(_planes(stack)) if index in wanted}
        values = np.stack([kept[index] for index in indices])
    else:
        values = np.stack([plane.take(indices, axis=axis - 1) for plane in _planes(stack)])
    return to_hounsfield(apply_orientation(values, transform), 1, 0)


def _planes(stack: Sequence[Slice]) -> Iterator[np.ndarray]:
    frames_of = lru_cache(maxsize=1)(stored_frames)
    for one in stack:
        try:
            with image_errors(one.file):
                stored = frames_of(one.file)[one.frame or 0]
        except ImageError as error:
            raise ImageError(f"a CT whose file {one.file.name} is {error}") from error
        yield stored.astype(np.float32) * np.float32(one.slope) + np.float32(one.intercept)


def _acquisitions(stack: list[Slice]) -> list[list[Slice]]:
    """Split a stack whose acquisitions cover the same region, as two phases of contrast do.

    Acquisitions that follow each other along the body are the slabs of one volume.
    """
    placed = sorted(zip(_levels(stack), stack, strict=True), key=lambda pair: pair[0])
    parts: dict[str, list[Slice]] = defaultdict(list)
    levels: dict[str, list[float]] = defaultdict(list)
    for level, one in placed:
        parts[one.acquisition].append(one)
        levels[one.acquisition].append(level)
    spans = sorted((own[0], own[-1]) for own in levels.values() if len(own) >= MIN_SLICES)
    for (start, end), (next_start, next_end) in pairwise(spans):
        if min(end, next_end) - next_start > min(end - start, next_end - next_start) / 2:
            return [parts[name] for name in sorted(parts)]
    return [[one for _, one in placed]]


def _is_parallel(first: Slice, second: Slice) -> bool:
    pairs = zip(first.cosines, second.cosines, strict=True)
    return all(abs(a - b) < COSINE_TOLERANCE for a, b in pairs)


def _normal(one: Slice) -> np.ndarray:
    return np.cross(one.cosines[:3], one.cosines[3:])


def _levels(stack: Sequence[Slice]) -> np.ndarray:
    """Return each slice's distance along the stack's axis, in millimetres."""
    return np.array([one.position for one in stack]) @ _normal(stack[0])


def _first(sources: Sequence[pydicom.Dataset], name: str) -> Any:
    values = (source.get(name) for source in sources)
    return next((value for value in values if value not in (None, "")), None)
