"""Making random weights write a batch's own targets. Every pass still runs in full."""

from itertools import count
from typing import Any

import torch

from tadect.fastpath.objective import FastObjective
from tadect.models.tokens import IGNORED
from tadect.objective.total import Batch, Objective


class Script:
    """Set `batch` before each call of `terms`."""

    batch: Batch

    def __init__(self, objective: Objective) -> None:
        self.end = objective.tokenizer.end
        if isinstance(objective, FastObjective):
            self._direct_search(objective.search)
        else:
            self._direct_generate(objective)

    def _wanted(self) -> torch.Tensor:
        targets = self.batch.targets
        return targets.masked_fill(targets == IGNORED, self.end)

    def _direct_search(self, search: Any) -> None:
        def choose(tokens: list[list[int]], starts: list[int], rows: list[int]) -> list[list[int]]:
            search.passes(tokens, starts)
            if not any(starts):
                self._rows = self._wanted().tolist()
            width = len(tokens[0])
            places = zip(rows, starts, strict=True)
            return [(self._rows[row][at:] + [self.end] * width)[:width] for row, at in places]

        search._choose = choose

    def _direct_generate(self, objective: Any) -> None:
        write, head = objective.write, objective.model.decoder.language.lm_head

        def directed(memory: torch.Tensor) -> list[str]:
            wanted, places = self._wanted(), count()

            def force(_module: Any, _inputs: Any, logits: torch.Tensor) -> None:
                logits[:, -1].scatter_(1, wanted[:, next(places), None], 1e4)

            with head.register_forward_hook(force):
                return write(memory)

        objective.write = directed
