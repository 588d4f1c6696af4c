"""The decoder's blocks as plain functions of its weights, for the fast path.

Tokens are flat, [N, width], so no projection sees padding. Only attention needs them by report,
and a `Layout` arranges that: one for the text loss, and one for a decode's cache.
"""

from typing import Any, NamedTuple, Protocol

import torch
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from tadect.models.tadect.cross_attention import GatedCrossAttention, KeysValues
from tadect.models.tadect.decoder import PROJECTIONS, ConditionedBlock, ReportDecoder

MODEL_TYPES = ("llama", "mistral", "qwen2")


class Layout(Protocol):
    positions: torch.Tensor
    """[N]: each token's place in its report."""

    def spread(self, flat: torch.Tensor) -> torch.Tensor:
        """[N, ...] → [B, T, ...]"""

    def pack(self, by_report: torch.Tensor) -> torch.Tensor:
        """[B, T, ...] → [N, ...]"""

    def attend(
        self, block: int, queries: torch.Tensor, keys: torch.Tensor, values: torch.Tensor
    ) -> torch.Tensor:
        """Causal. All are [N, heads, head width], with fewer heads for keys and values."""


class Projection(NamedTuple):
    """A frozen linear layer with its LoRA. Merged in bf16, a small update would round away."""

    weight: torch.Tensor
    bias: torch.Tensor | None
    down: torch.Tensor
    up: torch.Tensor
    scale: float
    dropout: float

    def __call__(self, inputs: torch.Tensor, training: bool) -> torch.Tensor:
        dropped = functional.dropout(inputs, self.dropout) if training else inputs
        frozen = functional.linear(inputs, self.weight, self.bias)
        return torch.addmm(
            frozen, functional.linear(dropped, self.down), self.up.T, alpha=self.scale
        )


class Block(NamedTuple):
    cross_attention: GatedCrossAttention | None
    attention_norm: torch.Tensor
    mlp_norm: torch.Tensor
    projections: list[Projection]
    """In the order of `PROJECTIONS`."""


class Blocks:
    """Shares the decoder's weights, so it always computes with the current ones."""

    def __init__(self, decoder: ReportDecoder, longest: int) -> None:
        language, config = decoder.language, decoder.language.config
        if config.model_type not in MODEL_TYPES:
            raise NotImplementedError(f"it has no code for a '{config.model_type}' decoder")
        if (getattr(config, "sliding_window", None) or longest) < longest:
            raise NotImplementedError("the decoder's sliding window is shorter than a report")
        self.blocks = [_block(layer) for layer in language.model.layers]
        self.embedding = language.model.embed_tokens.weight
        self.norm, self.output = language.model.norm.weight, language.lm_head.weight
        self.epsilon: float = config.rms_norm_eps
        self.heads: int = config.num_attention_heads
        self.key_heads: int = config.num_key_value_heads
        places = torch.arange(longest, device=self.embedding.device)[None]
        cos, sin = (part[0, :, None] for part in language.model.rotary_emb(self.embedding, places))
        self.head_width: int = cos.shape[-1]
        # With the sign in the table, rotating by half is one roll.
        first, second = sin.chunk(2, dim=-1)
        self.cos, self.sin = cos, torch.cat([-first, second], dim=-1)

    def keys_values(self, memory: torch.Tensor) -> list[KeysValues | None]:
        attentions = (block.cross_attention for block in self.blocks)
        return [attention.keys_values(memory) if attention else None for attention in attentions]

    def hidden(
        self,
        tokens: torch.Tensor,
        memory: list[KeysValues | None],
        layout: Layout,
        training: bool = False,
        recomputed: int = 0,
    ) -> torch.Tensor:
        """[N] → [N, width]. The first `recomputed` blocks keep no activations."""
        hidden = functional.embedding(tokens, self.embedding)
        rotation = self.cos[layout.positions], self.sin[layout.positions]
        for index in range(len(self.blocks)):
            given = index, hidden, memory[index], rotation, layout, training
            if index < recomputed:
                hidden = checkpoint(self._through, *given, use_reentrant=False)
            else:
                hidden = self._through(*given)
        return hidden

    def logits(self, hidden: torch.Tensor) -> torch.Tensor:
        return functional.linear(self._normed(hidden, self.norm), self.output)

    def _through(
        self,
        index: int,
        hidden: torch.Tensor,
        memory: KeysValues | None,
        rotation: tuple[torch.Tensor, torch.Tensor],
        layout: Layout,
        training: bool,
    ) -> torch.Tensor:
        block = self.blocks[index]
        query, key, value, output, gate, up, down = block.projections
        if block.cross_attention and memory:
            queries = layout.spread(block.cross_attention.queries(hidden))
            attended = layout.pack(block.cross_attention.attend(queries, memory))
            hidden = block.cross_attention.add(hidden, attended)

        normed = self._normed(hidden, block.attention_norm)
        turned = torch.cat([query(normed, training), key(normed, training)], dim=1)
        turned = turned.unflatten(1, (-1, self.head_width))
        turned = turned * rotation[0] + turned.roll(self.head_width // 2, -1) * rotation[1]
        values = value(normed, training).unflatten(1, (-1, self.head_width))
        queries, keys = turned.to(values.dtype).split([self.heads, self.key_heads], dim=1)
        hidden = hidden + output(layout.attend(index, queries, keys, values).flatten(1), training)

        normed = self._normed(hidden, block.mlp_norm)
        return hidden + down(
            functional.silu(gate(normed, training)) * up(normed, training), training
        )

    def _normed(self, hidden: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
        return functional.rms_norm(hidden, weight.shape, weight, self.epsilon).to(hidden.dtype)


def _block(layer: Any) -> Block:
    conditioned = isinstance(layer, ConditionedBlock)
    base = layer.block if conditioned else layer
    parts = {name.rpartition(".")[2]: module for name, module in base.named_modules()}
    return Block(
        layer.cross_attention if conditioned else None,
        parts["input_layernorm"].weight,
        parts["post_attention_layernorm"].weight,
        [_projection(parts[name]) for name in PROJECTIONS],
    )


def _projection(adapted: Any) -> Projection:
    (name,) = adapted.active_adapters
    return Projection(
        adapted.base_layer.weight,
        adapted.base_layer.bias,
        adapted.lora_A[name].weight,
        adapted.lora_B[name].weight,
        adapted.scaling[name],
        getattr(adapted.lora_dropout[name], "p", 0.0),
    )
