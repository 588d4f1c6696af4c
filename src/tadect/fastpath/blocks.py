"""The decoder's blocks as plain functions of its weights, for the fast path.

Tokens are packed as [N, width], so no projection sees padding. Only attention needs them grouped by
report, and a `Layout` does that: one for the text loss, and one for the KV cache.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from math import prod
from typing import Any, NamedTuple

import torch
from torch.nn import functional

from tadect.fastpath.linear import linear
from tadect.fastpath.projections import LoraLayer, LoraProjection, Projection
from tadect.models.tadect.cross_attention import GatedCrossAttention, KeysValues
from tadect.models.tadect.decoder import ConditionedBlock, ReportDecoder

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
