"""Frozen linear layers with their LoRA, as the fast path applies them."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import torch
from torch.nn import functional

from tadect.fastpath.linear import linear, prepacked


class Projection(Protocol):
    """Maps [N, width] inputs to the concatenated outputs of the layers that share them."""

    def __call__(self, inputs: torch.Tensor, training: bool) -> torch.Tensor: ...


def compute_dtype(weight: torch.Tensor) -> torch.dtype:
    """Return the type of a product with this weight. Under autocast it is not the weight's own."""
    device = weight.device.type
    return torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else weight.dtype


class LoraLayer(NamedTuple):
    weight: torch.Tensor
    bias: torch.Tensor | None
    lora_a: torch.Tensor
    lora_b: torch.Tensor
    scale: float
    dropout: float

    @classmethod
    def of(cls, adapted: Any) -> "LoraLayer":
        """Wrap a `peft` LoRA layer, sharing its weights."""
        (name,) = adapted.active_adapters
        return cls(
            adapted.base_layer.weight,
            adapted.base_layer.bias,
            adapted.lora_A[name].weight,
            adapted.lora_B[name].weight,
            adapted.scaling[name],
            getattr(adapted.lora_dropout[name], "p", 0.0),
        )


class LoraProjection(NamedTuple):
    """The projection for training. Each layer has its own dropout mask, as in `peft`."""

    layers: Sequence[LoraLayer]

    def __call__(self, inputs: torch.Tensor, training: bool) -> torch.Tensor:
        outputs = []
        for weight, bias, lora_a, lora_b, scale, dropout in self.layers:
            low_rank = functional.linear(functional.dropout(inputs, dropout, training), lora_a)
            frozen = linear(inputs, weight, bias)
            outputs.append(torch.addmm(frozen, low_rank, lora_b.T, alpha=scale))
        return torch.cat(outputs, dim=1) if len(outputs) > 1 else outputs[0]


class MergedProjection:
    """The projection for float32 decoding: one matrix, into which `refresh` merges LoRA."""

    def __init__(self, layers: Sequence[LoraLayer]) -> None:
        self.layers, self.sizes = layers, [len(layer.weight) for layer in layers]

    def refresh(self) -> None:
        first = self.layers[0].weight
        weight = first.new_empty(sum(self.sizes), first.shape[1])
        for layer, merged in zip(self.layers, weight.split(self.sizes), strict=True):
            torch.addmm(layer.weight, layer.lora_b, layer.lora_a, alpha=layer.scale, out=merged)
        biases = [layer.bias for layer in self.layers if layer.bias is not None]
        self.weight, self.bias = prepacked(weight), torch.cat(biases) if biases else None

    def __call__(self, inputs: torch.Tensor, training: bool) -> torch.Tensor:
        return linear(inputs, self.weight, self.bias)


class FusedProjection:
    """The projection for GPU decoding: `refresh` fuses all adapters into one pair of matrices.

    Merging would hold the frozen weights twice and, in bf16, round a small update away.
    """

    def __init__(self, layers: Sequence[LoraLayer]) -> None:
        self.layers, reference = layers, layers[0].weight
        rank = sum(len(layer.lora_a) for layer in layers)
        outputs = sum(len(layer.lora_b) for layer in layers)
        self.lora_a = reference.new_zeros(rank, reference.shape[1], dtype=compute_dtype(reference))
        self.lora_b = self.lora_a.new_zeros(outputs, rank)

    def refresh(self) -> None:
        self.lora_a.copy_(torch.cat([layer.lora_a for layer in self.layers]))
        self.lora_b.copy_(torch.block_diag(*(layer.scale * layer.lora_b for layer in self.layers)))

    def __call__(self, inputs: torch.Tensor, training: bool) -> torch.Tensor:
        frozen = [linear(inputs, layer.weight, layer.bias) for layer in self.layers]
        outputs = torch.cat(frozen, dim=1) if len(frozen) > 1 else frozen[0]
        return outputs.addmm_(functional.linear(inputs, self.lora_a), self.lora_b.T)
