"""The step that is timed, and the least time that it could take."""

import copy
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from tadect.config.files import load_config
from tadect.config.section import Modality
from tadect.config.workflow import WorkflowSettings
from tadect.datasets.views import StudyContext
from tadect.labelers import LABELERS
from tadect.methods.tadect.model import TaDect
from tadect.methods.tadect.objective import Objective
from tadect.models.base import Batch
from tadect.models.device import Device
from tadect.models.gpus import find_card
from tadect.models.language import random_language_model
from tadect.models.linear import linear
from tadect.models.tokens import next_token_pairs
from tadect.schema.concepts import CHEXPERT_CONCEPTS
from tadect.schema.regions import grid_cells
from tadect.training.batches import with_context

# The FLOPs and bytes of a model's parts, counted from their shapes.

MEMORY_PROJECTIONS = ("cross_attention.key.weight", "cross_attention.value.weight")


class Flops(NamedTuple):
    forward: float
    backward: float

    @classmethod
    def of(cls, matrices: Iterable[torch.Tensor]) -> Self:
        """Count one token. A frozen matrix needs the gradient of its input, but not its own."""
        sizes = [(matrix.numel(), matrix.requires_grad) for matrix in matrices]
        forward = 2 * sum(size for size, _ in sizes)
        return cls(forward, forward + 2 * sum(size for size, is_trained in sizes if is_trained))


class ModelCounts(NamedTuple):
    """The head and the decoder's attention scores are left out, as too small to matter."""

    slice_flops: Flops
    token_flops: Flops
    pass_bytes: int
    """The weights that each decoding pass reads."""
    trained_bytes: int

    @classmethod
    def of(cls, model: TaDect, dtype: torch.dtype) -> Self:
        """Count a model on any device, `meta` included. It computes in `dtype`."""
        named = model.decoder.language.named_parameters(remove_duplicate=False)
        matrices = {name: w for name, w in named if w.ndim == 2 and "embed_tokens" not in name}
        # These act on the image's tokens, once a report.
        matrices = {key: w for key, w in matrices.items() if not key.endswith(MEMORY_PROJECTIONS)}
        return cls(
            slice_flops=_slice_flops(model),
            token_flops=Flops.of(matrices.values()),
            pass_bytes=sum(matrix.numel() for matrix in matrices.values()) * dtype.itemsize,
            trained_bytes=sum(w.nbytes for w in model.parameters() if w.requires_grad),
        )


def _slice_flops(model: TaDect) -> Flops:
    vision, size = model.classifier.vision, model.settings.images.size
    encoder = copy.deepcopy(vision, memo={id(vision.token_cache): None}).to("meta")
    # Attention is counted only on `meta`, where it is written as matrix products.
    with FlopCounterMode(display=False) as counter, torch.enable_grad():
        tokens = encoder(torch.zeros(1, size, size, device="meta"))
        forward = counter.get_total_flops()
        if tokens.requires_grad:
            tokens.sum().backward()
    return Flops(forward, counter.get_total_flops() - forward)


# The model and data that the step benchmark runs on.


@dataclass(frozen=True)
class Workload:
    plain: Objective
    batches: Callable[[int], list[Batch]]
    """Returns a step's micro-batches, on the CPU."""
    device: Device
    about: dict[str, Any]
    warm_up: int
    """The number of untimed steps. They also fill the n-gram table, from other studies."""
    real_reports: bool
    """Whether the reports come from a model that was trained on real studies."""
    forced: bool = False
    """Whether decoding is forced to the batch's targets, since random weights never stop."""

    @cached_property
    def counts(self) -> ModelCounts:
        return ModelCounts.of(self.plain.model, self.device.dtype)


# A roofline bound on a step's time, from its unavoidable FLOPs and memory traffic.


@dataclass(frozen=True)
class HardwareLimits:
    flops: float
    bandwidth: float
    source: str

    @classmethod
    def of(cls, device: Device) -> Self:
        card = torch.cuda.get_device_name() if device.name == "cuda" else ""
        if sheet := find_card(card):
            return cls(sheet.flops, sheet.bandwidth, f"quoted from the {sheet.name}'s data sheet")
        side = 8192 if card else 1024
        matrix = torch.randn(side, side, device=device.name, dtype=device.dtype)
        source, target = torch.zeros(2, 2**26, device=device.name)
        products = (partial(each, matrix, matrix) for each in (torch.matmul, linear))
        return cls(
            2 * side**3 / min(best_seconds(product, tries=30) for product in products),
            2 * source.nbytes / best_seconds(lambda: target.copy_(source)),
            "measured by a matrix product and a copy",
        )


def best_seconds(run: Callable[[], torch.Tensor], tries: int = 4) -> float:
    """Return the time of the fastest try. Reading a value back synchronises the device."""
    times = []
    for _ in range(tries):
        start = time.perf_counter()
        run().flatten()[0].item()
        times.append(time.perf_counter() - start)
    return min(times)


