"""A data loader that groups micro-batches by optimiser step."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from torch.utils.data import DataLoader

from tadect.models.device import Device


def load_steps(
    batches: Any, accum_steps: int, start_step: int, device: Device
) -> Iterator[Iterable[Any]]:
    remaining = range(start_step * accum_steps, len(batches))
    workers, pinned = device.loader_workers, device.name == "cuda"
    loaded = iter(
        DataLoader(batches, None, sampler=remaining, num_workers=workers, pin_memory=pinned)
    )
    return (islice(loaded, accum_steps) for _ in remaining[::accum_steps])
