"""How much of a step must be recomputed in the backward pass for it to fit in memory."""

from collections.abc import Callable
from dataclasses import dataclass
from math import ceil, inf

import torch

VISION_SHARE, TEXT_SHARE = 0.5, 0.3
"""Of the room. The rest is for the images, the backward pass's own buffers, and fragments."""
ROOM_ON_A_CPU = 6e9


@dataclass(frozen=True)
class Recomputation:
    """Sizes are bytes of activations. By default nothing is recomputed."""

    room: float = inf
    plane: float = 0
    token: float = 0
    padded_token: float = 0
    """What attention keeps besides, for each place of the padded batch."""

    def examples_at_once(self, examples: int, planes: int) -> int:
        """In parts of even size. All but the last part are recomputed."""
        parts = ceil(examples / max(self._fitting(planes), 1))
        return ceil(examples / max(parts, 1))

    def fits_one_example(self, planes: int) -> bool:
        return self._fitting(planes) >= 1

    def blocks(self, tokens: int, padded: int, blocks: int) -> int:
        """How many of the decoder's blocks to recompute."""
        needed, room = tokens * self.token + padded * self.padded_token, TEXT_SHARE * self.room
        return 0 if needed <= room else ceil(blocks * (1 - room / needed))

    def _fitting(self, planes: int) -> float:
        return inf if self.room == inf else VISION_SHARE * self.room // (planes * self.plane or 1)


def room_on(device: torch.device, trained_bytes: int) -> float:
    """What is left beside the weights, their gradients and AdamW's two moments."""
    if device.type != "cuda":
        return ROOM_ON_A_CPU
    whole = torch.cuda.get_device_properties(device).total_memory
    return max(whole - torch.cuda.memory_allocated(device) - 3 * trained_bytes, 0)


def kept_by_one_more(forward: Callable[[int], object], size: int) -> float:
    """The bytes that autograd keeps for each further unit of input, measured at two sizes."""
    return (_kept(lambda: forward(2 * size)) - _kept(lambda: forward(size))) / size


def _kept(forward: Callable[[], object]) -> int:
    # Held, so that no address is used twice.
    storages = {}

    def note(tensor: torch.Tensor) -> None:
        storages[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage()

    with torch.autograd.graph.saved_tensors_hooks(note, lambda _: torch.empty(0)):
        forward()
    return sum(storage.nbytes() for storage in storages.values())
