"""Greedy speculative decoding: each step verifies a draft, and keeps its correct prefix."""

from dataclasses import dataclass, field

import torch

from tadect.fastpath.decode_step import DecodeStep
from tadect.fastpath.drafts import NgramDrafter


@dataclass
class SpeculationStats:
    passes: int = 0
    generated: int = 0
    drafted: int = 0
    accepted: int = 0


@dataclass
class SpeculativeDecoder:
    decode_step: DecodeStep
    bos_id: int
    eos_id: int
    drafter: NgramDrafter = field(default_factory=NgramDrafter)
    stats: SpeculationStats = field(default_factory=SpeculationStats)

    @torch.inference_mode()
    def __call__(self, memory: torch.Tensor, max_tokens: int) -> list[list[int]]:
        """Return each row's tokens, from `bos_id` up to `eos_id` or the length limit."""
        self.decode_step.reset(memory)
        reports = [[self.bos_id] for _ in range(len(memory))]
        unfinished = list(range(len(memory)))
        while unfinished:
            self._draft_and_verify(reports, unfinished, max_tokens)
            active = [
                reports[r][-1] != self.eos_id and len(reports[r]) <= max_tokens for r in unfinished
            ]
            unfinished = self._compact(unfinished, active)
        self.drafter.update(reports)
        return reports

    def _draft_and_verify(
        self, reports: list[list[int]], unfinished: list[int], max_tokens: int
    ) -> None:
        prefixes = [reports[row] for row in unfinished]
        max_draft = self.decode_step.width(len(unfinished)) - 1
        drafts = [self.drafter.propose(r, min(max_draft, max_tokens - len(r))) for r in prefixes]
        longest = max(map(len, drafts))
        tokens = [
            [report[-1], *draft, *[self.eos_id] * (longest - len(draft))]
            for report, draft in zip(prefixes, drafts, strict=True)
        ]
        chosen = self._predict(tokens, [len(report) - 1 for report in prefixes], unfinished)
        self.stats.passes += 1
        for report, draft, predicted in zip(prefixes, drafts, chosen, strict=True):
            matched = 0
            while matched < len(draft) and draft[matched] == predicted[matched] != self.eos_id:
                matched += 1
            report += predicted[: matched + 1]
            self.stats.generated += matched + 1
            self.stats.drafted += sum(token != self.eos_id for token in draft)
            self.stats.accepted += matched

    def _predict(
        self, tokens: list[list[int]], starts: list[int], rows: list[int]
    ) -> list[list[int]]:
        """Run one decode step. The benchmark overrides this, and needs `rows` to force tokens."""
        return self.decode_step(tokens, starts)

    def _compact(self, unfinished: list[int], active: list[bool]) -> list[int]:
        """Move the last active rows into the finished rows' slots, so that few cache rows move."""
        remaining = sum(active)
        holes = [row for row in range(remaining) if not active[row]]
        movers = [row for row in range(remaining, len(active)) if active[row]]
        if holes:
            self.decode_step.move_rows(movers, holes)
        for hole, mover in zip(holes, movers, strict=True):
            unfinished[hole] = unfinished[mover]
        return unfinished[:remaining]
