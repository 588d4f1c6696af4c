"""TA-DECT's second half: a language model that attends to the image and the findings."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import torch
from peft import LoraConfig, inject_adapter_in_model
from torch import nn
from torch.nn import functional
from transformers import GenerationConfig, LogitsProcessorList, PreTrainedModel

from tadect.models.language import ReportTokenizer, generation_config
from tadect.models.writing.sampling import GumbelNoise, by_study
from tadect.schema.errors import InputError

if TYPE_CHECKING:
    from tadect.config.run import CrossAttentionSettings, ModelSettings


# Gated cross-attention from the report's tokens to the visual tokens and the atomic summary.

OPEN_GATE = 1.5
KeysValues = tuple[torch.Tensor, torch.Tensor]
"""Keys and values, each [B, heads, memory tokens, head width]."""


class GatedCrossAttention(nn.Module):
    """Adds tanh(gate) times an attention output, which is 0 at the start.

    Either the gate starts closed, or the output projection starts at zero. The latter learns much
    sooner, since a closed gate scales down the gradient of every weight behind it.
    """

    def __init__(self, width: int, memory_width: int, settings: CrossAttentionSettings) -> None:
        super().__init__()
        inner = settings.heads * settings.head_width
        self.heads = settings.heads
        self.norm = nn.LayerNorm(width)
        self.memory_norm = nn.LayerNorm(memory_width)
        self.query = nn.Linear(width, inner, bias=False)
        self.key = nn.Linear(memory_width, inner, bias=False)
        self.value = nn.Linear(memory_width, inner, bias=False)
        self.output = nn.Linear(inner, width, bias=False)
        self.gate = nn.Parameter(torch.zeros(1))
        if settings.init == "zero_output":
            nn.init.constant_(self.gate, OPEN_GATE)
            nn.init.zeros_(self.output.weight)

    def project_kv(self, memory: torch.Tensor) -> KeysValues:
        """Project [B, memory tokens, memory width] to keys and values, once for a whole decode."""
        memory = self.memory_norm(memory)
        return self._split_heads(self.key(memory)), self._split_heads(self.value(memory))

    def forward(self, hidden: torch.Tensor, memory: KeysValues) -> torch.Tensor:
        """[B x beams, T, width] → the same. A study's beams are adjacent and share its memory."""
        by_study = self.queries(hidden).reshape(len(memory[0]), -1, self.query.out_features)
        return self.add(hidden, self.attend(by_study, memory).reshape(*hidden.shape[:-1], -1))

    def queries(self, hidden: torch.Tensor) -> torch.Tensor:
        return self.query(self.norm(hidden.float()))

    def attend(self, queries: torch.Tensor, memory: KeysValues) -> torch.Tensor:
        """[B, T, heads x head width] → the same."""
        attended = functional.scaled_dot_product_attention(self._split_heads(queries), *memory)
        return attended.transpose(1, 2).flatten(2)

    def add(self, hidden: torch.Tensor, attended: torch.Tensor) -> torch.Tensor:
        return hidden + (self.gate.tanh() * self.output(attended)).to(hidden.dtype)

    def _split_heads(self, tokens: torch.Tensor) -> torch.Tensor:
        return tokens.unflatten(-1, (self.heads, -1)).transpose(1, 2)


# A Llama-family language model, frozen by default, adapted by LoRA and gated cross-attention.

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


# Greedy search, beam search and sampling, through `transformers`.


def decode_reports(
    decoder: ReportDecoder,
    tokenizer: ReportTokenizer,
    memory: torch.Tensor,
    beams: int,
    max_tokens: int,
) -> list[str]:
    """Return a report for each row of `memory`, without dropout. One beam is greedy search."""
    config = generation_config(tokenizer, beams, max_tokens)
    return _generate(decoder, tokenizer, memory, len(memory), config, LogitsProcessorList())


def sample_reports(
    decoder: ReportDecoder,
    tokenizer: ReportTokenizer,
    memory: torch.Tensor,
    samples: int,
    max_tokens: int,
) -> list[list[str]]:
    """Return `samples` reports for each row of `memory`. They do not depend on the other rows."""
    greedy, noise = generation_config(tokenizer, 1, max_tokens), GumbelNoise(samples)
    rows = len(memory) * samples
    reports = _generate(decoder, tokenizer, memory, rows, greedy, LogitsProcessorList([noise]))
    return by_study(reports, samples)


@torch.no_grad()
def _generate(
    decoder: ReportDecoder,
    tokenizer: ReportTokenizer,
    memory: torch.Tensor,
    rows: int,
    config: GenerationConfig,
    processors: LogitsProcessorList,
) -> list[str]:
    start = torch.full((rows, 1), tokenizer.bos_id, device=memory.device)
    was_training = decoder.training
    try:
        with decoder.eval().conditioned_on(memory) as language:
            tokens = language.generate(
                input_ids=start,
                attention_mask=torch.ones_like(start),
                generation_config=config,
                logits_processor=processors,
            )
    finally:
        decoder.train(was_training)
    return tokenizer.decode(tokens.tolist())