def roofline(
    counts: ModelCounts,
    limits: HardwareLimits,
    slices: int,
    tokens: float,
    passes: float,
    generated: float,
) -> dict[str, float]:
    """Return each phase's lower bound, which has no recomputation and no wasted draft."""
    return {
        "vision": slices * sum(counts.slice_flops) / limits.flops,
        "decode": max(
            passes * counts.pass_bytes / limits.bandwidth,
            generated * counts.token_flops.forward / limits.flops,
        ),
        "text": tokens * sum(counts.token_flops) / limits.flops,
        # AdamW reads a weight, its gradient and two moments, and writes three of them.
        "optimiser": 7 * counts.trained_bytes / limits.bandwidth,
    }


# A workload of a config's models with random weights, on random images.
#
# It needs only what the models need, so it also runs where the workflow is not installed.

QUANTILES = 200
"""How many lengths stand for each dataset."""
REPORT = "no small left pleural effusion . the heart is enlarged . mild basilar atelectasis"
WORDS = REPORT.split()


class _StubTokenizer:
    """Decodes any tokens to report-like words, so that the labelers have text to parse."""

    bos_id, eos_id = 1, 2

    def decode(self, tokens: list[list[int]]) -> list[str]:
        return [" ".join(WORDS[t % len(WORDS)] for t in row if t > self.eos_id) for row in tokens]


def assumed_lengths(size: int, limit: int) -> np.ndarray:
    """Return lengths whose longest is `limit`, and whose mean is about a quarter of it."""
    return np.maximum(np.round(limit * np.linspace(1, 0, size) ** 3), 1).astype(int)


def _quantiles(lengths: Sequence[int]) -> list[int]:
    shares = (np.arange(QUANTILES) + 0.5) / QUANTILES
    return np.quantile(lengths, shares).astype(int).tolist() if len(lengths) else []


def random_workload(
    overlays: Sequence[Path],
    modality: Modality,
    device: Device,
    lengths: Mapping[str, Sequence[int]] | None = None,
    replays: Sequence[Sequence[int]] = (),
) -> Workload:
    """Reports are `replays`, or random and as long as each dataset's `lengths`, or as assumed."""
    settings = WorkflowSettings.model_validate(load_config(overlays)).run(None, modality)
    # A user's own loss terms are not timed.
    objective = settings.objective.model_copy(update={"terms": {}})
    settings = settings.model_copy(update={"objective": objective})
    training, shape, tokenizer = settings.training, settings.model.decoder.shape, _StubTokenizer()
    torch.manual_seed(0)
    with torch.device(device.name):
        language = random_language_model(shape, device.dtype)
    model = TaDect(settings, CHEXPERT_CONCEPTS, language, pretrained_vision=False).to(device.name)
    slices = settings.images.slices if modality == "ct" else 1
    images = torch.rand(training.batch, slices, settings.images.size, settings.images.size)
    images = images.pin_memory() if device.name == "cuda" else images

    other = images[0].flip(-1).numpy()
    whole = StudyContext(other, "Cough.", other, "No acute disease.")

    assumed = assumed_lengths(training.batch, training.report_tokens)
    pooled = [length for sample in (lengths or {}).values() for length in _quantiles(sample)]

    def batches(step: int) -> list[Batch]:
        rng, size, usable = np.random.default_rng(step), training.batch, shape.vocab_size - 3
        drawn = rng.choice(pooled, size) if pooled else assumed
        reports = [rng.integers(usable, size=length - 1).tolist() for length in drawn]
        if replays:
            reports = [replays[(step * size + row) % len(replays)] for row in range(size)]
        ended = [
            [*(3 + token % usable for token in report), tokenizer.eos_id] for report in reports
        ]
        rows = sorted((report[: training.report_tokens] for report in ended), key=len)
        states = torch.from_numpy(rng.integers(2, size=(size, len(CHEXPERT_CONCEPTS))))
        cells = [grid_cells(3)[cell] for cell in rng.integers(9, size=size)]
        inputs, targets = next_token_pairs(rows, tokenizer.bos_id, tokenizer.eos_id)
        batch = Batch(images, states, inputs, targets, size, sum(map(len, rows)))
        batch = batch._replace(cells=cells, step_interventions=size)
        return [with_context(batch, settings.inputs, [whole] * size)]

    extractors = [LABELERS[name] for name in settings.objective.extractors]
    weights = torch.ones(len(CHEXPERT_CONCEPTS), device=device.name)
    like = f"those of {', '.join(lengths)}" if lengths else "a quarter of the limit on average"
    reports = "replayed from a run" if replays else f"random, as long as {like}"
    return Workload(
        Objective(model, tokenizer, extractors, weights),  # type: ignore[arg-type]
        batches,
        device,
        {
            "data": "random images",
            "weights": "random",
            "reports": reports,
            "modality": modality,
            "settings": settings.model_dump(mode="json"),
        },
        warm_up=2 if modality == "cxr" else 1,
        real_reports=bool(replays),
        forced=True,
    )
