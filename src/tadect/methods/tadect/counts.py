"""The FLOPs and bytes of a model's parts, counted from their shapes."""

import copy
from collections.abc import Iterable
from typing import NamedTuple, Self

import torch
from torch.utils.flop_counter import FlopCounterMode

from tadect.models.device import Device
from tadect.models.tadect.model import TaDect
from tadect.training.tracing import traced

MEMORY_PROJECTIONS = ("cross_attention.key.weight", "cross_attention.value.weight")


class Flops(NamedTuple):
    forward: float
    backward: float

    @classmethod
    def of(cls, matrices: Iterable[torch.Tensor]) -> Self:
        """Count one token. A frozen matrix needs the gradient of its input, but not its own."""
        sizes = [(matrix.numel(), matrix.requires_grad) for matrix in matrices]
        forward = 2 * sum(size for size, _ in sizes)
        return cls(forward, forward + 2 * sum(size for size, is_trained in sizes if is_trained))


class ModelCounts(NamedTuple):
    """The head and the decoder's attention scores are left out, as too small to matter."""

    slice_flops: Flops
    slice_bytes: float
    """The activations that a slice keeps for the backward pass."""
    patches: int
    token_flops: Flops
    memory_token_flops: Flops
    pass_bytes: int
    """The weights that each decoding pass reads."""
    layers: int
    weight_bytes: int
    trained_bytes: int

    @property
    def held_bytes(self) -> int:
        """The weights, and for the trained ones a gradient and AdamW's two moments."""
        return self.weight_bytes + 3 * self.trained_bytes

    @classmethod
    def of(cls, model: TaDect, dtype: torch.dtype) -> Self:
        """Count a model on any device, `meta` included. It computes in `dtype`."""
        named = model.decoder.language.named_parameters(remove_duplicate=False)
        matrices = {name: w for name, w in named if w.ndim == 2 and "embed_tokens" not in name}
        of_memory = [matrices.pop(key) for key in [*matrices] if key.endswith(MEMORY_PROJECTIONS)]
        return cls(
            *_count_slice(model, dtype),
            token_flops=Flops.of(matrices.values()),
            memory_token_flops=Flops.of(of_memory),
            pass_bytes=sum(matrix.numel() for matrix in matrices.values()) * dtype.itemsize,
            layers=len(model.decoder.language.model.layers),
            weight_bytes=sum(weight.nbytes for weight in model.parameters()),
            trained_bytes=sum(w.nbytes for w in model.parameters() if w.requires_grad),
        )


def _count_slice(model: TaDect, dtype: torch.dtype) -> tuple[Flops, float, int]:
    vision, size = model.classifier.vision, model.settings.images.size
    encoder = copy.deepcopy(vision, memo={id(vision.token_cache): None}).to("meta")
    # Attention is counted only on `meta`, where it is written as matrix products.
    with FlopCounterMode(display=False) as counter, torch.enable_grad():
        tokens = encoder(torch.zeros(1, size, size, device="meta"))
        forward = counter.get_total_flops()
        if tokens.requires_grad:
            tokens.sum().backward()
    flops = Flops(forward, counter.get_total_flops() - forward)
    with traced(encoder) as memory, Device(dtype=dtype).autocast(), torch.enable_grad():
        # The first slice also pays for autocast's copy of the weights.
        outputs = [encoder(torch.zeros(1, size, size))]
        before = memory.live
        outputs.append(encoder(torch.zeros(1, size, size)))
        return flops, memory.live - before, tokens.shape[1:3].numel()
