"""The decoder's layers on the fast path."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from math import prod
from typing import Any, NamedTuple, Protocol

import torch
from torch.nn import functional

from tadect.methods.tadect.decoder import (
    ConditionedBlock,
    GatedCrossAttention,
    KeysValues,
    ReportDecoder,
)
from tadect.models.linear import linear, prepacked

# Frozen linear layers with their LoRA, as the fast path applies them.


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


# The decoder's blocks as plain functions of its weights, for the fast path.
#
# Tokens are packed as [N, width], so no projection sees padding. Only attention needs them grouped
# by report, and a `Layout` does that: one for the text loss, and one for the KV cache.

FUSED_LAYERS = (
    ("q_proj", "k_proj", "v_proj"),
    ("o_proj",),
    ("gate_proj", "up_proj"),
    ("down_proj",),
)
MODEL_TYPES = ("llama", "mistral", "qwen2", "qwen3")
ProjectionFactory = Callable[[Sequence[LoraLayer]], Projection]


class Layout(ABC):
    positions: torch.Tensor
    """Each token's position in its report, [N]."""

    def __init__(self, shape: Sequence[int], index: torch.Tensor | None) -> None:
        """`index` holds each token's place in the flattened [B, T], or is None without padding."""
        self.shape, self.index = shape, index

    def unpack(self, flat: torch.Tensor) -> torch.Tensor:
        """[N, ...] → [B, T, ...]"""
        if self.index is not None:
            padded = flat.new_zeros(prod(self.shape), *flat.shape[1:])
            flat = padded.index_copy_(0, self.index, flat)
        return flat.unflatten(0, self.shape)

    def pack(self, by_report: torch.Tensor) -> torch.Tensor:
        """[B, T, ...] → [N, ...]"""
        flat = by_report.flatten(0, 1)
        return flat if self.index is None else flat.index_select(0, self.index)

    @abstractmethod
    def attend(
        self, block: int, queries: torch.Tensor, keys: torch.Tensor, values: torch.Tensor
    ) -> torch.Tensor:
        """Apply causal attention to [N, heads, head_dim]. Keys and values may have fewer heads."""


class Block(NamedTuple):
    cross_attention: GatedCrossAttention | None
    attention_norm: torch.Tensor
    mlp_norm: torch.Tensor
    projections: list[Projection]
    """They are in the order of `FUSED_LAYERS`."""
    head_norms: tuple[torch.Tensor, ...]
    """Qwen3's norms of each query head and each key head. Other decoders have none."""


def unsupported(decoder: ReportDecoder, max_length: int) -> str | None:
    """Return why the fast path can't run this decoder, or None if it can."""
    config = decoder.language.config
    if config.model_type not in MODEL_TYPES:
        return f"the fast path has no code for a '{config.model_type}' decoder"
    if getattr(decoder.language, "is_loaded_in_4bit", False):
        return "the decoder is in 4 bits"
    if (getattr(config, "sliding_window", None) or max_length) < max_length:
        return "the decoder's sliding window is shorter than a report"
    return None


