"""The least time that a step could take, from the arithmetic and the bytes that it can't avoid."""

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
class Limits:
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
            2 * side**3 / seconds_of(lambda: matrix @ matrix),
            2 * source.nbytes / seconds_of(lambda: target.copy_(source)),
            "measured by a matrix product and a copy",
        )


def seconds_of(run: Callable[[], torch.Tensor], tries: int = 4) -> float:
    """The best try. Reading a value back waits for the device."""
    times = []
    for _ in range(tries):
        start = time.perf_counter()
        run().flatten()[0].item()
        times.append(time.perf_counter() - start)
    return min(times)


def plane_flops(model: TaDect) -> float:
    """Of the tower's forward pass. On `meta`, attention is counted as the products that it is."""
    tower, size = copy.deepcopy(model.classifier.vision).to("meta"), model.settings.images.size
    with FlopCounterMode(display=False) as counter, torch.no_grad():
        tower(torch.zeros(1, size, size, device="meta"))
    return counter.get_total_flops()


def floor(
    model: TaDect, limits: Limits, planes: int, tokens: float, passes: float, written: float
) -> dict[str, float]:
    """Seconds by phase. A frozen weight needs no gradient, so it costs 4 FLOPs a token, not 6."""
    language = model.decoder.language
    read = [
        w for name, w in language.named_parameters(remove_duplicate=False) if "embed" not in name
    ]
    weights, held = sum(w.numel() for w in read), sum(w.nbytes for w in read)
    adapters = sum(w.numel() for w in read if w.requires_grad)
    tower = [*model.classifier.vision.parameters()]
    share_trained = sum(w.numel() for w in tower if w.requires_grad) / sum(map(torch.numel, tower))
    trained = sum(w.nbytes for w in model.parameters() if w.requires_grad)
    return {
        "vision": planes * plane_flops(model) * (1 + 2 * share_trained) / limits.flops,
        "decode": max(passes * held / limits.bandwidth, 2 * weights * written / limits.flops),
        "text": tokens * (4 * weights + 2 * adapters) / limits.flops,
        # It reads a weight, its gradient and two moments, and writes three of them.
        "optimiser": 7 * trained / limits.bandwidth,
    }
