"""Greedy search for the fast path: a pass checks a draft, and keeps what it would have written."""

from dataclasses import dataclass, field

import torch

from tadect.fastpath.decode_step import Passes
from tadect.fastpath.drafts import Drafts


@dataclass
class Tally:
    passes: int = 0
    written: int = 0
    drafted: int = 0
    accepted: int = 0


@dataclass
class SpeculativeSearch:
    passes: Passes
    begin: int
    end: int
    drafts: Drafts = field(default_factory=Drafts)
    tally: Tally = field(default_factory=Tally)

    @torch.inference_mode()
    def __call__(self, memory: torch.Tensor, max_tokens: int) -> list[list[int]]:
        """For each row of `memory`: `begin`, then tokens up to `end` or to the limit."""
        self.passes.start(memory)
        reports = [[self.begin] for _ in range(len(memory))]
        unfinished = list(range(len(memory)))
        while unfinished:
            self._extend(reports, unfinished, max_tokens)
            going = [
                reports[r][-1] != self.end and len(reports[r]) <= max_tokens for r in unfinished
            ]
            unfinished = self._close_up(unfinished, going)
        self.drafts.learn(reports)
        return reports

    def _extend(self, reports: list[list[int]], unfinished: list[int], max_tokens: int) -> None:
        begun, most = [reports[row] for row in unfinished], self.passes.width(len(unfinished)) - 1
        drafts = [self.drafts.after(r, min(most, max_tokens - len(r))) for r in begun]
        longest = max(map(len, drafts))
        tokens = [
            [report[-1], *draft, *[self.end] * (longest - len(draft))]
            for report, draft in zip(begun, drafts, strict=True)
        ]
        chosen = self._choose(tokens, [len(report) - 1 for report in begun], unfinished)
        self.tally.passes += 1
        for report, draft, following in zip(begun, drafts, chosen, strict=True):
            right = 0
            while right < len(draft) and draft[right] == following[right] != self.end:
                right += 1
            report += following[: right + 1]
            self.tally.written += right + 1
            self.tally.drafted += sum(token != self.end for token in draft)
            self.tally.accepted += right

    def _choose(
        self, tokens: list[list[int]], starts: list[int], rows: list[int]
    ) -> list[list[int]]:
        """The benchmark, whose weights are random, puts its own reports in here by `rows`."""
        return self.passes(tokens, starts)

    def _close_up(self, unfinished: list[int], going: list[bool]) -> list[int]:
        """The last rows take the places of finished ones, so few rows of the cache move."""
        left = sum(going)
        holes = [place for place in range(left) if not going[place]]
        movers = [place for place in range(left, len(going)) if going[place]]
        if holes:
            self.passes.move(movers, holes)
        for hole, mover in zip(holes, movers, strict=True):
            unfinished[hole] = unfinished[mover]
        return unfinished[:left]