class FunctionalDecoder:
    """Shares the decoder's weights, so it always computes with the current ones."""

    def __init__(
        self, decoder: ReportDecoder, max_length: int, project: ProjectionFactory = LoraProjection
    ) -> None:
        language, config = decoder.language, decoder.language.config
        if reason := unsupported(decoder, max_length):
            raise NotImplementedError(reason)
        self.blocks = [_block(layer, project) for layer in language.model.layers]
        self.embedding = language.model.embed_tokens.weight
        self.norm, self.output = language.model.norm.weight, language.lm_head.weight
        self.epsilon: float = config.rms_norm_eps
        self.heads: int = config.num_attention_heads
        self.kv_heads: int = config.num_key_value_heads
        positions = torch.arange(max_length, device=self.embedding.device)[None]
        cos, sin = (
            part[0, :, None] for part in language.model.rotary_emb(self.embedding, positions)
        )
        self.head_dim: int = cos.shape[-1]
        # With the sign folded into the table, RoPE's `rotate_half` is one roll.
        first, second = sin.chunk(2, dim=-1)
        self.cos, self.sin = cos, torch.cat([-first, second], dim=-1)

    def project_kv(self, memory: torch.Tensor) -> list[KeysValues | None]:
        attentions = (block.cross_attention for block in self.blocks)
        return [attention.project_kv(memory) if attention else None for attention in attentions]

    def compile(self) -> None:
        """Compile a block's two halves. All blocks and batch sizes share their graphs.

        Attention stays outside, since a compiled write to the KV cache may copy the whole cache.
        """
        for half in (self._before_attention, self._after_attention):
            setattr(self, half.__name__, torch.compile(half, dynamic=True, fullgraph=True))

    def hidden(
        self,
        tokens: torch.Tensor,
        memory: list[KeysValues | None],
        layout: Layout,
        training: bool = False,
    ) -> torch.Tensor:
        """[N] → [N, width]"""
        hidden = functional.embedding(tokens, self.embedding)
        rotary = self.cos[layout.positions], self.sin[layout.positions]
        for index, (block, memory_kv) in enumerate(zip(self.blocks, memory, strict=True)):
            if block.cross_attention and memory_kv:
                queries = layout.unpack(block.cross_attention.queries(hidden))
                attended = layout.pack(block.cross_attention.attend(queries, memory_kv))
                hidden = block.cross_attention.add(hidden, attended)
            heads = self._before_attention(block, hidden, *rotary, training)
            attended = layout.attend(index, *heads).flatten(1)
            hidden = self._after_attention(block, hidden, attended, training)
        return hidden

    def logits(self, hidden: torch.Tensor) -> torch.Tensor:
        return linear(self._rms_norm(hidden, self.norm), self.output)

    def _before_attention(
        self,
        block: Block,
        hidden: torch.Tensor,
        cos: torch.Tensor,
        sin: torch.Tensor,
        training: bool,
    ) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        heads = block.projections[0](self._rms_norm(hidden, block.attention_norm), training)
        heads = heads.unflatten(1, (-1, self.head_dim))
        rotated, values = heads.split(self.heads + self.kv_heads, dim=1)
        if block.head_norms:
            parts = zip(rotated.split(self.heads, dim=1), block.head_norms, strict=True)
            rotated = torch.cat([self._rms_norm(part, norm) for part, norm in parts], dim=1)
        rotated = (rotated * cos).addcmul(rotated.roll(self.head_dim // 2, -1), sin)
        queries, keys = rotated.to(values.dtype).split(self.heads, dim=1)
        return queries, keys, values

    def _after_attention(
        self, block: Block, hidden: torch.Tensor, attended: torch.Tensor, training: bool
    ) -> torch.Tensor:
        _, o_proj, gate_up_proj, down_proj = block.projections
        hidden = hidden + o_proj(attended, training)
        gate, up = gate_up_proj(self._rms_norm(hidden, block.mlp_norm), training).chunk(2, dim=1)
        return hidden + down_proj(functional.silu(gate) * up, training)

    def _rms_norm(self, hidden: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
        return functional.rms_norm(hidden, weight.shape, weight, self.epsilon).to(hidden.dtype)


def _block(layer: Any, project: ProjectionFactory) -> Block:
    conditioned = isinstance(layer, ConditionedBlock)
    base = layer.block if conditioned else layer
    modules = {name.rpartition(".")[2]: module for name, module in base.named_modules()}
    return Block(
        layer.cross_attention if conditioned else None,
        modules["input_layernorm"].weight,
        modules["post_attention_layernorm"].weight,
        [project([LoraLayer.of(modules[name]) for name in group]) for group in FUSED_LAYERS],
        tuple(modules[name].weight for name in ("q_norm", "k_norm") if name in modules),
    )
