"""R2GenCMN (Chen et al., 2021): patches and words ask one shared memory, and add its answers."""

import torch
from torch import nn

from tadect.config.architectures import CmnOptions
from tadect.config.generators import GeneratorSettings
from tadect.models.writing.generator import Sources, grids
from tadect.models.writing.layers import KeysValues, Past, WordEmbedding, attention, with_places
from tadect.models.writing.transformer import Decoder, Encoder, grid_embedding
from tadect.models.writing.word_model import WordModel


class SharedMemory(nn.Module):
    """Each head of each token attends to its `top` nearest rows."""

    def __init__(self, options: CmnOptions) -> None:
        super().__init__()
        self.rows = nn.Parameter(torch.randn(1, options.memory, options.width) / options.width)
        self.attention, self.top = attention(options), min(options.top, options.memory)

    def keys_values(self) -> KeysValues:
        return self.attention.keys_values(self.rows)

    def forward(self, tokens: torch.Tensor, source: KeysValues) -> torch.Tensor:
        """[B, T, width] → the same, with the memory's answer added."""
        (keys, values), layer = source, self.attention
        scores = layer.by_head(layer.query(tokens).flatten(0, 1)[None]) @ keys.mT
        nearest, rows = (scores * keys.shape[-1] ** -0.5).topk(self.top)
        shares = nn.functional.dropout(nearest.softmax(dim=-1), layer.dropout, self.training)
        answers = torch.zeros_like(scores).scatter(-1, rows, shares.to(scores.dtype)) @ values
        return tokens + layer.output(answers.transpose(1, 2).reshape(tokens.shape))


class Model(WordModel):
    def __init__(self, settings: GeneratorSettings, sources: Sources) -> None:
        super().__init__(settings, sources)
        options, words = self.options, len(self.tokenizer)
        self.vision = self.tower(sources)
        self.embed = grid_embedding(self.vision.width, options)
        self.memory, self.encoder = SharedMemory(options), Encoder(options, options.layers)
        self.words = WordEmbedding(words, options)
        self.decoder = Decoder(words, options, lambda: nn.LayerNorm(options.width))

    def context(self, images: torch.Tensor) -> tuple[KeysValues, list[KeysValues]]:
        patches = self.embed(grids(self.vision, images).flatten(1, 2))
        memory = self.memory.keys_values()
        return memory, self.decoder.context(self.encoder(with_places(self.memory(patches, memory))))

    def logits(
        self, words: torch.Tensor, context: tuple[KeysValues, list[KeysValues]], past: Past
    ) -> torch.Tensor:
        memory, image = context
        return self.decoder(self.memory(self.words(words, past), memory), image, past)
