"""R2GenGPT (Wang et al., 2023): an image's patches, projected, prompt a frozen language model."""

from types import SimpleNamespace
from typing import Any, Self

import torch
from torch import nn

from tadect.config.architectures import ArchitectureSettings
from tadect.models.base import Batch, Sources
from tadect.models.language import ReportTokenizer, generation_config, load_language_model
from tadect.models.writing.generator import Generator, encode_images, mean_word_loss
from tadect.models.writing.sampling import GumbelNoise
from tadect.schema.errors import InputError

IMAGE = "<image>"
LORA_DROPOUT = 0.1
QUERY_VALUE = (".q_proj", ".v_proj", ".query", ".value")
"""The names of the query and value layers in `transformers`, which does not fuse them."""


class QueryValueLora(nn.Module):
    """LoRA on the queries and values of one of timm's fused `qkv` layers.

    `peft` adapts a layer as a whole, so it would also train the keys, which the paper leaves alone.
    """

    def __init__(self, fused: nn.Linear, rank: int) -> None:
        super().__init__()
        width, self.fused, self.dropout = fused.in_features, fused, nn.Dropout(LORA_DROPOUT)
        self.down = nn.Linear(width, 2 * rank, bias=False)
        self.up = nn.Parameter(torch.zeros(2, rank, width))

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        low_rank = self.down(self.dropout(tokens)).chunk(2, dim=-1)
        query, value = (part @ up for part, up in zip(low_rank, self.up, strict=True))
        return self.fused(tokens) + torch.cat([query, torch.zeros_like(query), value], dim=-1)


class Model(Generator):
    tokenizer: ReportTokenizer
    frozen_prefix = "language."

    def __init__(self, settings: ArchitectureSettings, sources: Sources) -> None:
        super().__init__(settings, sources)
        self.language, self.tokenizer = _language_model(settings, sources)
        self.language.requires_grad_(False)
        self.vision = self.build_vision_encoder(sources)
        if self.options.alignment != "deep":
            self.vision.requires_grad_(False)
        if self.options.alignment == "delta":
            self._add_vision_lora()
        width = self.language.get_input_embeddings().embedding_dim
        self.project = nn.Sequential(nn.Linear(self.vision.width, width), nn.LayerNorm(width))
        before, _, after = self.options.prompt.rpartition(IMAGE)
        self.prompt_tokens = (
            [self.tokenizer.bos_id, *self.tokenizer.tokens(before)],
            self.tokenizer.tokens(after),
        )

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.language.eval()
        return self

    def features(self, images: torch.Tensor) -> torch.Tensor:
        """Return [B, patches, features], averaged over a study's views or a volume's slices."""
        return encode_images(self.vision, images).mean(dim=1)

    def embed_tokens(self, tokens: Any) -> torch.Tensor:
        table = self.language.get_input_embeddings()
        return table(torch.as_tensor(tokens, dtype=torch.long, device=table.weight.device))

    def losses(self, batch: Batch) -> dict[str, torch.Tensor]:
        # The prompt's last token replaces BOS. Padding is on the right, so it needs no mask.
        embeds = torch.cat(
            [self._prompt(batch.images), self.embed_tokens(batch.inputs[:, 1:])], dim=1
        )
        length = batch.targets.shape[1]
        logits = self.language(inputs_embeds=embeds, use_cache=False, logits_to_keep=length).logits
        return {"loss": mean_word_loss(logits, batch), "word_logits": logits}

    def write(self, images: torch.Tensor, beams: int) -> list[str]:
        return self._generate(images, beams)

    def sample(self, batch: Batch, count: int) -> list[list[str]]:
        return [self._generate(one, 1, GumbelNoise(count)) for one in batch.images.split(1)]

    @torch.no_grad()
    def _generate(
        self, images: torch.Tensor, beams: int, noise: GumbelNoise | None = None
    ) -> list[str]:
        prompt = self._prompt(images).repeat_interleave(noise.samples if noise else 1, dim=0)
        tokens = self.language.generate(
            inputs_embeds=prompt,
            attention_mask=prompt.new_ones(prompt.shape[:2], dtype=torch.long),
            generation_config=generation_config(self.tokenizer, beams, self.settings.text.longest),
            logits_processor=[noise] if noise else None,
        )
        return self.tokenizer.decode(tokens.tolist())

    def _prompt(self, images: torch.Tensor) -> torch.Tensor:
        before, after = (
            self.embed_tokens(part).expand(len(images), -1, -1) for part in self.prompt_tokens
        )
        return torch.cat(
            [before, self.project(self.features(images)).to(before.dtype), after], dim=1
        )

    def _add_vision_lora(self) -> None:
        attentions: list[Any] = [
            module for module in self.vision.modules() if hasattr(module, "qkv")
        ]
        separate = [name for name, _ in self.vision.named_modules() if name.endswith(QUERY_VALUE)]
        if not (attentions or separate):
            raise InputError(
                "`alignment: delta` adapts attention. Name a Swin or a ViT in `vision`."
            )
        for module in attentions:
            module.qkv = QueryValueLora(module.qkv, self.options.rank)
        if not attentions:
            # Import lazily: it takes seconds, and only a `transformers` encoder needs it.
            from peft import LoraConfig, inject_adapter_in_model

            rank = self.options.rank
            lora = LoraConfig(
                r=rank, lora_alpha=rank, lora_dropout=LORA_DROPOUT, target_modules=separate
            )
            inject_adapter_in_model(lora, self.vision)


def _language_model(settings: ArchitectureSettings, sources: Sources) -> tuple[Any, Any]:
    if sources.weightless_decoder:
        # Only the length of the prompt matters here, and a word is about one token.
        words = SimpleNamespace(bos_id=0, tokens=lambda text: [0] * len(text.split()))
        return sources.weightless_decoder, words
    assert sources.decoder and settings.decoder
    in_4bit = settings.decoder.load_in_4bit
    language = load_language_model(sources.decoder, sources.dtype, in_4bit, sources.device)
    return language, ReportTokenizer(sources.decoder)
