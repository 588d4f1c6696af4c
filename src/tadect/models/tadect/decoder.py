"""A Llama-family language model, frozen by default, adapted by LoRA and gated cross-attention."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import torch
from peft import LoraConfig, inject_adapter_in_model
from torch import nn
from transformers import PreTrainedModel

from tadect.models.tadect.cross_attention import GatedCrossAttention, KeysValues
from tadect.schema.errors import InputError

if TYPE_CHECKING:
    from tadect.config.run import ModelSettings

PROJECTIONS = ["q_proj", "k_proj", "v_proj", "o_proj", "gate_proj", "up_proj", "down_proj"]


class ConditionedBlock(nn.Module):
    """Cross-attention, then one of the base model's blocks."""

    def __init__(self, cross_attention: GatedCrossAttention, block: nn.Module) -> None:
        super().__init__()
        self.cross_attention = cross_attention
        self.block = block
        self.memory: KeysValues | None = None

    def forward(self, hidden: torch.Tensor, *args: Any, **kwargs: Any) -> torch.Tensor:
        if self.memory is None:
            raise RuntimeError("The language model ran outside ReportDecoder.conditioned_on.")
        return self.block(self.cross_attention(hidden, self.memory), *args, **kwargs)


class ReportDecoder(nn.Module):
    """[B, T] tokens and [B, memory tokens, memory width] → [B, T, vocabulary] logits."""

    def __init__(self, base: PreTrainedModel, memory_width: int, settings: ModelSettings) -> None:
        super().__init__()
        names = [name for name, _ in base.named_modules()]
        if "model.layers" not in names or {*PROJECTIONS} - {n.rpartition(".")[2] for n in names}:
            raise InputError(
                f"A '{base.config.model_type}' model is not laid out like Llama, Mistral, Qwen "
                "or Gemma. Name one that is in `model.decoder.weights`."
            )
        lora = LoraConfig(
            r=settings.lora.rank,
            lora_alpha=settings.lora.alpha,
            lora_dropout=settings.lora.dropout,
            target_modules=PROJECTIONS,
        )
        self.language = inject_adapter_in_model(lora, base.requires_grad_(False))
        if settings.train_decoder:
            self.language.requires_grad_(True)
        for parameter in self.language.parameters():
            if parameter.requires_grad:
                # bf16 weights would round small updates away.
                parameter.data = parameter.data.float()
        blocks, width = self.language.model.layers, base.config.hidden_size
        for index in range(0, len(blocks), settings.cross_attention.every):
            attention = GatedCrossAttention(width, memory_width, settings.cross_attention)
            blocks[index] = ConditionedBlock(attention, blocks[index])

    @contextmanager
    def conditioned_on(self, memory: torch.Tensor) -> Iterator[PreTrainedModel]:
        """Yield the language model, conditioned on `memory`, for a forward pass or a decode."""
        blocks = [b for b in self.language.model.layers if isinstance(b, ConditionedBlock)]
        try:
            for block in blocks:
                block.memory = block.cross_attention.project_kv(memory)
            yield self.language
        finally:
            for block in blocks:
                block.memory = None

    def forward(self, tokens: torch.Tensor, memory: torch.Tensor) -> torch.Tensor:
        # Padding is on the right, where causal attention never looks, so no mask is needed.
        with self.conditioned_on(memory) as language:
            return language(input_ids=tokens, use_cache=False).logits
