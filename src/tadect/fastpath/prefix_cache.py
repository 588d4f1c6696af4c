"""Next-token logits for a changing set of prefixes, each of which has one row of the KV cache."""

from collections.abc import Sequence
from typing import NamedTuple

import torch

from tadect.fastpath.decode_step import DecodeStep
from tadect.fastpath.drafts import Tokens


class Prefix(NamedTuple):
    study: int
    tokens: Tokens

    def then(self, token: int) -> "Prefix":
        return Prefix(self.study, (*self.tokens, token))


class PrefixCache:
    """A prefix takes over its parent's row, so a row is copied only where a search branches."""

    def __init__(self, step: DecodeStep, memory: torch.Tensor) -> None:
        self.step = step
        step.reset(memory)
        step.memory = [
            pair and (_with_rows(pair[0], step.rows), _with_rows(pair[1], step.rows))
            for pair in step.memory
        ]
        self._rows = {Prefix(study, ()): study for study in range(len(memory))}

    def next_logits(self, prefixes: Sequence[Prefix]) -> torch.Tensor:
        """Return [prefix, vocabulary]. Each prefix is one of the last call's, and one token more.

        Equal prefixes are computed once.
        """
        parents = {p: self._rows[Prefix(p.study, p.tokens[:-1])] for p in prefixes}
        heirs = {row: prefix for prefix, row in parents.items() if row < len(parents)}
        self._rows = {prefix: row for row, prefix in heirs.items()}
        moved = [prefix for prefix in parents if prefix not in self._rows]
        free = [row for row in range(len(parents)) if row not in heirs]
        length = len(prefixes[0].tokens)
        if moved:
            self.step.move_rows([parents[prefix] for prefix in moved], free, length - 1)
            self._rows.update(zip(moved, free, strict=True))
        in_order = sorted(self._rows, key=self._rows.__getitem__)
        inputs = torch.tensor([[length - 1, prefix.tokens[-1]] for prefix in in_order])
        logits = self.step.logits(inputs.to(self.step.cache.device), length)
        return logits[[self._rows[prefix] for prefix in prefixes], 0].float()


def _with_rows(tensor: torch.Tensor, rows: int) -> torch.Tensor:
    return torch.cat([tensor, tensor.new_zeros(rows - len(tensor), *tensor.shape[1:])])
