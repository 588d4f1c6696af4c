"""A roofline bound on a step's time, from its unavoidable FLOPs and memory traffic."""

import copy
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import torch
from torch.utils.flop_counter import FlopCounterMode

from tadect.models.device import Device
from tadect.models.tadect.model import TaDect

# Dense bf16 FLOP/s and bytes a second of the SXM cards, quoted from NVIDIA's data sheets.
DATA_SHEETS = {"H100 80GB HBM3": (989e12, 3.35e12), "H200": (989e12, 4.8e12)}


@dataclass(frozen=True)
class HardwareLimits:
    flops: float
    bandwidth: float
    source: str

    @classmethod
    def of(cls, device: Device) -> Self:
        card = torch.cuda.get_device_name() if device.name == "cuda" else ""
        if sheet := DATA_SHEETS.get(card.removeprefix("NVIDIA ")):
            return cls(*sheet, "quoted from the data sheet")
        side = 8192 if card else 1024
        matrix = torch.randn(side, side, device=device.name, dtype=device.dtype)
        source, target = torch.zeros(2, 2**26, device=device.name)
        return cls(
            2 * side**3 / best_seconds(lambda: matrix @ matrix),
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


def slice_flops(model: TaDect) -> float:
    """Return the vision encoder's forward FLOPs per slice. On `meta`, attention counts too."""
    encoder, size = (copy.deepcopy(model.classifier.vision).to("meta"), model.settings.images.size)
    with FlopCounterMode(display=False) as counter, torch.no_grad():
        encoder(torch.zeros(1, size, size, device="meta"))
    return counter.get_total_flops()


def roofline(
    model: TaDect,
    limits: HardwareLimits,
    slices: int,
    tokens: float,
    passes: float,
    generated: float,
) -> dict[str, float]:
    """Return each phase's lower bound. A frozen weight costs 4 FLOPs per token, not 6."""
    language = model.decoder.language
    params = [
        w for name, w in language.named_parameters(remove_duplicate=False) if "embed" not in name
    ]
    weights, nbytes = (sum(w.numel() for w in params), sum(w.nbytes for w in params))
    adapters = sum(w.numel() for w in params if w.requires_grad)
    encoder = [*model.classifier.vision.parameters()]
    share_trained = sum(w.numel() for w in encoder if w.requires_grad) / sum(
        map(torch.numel, encoder)
    )
    trainable_bytes = sum(w.nbytes for w in model.parameters() if w.requires_grad)
    return {
        "vision": slices * slice_flops(model) * (1 + 2 * share_trained) / limits.flops,
        "decode": max(passes * nbytes / limits.bandwidth, 2 * weights * generated / limits.flops),
        "text": tokens * (4 * weights + 2 * adapters) / limits.flops,
        # AdamW reads a weight, its gradient and two moments, and writes three of them.
        "optimiser": 7 * trainable_bytes / limits.bandwidth,
    }
