"""Interventions: removing the evidence in a box (section 3.5)."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
import torch

from tadect.schema.mapping import targeted_slots
from tadect.schema.regions import GLOBAL_INDEX, Box, pixels_of
from tadect.schema.tuples import State

if TYPE_CHECKING:
    from tadect.config.run import CounterfactualSettings


def occlude(images: torch.Tensor, boxes: Sequence[Box]) -> torch.Tensor:
    """Fill each [slices, H, W] image's box with that image's mean, on every slice."""
    height, width = images.shape[-2:]
    rows, columns = np.zeros((len(boxes), height), bool), np.zeros((len(boxes), width), bool)
    for index, box in enumerate(boxes):
        down, across = pixels_of(box, height, width)
        rows[index, down] = columns[index, across] = True
    inside_rows, inside_columns = (
        torch.from_numpy(mask).to(images.device, non_blocking=True) for mask in (rows, columns)
    )
    inside = inside_rows[:, None, :, None] & inside_columns[:, None, None, :]
    return torch.where(inside, images.mean(dim=(1, 2, 3), keepdim=True), images)


def occlude_each_box(
    images: torch.Tensor, boxes: Sequence[Box], batch: int
) -> Iterator[torch.Tensor]:
    """Yield batches of all images with the first box occluded, then the second, and so on."""
    for pairs in torch.arange(len(boxes) * len(images)).split(batch):
        hidden = [boxes[index] for index in (pairs // len(images)).tolist()]
        yield occlude(images[(pairs % len(images)).to(images.device, non_blocking=True)], hidden)


def intervention_sets(
    concepts: Sequence[str],
    cells: Sequence[Box],
    states: torch.Tensor,
    settings: CounterfactualSettings,
) -> tuple[torch.Tensor, torch.Tensor]:
    """Return [B, concept, region] masks of the targeted and the untargeted slots."""
    in_region = np.stack([targeted_slots(concepts, cell) for cell in cells])
    targeted = torch.as_tensor(in_region, device=states.device)
    if settings.targets == "present":
        targeted &= (states == State.POSITIVE)[..., None]
    untargeted = ~targeted
    if settings.global_slots == "ignored":
        untargeted[..., GLOBAL_INDEX] = False
    return targeted, untargeted
