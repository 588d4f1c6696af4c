"""What the step benchmark runs on."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from tadect.models.device import Device
from tadect.objective.total import Batch, Objective


@dataclass(frozen=True)
class Workload:
    plain: Objective
    batches: Callable[[int], list[Batch]]
    """A step's micro-batches, on the CPU."""
    device: Device
    about: dict[str, Any]
    warm_up: int
    """Untimed steps. They also fill the table of drafts, from other studies than the timed ones."""
    real_reports: bool
    """Whether a model that was trained on real studies wrote them."""
    forced: bool = False
    """Random weights never end a report, so each decode is made to write its batch's targets."""
