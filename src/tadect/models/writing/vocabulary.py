"""The vocabulary and tokenizer of the word-level models."""

from collections import Counter
from collections.abc import Iterable, Sequence

import torch

from tadect.models.tokens import next_token_pairs
from tadect.schema.words import words_of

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
