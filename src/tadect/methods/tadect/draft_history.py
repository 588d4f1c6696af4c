"""What the drafts have learned in training: shared among ranks, and kept in checkpoints."""

from dataclasses import dataclass

from tadect.fastpath.drafts import NgramDrafter, Tensors, packed, unpacked
from tadect.fastpath.objective import FastObjective
from tadect.fastpath.speculative import SpeculationStats
from tadect.models.checkpoint import strip_prefix
from tadect.training.distributed import Ranks


@dataclass(frozen=True)
class DraftHistory:
    """The `TaskState` of the fast path. With it, a resumed run drafts as an unbroken one would."""

    objective: FastObjective
    ranks: Ranks

    def end_step(self) -> dict[str, int]:
        """Share the step's reports, since a study may meet another rank next time."""
        search = self.objective.search
        written, stats = zip(
            *self.ranks.all_gather((self.objective.written, search.stats)), strict=True
        )
        self.objective.written, search.stats = {}, SpeculationStats()
        for reports in written:
            self.objective.previous.update(reports)
        counts = {
            "decode.passes": max(own.passes for own in stats),
            "decode.tokens": sum(own.generated for own in stats),
            "decode.accepted": sum(own.accepted for own in stats),
            "decode.missed": sum(own.missed for own in stats),
        }
        return counts if any(counts.values()) else {}

    def state_dict(self) -> Tensors:
        recent = self.ranks.all_gather(packed(list(self.objective.search.drafter.reports)))
        parts = {f"recent.{rank}": reports for rank, reports in enumerate(recent)}
        parts["previous"] = self.objective.previous.state_dict()
        return {f"{part}.{key}": value for part in parts for key, value in parts[part].items()}

    def load_state_dict(self, state: Tensors) -> None:
        """A checkpoint of the plain path, of fewer ranks or of an earlier release lacks parts."""
        if previous := strip_prefix("previous.", state):
            self.objective.previous.load_state_dict(previous)
        if recent := strip_prefix(f"recent.{self.ranks.rank}.", state):
            reports = (tuple(report.tolist()) for report in unpacked(recent))
            self.objective.search.drafter = NgramDrafter(reports)
