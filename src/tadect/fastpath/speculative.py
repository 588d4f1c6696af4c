"""Greedy speculative decoding: each step verifies a draft, and keeps its correct prefix."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import torch

from tadect.fastpath.decode_step import DecodeStep
from tadect.fastpath.drafts import NgramDrafter, StudyDrafter, Tokens


@dataclass
class SpeculationStats:
    passes: int = 0
    generated: int = 0
    drafted: int = 0
    accepted: int = 0
    missed: int = 0
    """How often a report's pass had room for the next token, and its draft was wrong or over."""


@dataclass
class SpeculativeDecoder:
    decode_step: DecodeStep
    bos_id: int
    eos_id: int
    drafter: NgramDrafter = field(default_factory=NgramDrafter)
    stats: SpeculationStats = field(default_factory=SpeculationStats)

    @torch.inference_mode()
    def __call__(
        self, memory: torch.Tensor, max_tokens: int, previous: Sequence[Tokens] = ()
    ) -> list[list[int]]:
        """Return each row's tokens, from `bos_id` up to `eos_id` or the length limit.

        `previous` holds the report that was last written for each row's study, which may be empty.
        """
        self.decode_step.reset(memory)
        drafters = [StudyDrafter(own, self.drafter) for own in previous or [()] * len(memory)]
        reports = [[self.bos_id] for _ in range(len(memory))]
        unfinished = list(range(len(memory)))
        while unfinished:
            self._draft_and_verify(reports, drafters, unfinished, max_tokens)
            active = [
                reports[r][-1] != self.eos_id and len(reports[r]) <= max_tokens for r in unfinished
            ]
            unfinished = self._compact(unfinished, active, max(map(len, reports)))
        self.drafter.update(reports)
        return reports

    def _draft_and_verify(
        self,
        reports: list[list[int]],
        drafters: list[StudyDrafter],
        unfinished: list[int],
        max_tokens: int,
    ) -> None:
        prefixes = [reports[row] for row in unfinished]
        max_draft = self.decode_step.width(len(unfinished)) - 1
        rooms = [min(max_draft, max_tokens - len(report)) for report in prefixes]
        drafts = [
            self._before_end(drafters[row].propose(reports[row], room, self.decode_step.min_chance))
            for row, room in zip(unfinished, rooms, strict=True)
        ]
        tokens = [[report[-1], *draft] for report, draft in zip(prefixes, drafts, strict=True)]
        chosen = self._predict(tokens, [len(report) - 1 for report in prefixes], unfinished)
        self.stats.passes += 1
        for report, room, draft, predicted in zip(prefixes, rooms, drafts, chosen, strict=True):
            matched = 0
            while matched < len(draft) and draft[matched] == predicted[matched]:
                matched += 1
            report += predicted[: matched + 1]
            self.stats.generated += matched + 1
            self.stats.drafted += len(draft)
            self.stats.accepted += matched
            self.stats.missed += matched < room and report[-1] != self.eos_id

    def _before_end(self, draft: Tokens) -> Tokens:
        """No token follows the end of a report, so the end needs no place in a pass."""
        return draft[: draft.index(self.eos_id)] if self.eos_id in draft else draft

    def _predict(
        self, tokens: list[list[int]], starts: list[int], rows: list[int]
    ) -> list[list[int]]:
        """Run one decode step. The benchmark overrides this, and needs `rows` to force tokens."""
        return self.decode_step(tokens, starts)

    def _compact(self, unfinished: list[int], active: list[bool], length: int) -> list[int]:
        """Move the last active rows into the finished rows' slots, so that few cache rows move."""
        remaining = sum(active)
        holes = [row for row in range(remaining) if not active[row]]
        movers = [row for row in range(remaining, len(active)) if active[row]]
        if holes:
            self.decode_step.move_rows(movers, holes, length)
        for hole, mover in zip(holes, movers, strict=True):
            unfinished[hole] = unfinished[mover]
        return unfinished[:remaining]
