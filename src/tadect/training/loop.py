"""The training loop: AdamW, warm-up and cosine decay, accumulation, and the best checkpoint."""

import logging
import math
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, TypeVar

import torch
from torch import nn
from tqdm import tqdm

from tadect.config.run import LoopSettings
from tadect.training.metrics_log import appending
from tadect.training.optimiser import adamw, clipped, learning_rate
from tadect.training.progress import Position, Progress
from tadect.training.ranks import ALONE, Ranks, Replicated

log = logging.getLogger(__name__)

Part = TypeVar("Part")
MOST_SKIPPED_IN_A_ROW = 5


class Task(Protocol[Part]):
    """What a model must bring to be trained."""

    @property
    def model(self) -> nn.Module: ...

    def steps(self, done: int) -> Iterator[Iterable[Part]]:
        """This rank's micro-batches of each later step. They depend on the step alone."""

    def losses(self, part: Part) -> dict[str, torch.Tensor]:
        """The part's share of the step's `loss`, and of any terms to log."""

    def validate(self) -> dict[str, Any]:
        """Figures to log, the same on every rank. The weights with the highest `score` are kept."""

    def save(self, path: Path) -> None: ...


@dataclass(frozen=True)
class Checkpointing:
    folder: Path
    seconds: float = math.inf
    must_pause: Callable[[], bool] = lambda: False


class Paused(Exception):
    """Training was told to stop, and has saved its progress."""


def fit(
    task: Task[Part],
    settings: LoopSettings,
    checkpointing: Checkpointing,
    metrics: Path,
    ranks: Ranks = ALONE,
) -> tuple[Path, Position]:
    """Train from the newest checkpoint on. Return the file of the best weights, and the end."""
    optimiser = adamw(task.model, settings)
    progress = Progress(checkpointing.folder, task.model, optimiser, ranks)
    position, random_states = progress.restore()
    trained = [weight for weight in task.model.parameters() if weight.requires_grad]
    replicated, steps = Replicated(task.losses, trained, ranks), task.steps(position.step)
    # After the loader has started, which draws a random number.
    progress.resume_random(random_states, position.step)

    task.model.train()
    saved = time.monotonic()
    started, quiet = saved - position.seconds, None if ranks.leads else True
    bar = tqdm(steps, str(metrics.parent), settings.steps, initial=position.step, disable=quiet)
    with (
        appending(metrics, position.step) if ranks.leads else nullcontext(lambda _: None) as append
    ):
        for parts in bar:
            position.step += 1
            rate = learning_rate(position.step, settings)
            line: dict[str, Any] = {
                "step": position.step,
                "steps": settings.steps,
                "learning_rate": rate,
            }
            optimiser.zero_grad()
            sums = _backward(replicated, parts, ranks)
            sums["gradient_norm"] = clipped(trained, settings)
            line |= sums | _update(optimiser, rate, sums, position)
            bar.set_postfix(loss=f"{line['loss']:.3f}", refresh=False)
            is_last = position.step == settings.steps
            if position.step % settings.validate_every == 0 or is_last:
                _validate(task, line, position, progress)
            line["seconds"] = position.seconds = round(time.monotonic() - started, 3)
            append(line)

            is_due = time.monotonic() - saved >= checkpointing.seconds
            due, pause = map(
                any, zip(*ranks.gather((is_due, checkpointing.must_pause())), strict=True)
            )
            if due or pause or is_last:
                progress.save(position)
                saved = time.monotonic()
            if pause and not is_last:
                raise Paused(f"Paused at step {position.step} of {settings.steps}.")
    if not position.best:
        raise FloatingPointError(f"No validation gave a score. See {metrics}.")
    return progress.best_file(position.best["step"]), position


def _backward(replicated: Replicated, parts: Iterable[Any], ranks: Ranks) -> dict[str, float]:
    """Each term's sum over all parts of all ranks."""
    own: Counter[str] = Counter()
    remaining = iter(parts)
    part = next(remaining)
    while part is not None:
        following = next(remaining, None)
        losses = replicated.backward(part, is_last=following is None)
        own.update({name: loss.item() for name, loss in losses.items()})
        part = following
    shares = ranks.gather(own)
    return {name: sum(share[name] for share in shares) for name in own}


def _update(
    optimiser: torch.optim.AdamW, rate: float, sums: dict[str, float], position: Position
) -> dict[str, int]:
    """A step that is not finite changes no weight."""
    if all(map(math.isfinite, sums.values())):
        for group in optimiser.param_groups:
            group["lr"] = rate * group["share"]
        optimiser.step()
        position.skipped_in_a_row = 0
    else:
        position.skipped += 1
        position.skipped_in_a_row += 1
        log.warning("Step %d is skipped, since it is not finite: %s", position.step, sums)
    if position.skipped_in_a_row >= MOST_SKIPPED_IN_A_ROW:
        raise FloatingPointError(
            f"Training diverged: the {MOST_SKIPPED_IN_A_ROW} steps up to {position.step} were not "
            "finite. Lower `training.learning_rate`."
        )
    return {"skipped": position.skipped}


def _validate(
    task: Task[Any], line: dict[str, Any], position: Position, progress: Progress
) -> None:
    task.model.eval()
    line["validation"] = task.validate()
    task.model.train()
    score = line["validation"]["score"]
    log.info("step %d: loss %.4f, validation score %.4f", position.step, line["loss"], score)
    # A tie goes to the later step, whose decoder has trained for longer.
    if score >= position.best.get("validation", {}).get("score", -math.inf):
        if progress.ranks.leads:
            task.save(progress.best_file(position.step))
        position.best = line
