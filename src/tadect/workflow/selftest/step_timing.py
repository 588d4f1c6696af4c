"""Times a training step on both paths, for the self-test and for `benchmarks/step`."""

import copy
import gc
import resource
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from typing import Any

import torch

from tadect.methods.tadect.fast.objective import FastObjective
from tadect.methods.tadect.fast.self_check import fastest_path
from tadect.methods.tadect.fast.speculative import SpeculationStats
from tadect.methods.tadect.objective import Objective, occlude_each_box
from tadect.models.base import Batch
from tadect.models.tokens import IGNORE_INDEX
from tadect.schema.errors import InputError
from tadect.schema.regions import grid_cells
from tadect.training.loop import build_optimiser, clip_gradients
from tadect.workflow.selftest.step_workload import HardwareLimits, Workload, best_seconds, roofline

# Forced decoding: random weights emit a batch's targets, and every pass still runs in full.


class ForcedDecoding:
    """Patches an objective to generate the targets of `batch`, which is set before each step."""

    batch: Batch

    def __init__(self, objective: Objective) -> None:
        self.eos_id = objective.tokenizer.eos_id
        if isinstance(objective, FastObjective):
            self._force_fast_path(objective.search)
        else:
            self._force_plain_path(objective)

    def _targets(self) -> torch.Tensor:
        targets = self.batch.targets
        return targets.masked_fill(targets == IGNORE_INDEX, self.eos_id)

    def _force_fast_path(self, search: Any) -> None:
        def predict(tokens: list[list[int]], starts: list[int], rows: list[int]) -> list[list[int]]:
            search.decode_step(tokens, starts)
            if not any(starts):
                self._rows = self._targets().tolist()
            width = max(map(len, tokens))
            positions = zip(rows, starts, strict=True)
            return [(self._rows[row][i:] + [self.eos_id] * width)[:width] for row, i in positions]

        search._predict = predict

    def _force_plain_path(self, objective: Any) -> None:
        generate, head = objective.generate, objective.model.decoder.language.lm_head

        def forced_generate(memory: torch.Tensor, examples: Sequence[int] = ()) -> list[str]:
            targets, positions = self._targets(), count()

            def force(_module: Any, _inputs: Any, logits: torch.Tensor) -> None:
                logits[:, -1].scatter_(1, targets[:, next(positions), None], 1e4)

            with head.register_forward_hook(force):
                return generate(memory, examples)

        objective.generate = forced_generate


# Runs one path's training steps, and times each phase.

PHASES = ("data", "vision", "decode", "label", "text", "optimiser")


class PhaseTimer:
    """Charges time to the phase that was entered last. The small loss terms count as vision."""

    def __init__(self, on_gpu: bool) -> None:
        self.on_gpu, self.phase, self.since = on_gpu, "", 0.0
        self.seconds: dict[str, float] = dict.fromkeys(PHASES, 0.0)

    def enter(self, phase: str) -> None:
        if self.on_gpu:
            torch.cuda.synchronize()
        now = time.perf_counter()
        if self.phase:
            self.seconds[self.phase] += now - self.since
        self.phase, self.since = phase, now

    @contextmanager
    def instrument(self, objective: Any) -> Iterator[None]:
        before = dict(vars(objective))
        label, text = objective.label_lazily, objective.summed_text_loss

        def labelled(reports: list[str]) -> Callable[[], Any]:
            states = label(reports)()
            return lambda: states

        def text_with_backward(batch: Batch, memory: torch.Tensor) -> torch.Tensor:
            # The text's backward pass runs without a break from its loss to the memory.
            memory = memory.view_as(memory)
            loss = text(batch, memory)
            loss.register_hook(lambda _: self.enter("text"))
            if memory.requires_grad:
                memory.register_hook(lambda _: self.enter("vision"))
            return loss

        objective.generate = self._timed("decode", objective.generate)
        objective.label_lazily = self._timed("label", labelled)
        objective.summed_text_loss = self._timed("text", text_with_backward)
        try:
            yield
        finally:
            objective.__dict__ = before

    def _timed(self, phase: str, call: Callable[..., Any]) -> Callable[..., Any]:
        def timed(*arguments: Any) -> Any:
            self.enter(phase)
            result = call(*arguments)
            self.enter("vision")
            return result

        return timed


