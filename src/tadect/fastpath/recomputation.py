"""Selective activation checkpointing: how much of a step to recompute so that it fits."""

from collections.abc import Callable
from dataclasses import dataclass
from math import ceil, inf

import torch

VISION_SHARE, TEXT_SHARE = 0.5, 0.3
"""Shares of free memory. The rest is for images, backward buffers and fragmentation."""
CPU_FREE_BYTES = 6e9


@dataclass(frozen=True)
class RecomputationPlan:
    """Sizes are bytes of activations. By default nothing is recomputed."""

    free_bytes: float = inf
    slice_bytes: float = 0
    token_bytes: float = 0
    padded_token_bytes: float = 0
    """The extra bytes that attention saves for each position of the padded batch."""

    def chunk_size(self, examples: int, slices: int) -> int:
        """Return the examples per vision chunk. All chunks but the last are recomputed."""
        chunks = ceil(examples / max(self._max_examples(slices), 1))
        return ceil(examples / max(chunks, 1))

    def fits_one_example(self, slices: int) -> bool:
        return self._max_examples(slices) >= 1

    def recomputed_blocks(self, tokens: int, padded: int, blocks: int) -> int:
        """Return how many of the decoder's blocks to recompute."""
        needed = tokens * self.token_bytes + padded * self.padded_token_bytes
        free_bytes = TEXT_SHARE * self.free_bytes
        return 0 if needed <= free_bytes else ceil(blocks * (1 - free_bytes / needed))

    def _max_examples(self, slices: int) -> float:
        return (
            inf
            if self.free_bytes == inf
            else VISION_SHARE * self.free_bytes // (slices * self.slice_bytes or 1)
        )


def free_memory(device: torch.device, trainable_bytes: int) -> float:
    """Return the bytes left beside the weights, their gradients and AdamW's two moments."""
    if device.type != "cuda":
        return CPU_FREE_BYTES
    total = torch.cuda.get_device_properties(device).total_memory
    return max(total - torch.cuda.memory_allocated(device) - 3 * trainable_bytes, 0)


def activation_bytes_per_item(forward: Callable[[int], object], size: int) -> float:
    """Return the bytes that autograd saves per extra input item, measured at two sizes."""
    return (_saved_bytes(lambda: forward(2 * size)) - _saved_bytes(lambda: forward(size))) / size


def _saved_bytes(forward: Callable[[], object]) -> int:
    # Keep the storages alive, so that no address is reused.
    storages = {}

    def pack_hook(tensor: torch.Tensor) -> None:
        storages[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage()

    with torch.autograd.graph.saved_tensors_hooks(pack_hook, lambda _: torch.empty(0)):
        forward()
    return sum(storage.nbytes() for storage in storages.values())
