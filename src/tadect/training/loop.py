"""The training loop: AdamW, warm-up and cosine decay, accumulation, and the best checkpoint."""

import json
import logging
import math
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Protocol, TypeVar

import torch
from torch import nn
from tqdm import tqdm

from tadect.config.run import LoopSettings
from tadect.schema.storage import stamp

log = logging.getLogger(__name__)

Part = TypeVar("Part")


class Task(Protocol[Part]):
    """What a model must bring to be trained."""

    @property
    def model(self) -> nn.Module: ...

    def steps(self) -> Iterator[Iterable[Part]]:
        """Each step's micro-batches."""

    def losses(self, part: Part) -> dict[str, torch.Tensor]:
        """The part's share of the step's `loss`, and of any terms to log."""

    def validate(self) -> dict[str, Any]:
        """Figures to log. The checkpoint with the highest `score` is kept."""

    def save(self, path: Path) -> None: ...


def learning_rate(step: int, settings: LoopSettings) -> float:
    """Steps count from 1. The rate peaks at the end of warm-up, and is never quite 0."""
    if step <= settings.warmup_steps:
        return settings.learning_rate * step / settings.warmup_steps
    progress = (step - 1 - settings.warmup_steps) / (settings.steps - settings.warmup_steps)
    return settings.learning_rate * (1 + math.cos(math.pi * progress)) / 2


def fit(task: Task[Part], settings: LoopSettings, best_path: Path, metrics: Path) -> dict[str, Any]:
    """Train, keep the best checkpoint at `best_path`, and return its line of the metrics log."""
    optimiser = _adamw(task.model, settings)
    best: dict[str, Any] = {}
    best_score, started = -math.inf, time.monotonic()
    metrics.parent.mkdir(parents=True, exist_ok=True)
    bar = tqdm(task.steps(), f"train {metrics.parent}", settings.steps, unit="step", disable=None)
    with metrics.open("w", encoding="utf-8", buffering=1) as lines:
        for step, parts in enumerate(bar, start=1):
            line: dict[str, Any] = {"step": step, "learning_rate": learning_rate(step, settings)}
            for group in optimiser.param_groups:
                group["lr"] = line["learning_rate"]
            line |= _update(task, parts, optimiser, settings.clip_norm, step)
            bar.set_postfix(loss=f"{line['loss']:.3f}", refresh=False)
            if step % settings.validate_every == 0 or step == settings.steps:
                task.model.eval()
                line["validation"] = task.validate()
                score = line["validation"]["score"]
                log.info("step %d: loss %.4f, validation score %.4f", step, line["loss"], score)
                # A tie goes to the later step, whose decoder has trained for longer.
                if score >= best_score:
                    task.save(best_path)
                    best, best_score = line, score
            line["seconds"] = round(time.monotonic() - started, 2)
            lines.write(json.dumps(stamp("metrics") | line) + "\n")
    if not best:
        raise FloatingPointError(f"No validation gave a score. See {metrics}.")
    return best


def _adamw(model: nn.Module, settings: LoopSettings) -> torch.optim.AdamW:
    trained = [weight for weight in model.parameters() if weight.requires_grad]
    groups: list[dict[str, Any]] = [
        {"params": [weight for weight in trained if weight.ndim >= 2]},
        # Decay would pull gates shut and norms to 0.
        {"params": [weight for weight in trained if weight.ndim < 2], "weight_decay": 0.0},
    ]
    return torch.optim.AdamW(groups, weight_decay=settings.weight_decay, foreach=True)


def _update(
    task: Task[Part], parts: Iterable[Part], optimiser: torch.optim.AdamW, clip: float, step: int
) -> dict[str, float]:
    task.model.train()
    optimiser.zero_grad()
    sums: dict[str, float] = defaultdict(float)
    for part in parts:
        losses = task.losses(part)
        losses["loss"].backward()
        for name, loss in losses.items():
            sums[name] += loss.item()
    sums["gradient_norm"] = nn.utils.clip_grad_norm_(task.model.parameters(), clip).item()
    if not all(map(math.isfinite, sums.values())):
        raise FloatingPointError(f"Step {step} diverged: {dict(sums)}. Lower the learning rate.")
    optimiser.step()
    return sums
