"""The studies in whatever a user passes from Python: paths, PIL images, arrays, or a list."""

from collections.abc import Iterable, Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from tadect.files.originals import InMemory, Original
from tadect.files.study_finder import Studies, find_studies
from tadect.schema.errors import InputError

Study = Original | InMemory
CHANNELS = (1, 3, 4)


class Refusal(NamedTuple):
    """What stands in the place of a study that gets no answer."""

    name: str
    message: str

    def record(self) -> dict[str, Any]:
        # It has no `findings`, since an empty list would be read as a normal study.
        return {"image": self.name, "error": self.message}


def studies_of(given: Any, allow_stacks: bool = True) -> list[Study | Refusal]:
    """Return the studies in order. With `allow_stacks`, one array may hold several radiographs."""
    require_any(studies := list(_studies(given, "images", allow_stacks)))
    return studies


def require_any(outcomes: Sequence[object]) -> None:
    """Raise if everything was refused, since there is then no result to lose."""
    messages = [outcome.message for outcome in outcomes if isinstance(outcome, Refusal)]
    if messages and len(messages) == len(outcomes):
        raise InputError("\n".join(messages))


def _studies(given: Any, name: str, allow_stacks: bool) -> Iterator[Study | Refusal]:
    if isinstance(given, str | PathLike):
        try:
            found = find_studies(Path(given))
        except InputError as error:
            found = Studies(errors=[str(error)])
        yield from found.originals
        yield from (Refusal(str(Path(given)), message) for message in found.errors)
    elif isinstance(given, Image.Image):
        yield InMemory(given, name)
    elif hasattr(given, "shape") and (array := _as_array(given)).dtype != object:
        yield from _radiographs(array, name, allow_stacks)
    elif isinstance(given, Iterable) and not isinstance(given, bytes | dict):
        for index, item in enumerate(given):
            yield from _studies(item, f"{name}[{index}]", allow_stacks)
    else:
        raise InputError(
            f"{name} is of type {type(given).__name__}. Give a path, a PIL image or an array."
        )


def _as_array(given: Any) -> np.ndarray:
    """Convert a NumPy array, a pandas column or a torch tensor, which may be on a GPU."""
    array = given.numpy(force=True) if hasattr(given, "requires_grad") else np.asarray(given)
    return array.astype(object) if array.dtype.kind in "UT" else array


def _radiographs(array: np.ndarray, name: str, allow_stacks: bool) -> Iterator[Study | Refusal]:
    is_image = array.ndim == 2 or (array.ndim == 3 and array.shape[-1] in CHANNELS)
    if is_image and min(array.shape[:2]) > max(CHANNELS) and array.dtype.kind in "iuf":
        yield InMemory(array[..., 0] if array.shape[2:] == (1,) else array, name)
    elif not allow_stacks:
        raise InputError(f"{name} has no orientation. Give a CT as its NIfTI file or DICOM folder.")
    elif array.ndim == 4 or (array.ndim == 3 and not is_image and len(array) != 3):
        yield from _studies(list(array), name, allow_stacks)
    else:
        raise InputError(
            f"{name} is an array of {array.dtype} with shape {list(array.shape)}. Give numbers as "
            "[height, width] or [height, width, channel], and three images as a list, since "
            "[3, height, width] could also be one in colour."
        )