class StepRunner:
    """Runs training steps at a learning rate of 0, so that the weights never change."""

    def __init__(self, workload: Workload, objective: Objective, micro_batch: int | None = None):
        self.workload, self.objective, self.micro_batch = workload, objective, micro_batch
        self.forcing = ForcedDecoding(objective) if workload.forced else None
        self.optimiser = build_optimiser(objective.model.train(), objective.model.settings.training)
        for group in self.optimiser.param_groups:
            group["lr"] = 0.0
        self.lengths: list[int] = []
        """The tokens of every target report so far."""

    def measure(self, steps: int, on_start: Callable[[], None] = lambda: None) -> dict[str, Any]:
        """Time whole steps without synchronising, and then the phases of as many more steps."""
        on_gpu, first = self.workload.device.name == "cuda", self.workload.warm_up
        if on_gpu:
            torch.cuda.reset_peak_memory_stats()
        # Only a path that speculates has an n-gram table to fill.
        fast = self.objective if isinstance(self.objective, FastObjective) else None
        untimed = first if fast and fast.search.decode_step.width(1) > 1 else min(first, 2)
        for step in range(first - untimed, first):
            self._step(step, lambda _: None)
        on_start()
        # A training job does this too. Otherwise each collection scans every imported module.
        gc.freeze()
        total, phases = PhaseTimer(on_gpu), PhaseTimer(on_gpu)
        total.enter("data")
        for step in range(first, first + steps):
            self._step(step, lambda _: None)
        total.enter("")
        with phases.instrument(self.objective):
            for step in range(first + steps, first + 2 * steps):
                self._step(step, phases.enter)
        phases.enter("")
        # On a CPU it is the process's peak so far, which the system gives in kB.
        peak = 1e3 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        return {
            "seconds": round(total.seconds["data"] / steps, 5),
            "phases": {name: round(sum_ / steps, 5) for name, sum_ in phases.seconds.items()},
            "peak_memory_gb": round(
                (torch.cuda.max_memory_reserved() if on_gpu else peak) / 1e9, 2
            ),
        }

    def _step(self, step: int, enter: Callable[[str], None]) -> None:
        objective, device = self.objective, self.workload.device
        enter("data")
        micro_batches = [
            batch for loaded in self.workload.batches(step) for batch in self._split(loaded)
        ]
        for batch in micro_batches:
            self.lengths += (batch.targets != IGNORE_INDEX).sum(dim=1).tolist()
        for batch in objective.regroup(micro_batches, device):
            batch = batch.to(device.name)
            enter("vision")
            if self.forcing:
                self.forcing.batch = batch
            with device.autocast():
                loss = objective.total(objective.terms(batch))
            loss.backward()
            loss.item()
        enter("optimiser")
        trained = [weight for group in self.optimiser.param_groups for weight in group["params"]]
        clip_gradients(trained, objective.model.settings.training)
        self.optimiser.step()
        self.optimiser.zero_grad()

    def _split(self, batch: Batch) -> Iterator[Batch]:
        size = self.micro_batch or len(batch.images)
        for start in range(0, len(batch.images), size):
            rows = slice(start, start + size)
            longest = max(int((batch.targets[rows] != IGNORE_INDEX).sum(dim=1).max()), 1)
            yield batch.with_studies(rows)._replace(
                labels=batch.labels[rows],
                inputs=batch.inputs[rows, :longest],
                targets=batch.targets[rows, :longest],
                cells=batch.cells[rows],
                decisions=None if batch.decisions is None else batch.decisions[rows],
                examples=batch.examples[rows],
            )


# Times a workload's step on the fast path and on the plain one, and its occlusion.

NO_REAL_REPORTS = "not measured: it needs the reports of a model that was trained on real studies"


