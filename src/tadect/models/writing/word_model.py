"""A word-level generator, with its vocabulary, its beam search and its sampling."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import torch

from tadect.config.architectures import ArchitectureSettings
from tadect.models.base import Batch, Sources
from tadect.models.tokens import next_token_pairs
from tadect.models.writing.generator import Generator, mean_word_loss
from tadect.models.writing.layers import KVCache
from tadect.models.writing.sampling import GumbelNoise, by_study
from tadect.schema.report_text import words_of

# The vocabulary and tokenizer of the word-level models.

SPECIAL = ("<unk>", "<begin>", "<end>")
UNKNOWN, BEGIN, END = range(len(SPECIAL))


def common_words(reports: Iterable[str], min_count: int) -> list[str]:
    counts = Counter(word for report in reports for word in words_of(report))
    return sorted(word for word, count in counts.items() if count >= min_count)


class Vocabulary:
    def __init__(self, words: Sequence[str]) -> None:
        self.words = [*SPECIAL, *words]
        self._ids = {word: index for index, word in enumerate(self.words)}

    def __len__(self) -> int:
        return len(self.words)

    def encode(self, texts: Sequence[str | None], limit: int) -> tuple[torch.Tensor, torch.Tensor]:
        """Return [B, T] inputs and next-word targets. A text cut at `limit` gets no end token."""
        rows = [[self._ids.get(word, UNKNOWN) for word in words_of(t or "")] for t in texts]
        return next_token_pairs([[*row, END][:limit] for row in rows], BEGIN, END)

    def decode(self, tokens: list[list[int]]) -> list[str]:
        return [" ".join(self.words[t] for t in row if t >= len(SPECIAL)) for row in tokens]


# Beam search and sampling for the word-level models.

Decoder = Callable[[torch.Tensor, KVCache], torch.Tensor]
"""Maps [B x beams, T] new words and a KV cache to [B x beams, T, vocabulary] logits."""
Search = Callable[[Decoder, torch.Tensor, int, int], list[list[int]]]
SAMPLED_ROWS = 128


@torch.no_grad()
def beam_search(
    decoder: Decoder, start: torch.Tensor, beams: int, max_length: int, cached: bool = True
) -> list[list[int]]:
    """Return the best sequence found for each of the `start` words, with no length penalty."""
    batch_size, past = len(start), KVCache()
    words = start.repeat_interleave(beams)[:, None]
    scores = torch.full((batch_size, beams), -torch.inf, device=start.device)
    scores[:, 0] = 0
    beam_offsets = beams * torch.arange(batch_size, device=start.device)[:, None]
    for length in range(max_length):
        past.length = length
        logits = decoder(words[:, -1:], past) if cached else decoder(words, KVCache())
        log_probs = logits[:, -1].float().log_softmax(dim=-1)
        log_probs[:, [UNKNOWN, BEGIN]] = -torch.inf
        # A finished report keeps its place in the beam, and its score.
        finished = words[:, -1:] == END
        log_probs.masked_fill_(finished, -torch.inf)
        log_probs[:, END].masked_fill_(finished[:, 0], 0)

        scores, chosen = (scores.view(-1, 1) + log_probs).view(batch_size, -1).topk(beams)
        beam_indices = (beam_offsets + chosen // log_probs.shape[1]).flatten()
        words = torch.cat([words[beam_indices], (chosen % log_probs.shape[1]).view(-1, 1)], dim=1)
        past.reorder(beam_indices)
        # Scores only fall, so no beam can overtake a finished one that is first.
        if (words[::beams, -1] == END).all():
            break
    return words[::beams].tolist()


@torch.no_grad()
def sample_words(
    decoder: Decoder, start: torch.Tensor, samples: int, max_length: int
) -> list[list[int]]:
    """Return `samples` sequences for each of the `start` words."""
    words = start.new_full([len(start) * samples, 1 + max_length], END)
    words[:, 0] = start.repeat_interleave(samples)
    rows, past, noise = torch.arange(len(words)), KVCache(), GumbelNoise(samples)
    while past.length < max_length and len(rows):
        logits = decoder(words[rows, past.length, None], past)[:, -1].float()
        logits[:, [UNKNOWN, BEGIN]] = -torch.inf
        finished = words[rows, past.length] == END
        past.length += 1
        drawn = noise.add_to(logits, rows).argmax(dim=-1).masked_fill(finished, END)
        words[rows, past.length] = drawn
        # Every study needs as many rows, so a sample leaves the batch once it has ended in all.
        is_open = (drawn != END).view(len(start), -1).any(dim=0).repeat(len(start)).cpu()
        if not is_open.all():
            rows = rows[is_open]
            past.reorder(is_open.nonzero()[:, 0])
    return words.tolist()


# A generator with a vocabulary and a decoder of its own.


class WordModel(Generator):
    tokenizer: Vocabulary

    def __init__(self, settings: ArchitectureSettings, sources: Sources) -> None:
        super().__init__(settings, sources)
        self.tokenizer = Vocabulary(sources.words)

    @abstractmethod
    def context(self, images: torch.Tensor) -> Any:
        """Return the encoded images that `logits` needs. A search computes them once."""

    @abstractmethod
    def logits(self, words: torch.Tensor, context: Any, past: KVCache) -> torch.Tensor:
        """Return [B x beams, T, vocabulary] logits for the words that follow those in `past`."""

    def losses(self, batch: Batch) -> dict[str, torch.Tensor]:
        logits = self.logits(batch.inputs, self.context(batch.images), KVCache())
        return {"loss": mean_word_loss(logits, batch), "word_logits": logits}

    def write(self, images: torch.Tensor, beams: int, cached: bool = True) -> list[str]:
        return self._generate(partial(beam_search, cached=cached), images, beams)

    def sample(self, batch: Batch, count: int) -> list[list[str]]:
        # Few rows at a time bound the KV cache, which is copied at every word.
        groups = batch.images.split(max(SAMPLED_ROWS // count, 1))
        return by_study([r for g in groups for r in self._generate(sample_words, g, count)], count)

    @torch.no_grad()
    def _generate(self, search: Search, images: torch.Tensor, rows: int) -> list[str]:
        context = self.context(images)
        start = torch.full([len(images)], BEGIN, device=images.device)
        sequences = search(
            lambda words, past: self.logits(words, context, past),
            start,
            rows,
            self.settings.text.longest,
        )
        return self.tokenizer.decode(sequences)