def time_fast_path(
    workload: Workload,
    steps: int,
    limits: HardwareLimits,
    tokens_in_a_pass: int,
    allow_slow_path: bool,
) -> dict[str, Any]:
    _free_memory(workload)
    model, sample = workload.plain.model, workload.batches(0)[0]
    batch = model.settings.training.batch
    fast, path = fastest_path(
        workload.plain, sample, batch, workload.device, tokens_in_a_pass, allow_slow_path
    )
    if not isinstance(fast, FastObjective):
        raise InputError(f"The fast path can't be timed, because {path.reason}.")
    runner = StepRunner(workload, fast)

    def reset_counters() -> None:
        fast.search.stats = SpeculationStats()
        runner.lengths.clear()

    timings, stats, counted = runner.measure(steps, reset_counters), fast.search.stats, 2 * steps
    # A finished run has left every image's tokens in the cache, if it has one.
    encoded_share = int(not model.classifier.vision.caches_tokens)
    slices = batch * sample.images.shape[1] * fast.vision_passes * encoded_share
    tokens = sum(runner.lengths) / counted if model.settings.objective.text_weight else 0
    bounds = roofline(
        workload.counts, limits, slices, tokens, stats.passes / counted, stats.generated / counted
    )

    def of_drafts(share: float) -> float | str | None:
        if not stats.drafted:
            return None
        return round(share, 3) if workload.real_reports else NO_REAL_REPORTS

    return timings | {
        "cuda_graphs": fast.graphs,
        "compiled_encoder": fast.compiled,
        "check_errors": fast.check_errors,
        "passes_a_decode": round(stats.passes / counted, 1),
        "acceptance": of_drafts(stats.accepted / max(stats.drafted, 1)),
        "next_token_acceptance": of_drafts(stats.accepted / max(stats.accepted + stats.missed, 1)),
        "floor": {phase: round(seconds, 5) for phase, seconds in bounds.items()},
        "times_the_floor": round(timings["seconds"] / sum(bounds.values()), 2),
        "share_of_peak": round((bounds["vision"] + bounds["text"]) / timings["seconds"], 3),
    }


def time_plain_path(workload: Workload, steps: int) -> dict[str, Any]:
    """Time the plain path, with checkpointing and smaller micro-batches only if it needs them."""
    model, batch = workload.plain.model, workload.plain.model.settings.training.batch
    sizes = [batch >> halvings for halvings in range(batch.bit_length())]
    fallbacks = [(False, batch), *((True, size) for size in sizes)]
    if workload.device.name == "cpu" and model.settings.training.gradient_checkpointing:
        # A CPU that runs out of memory gives no error to catch.
        fallbacks = [(True, model.settings.training.micro_batch)]
    for recomputes, size in fallbacks:
        _free_memory(workload)
        model.set_gradient_checkpointing(recomputes)
        try:
            timings = StepRunner(workload, copy.copy(workload.plain), size).measure(steps)
        except torch.OutOfMemoryError:
            continue
        finally:
            model.set_gradient_checkpointing(False)
        return timings | {"micro_batch": size, "gradient_checkpointing": recomputes}
    raise InputError("The plain path does not fit on this GPU, even one example at a time.")


@torch.no_grad()
def time_occlusion(workload: Workload, limits: HardwareLimits) -> dict[str, Any]:
    """Time 3 x 3 grid occlusion of one micro-batch, as prediction runs it."""
    _free_memory(workload)
    model, cells = workload.plain.model, grid_cells(3)
    size = model.settings.training.micro_batch
    images = workload.batches(0)[0].images[:size].to(workload.device.name)

    def run() -> torch.Tensor:
        with workload.device.autocast():
            hidden = occlude_each_box(images, cells, size)
            return torch.cat([model.classifier(batch).logits for batch in hidden])

    rate = len(cells) * images.shape[:2].numel() / best_seconds(run, tries=2)
    is_cached = model.classifier.vision.caches_tokens
    share = rate * workload.counts.slice_flops.forward / limits.flops
    return {
        "planes_a_second": round(rate, 1),
        "share_of_peak": None if is_cached else round(share, 3),
    }


def _free_memory(workload: Workload) -> None:
    workload.plain.model.zero_grad()
    workload.plain.model.classifier.vision.trunk.set_grad_checkpointing(False)
    gc.unfreeze()
    gc.collect()
    torch.cuda.empty_cache()
