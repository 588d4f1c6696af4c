"""Interventions: removing the evidence in a box (section 3.5)."""

from collections.abc import Sequence

import numpy as np
import torch

from tadect.config.run import CounterfactualSettings
from tadect.schema.mapping import targeted_slots
from tadect.schema.regions import GLOBAL_INDEX, Box, pixels_of
from tadect.schema.tuples import State


def occlude(images: torch.Tensor, boxes: Sequence[Box]) -> torch.Tensor:
    """[B, slices, H, W] with each image's box filled by that image's mean, on every slice."""
    occluded = images.clone()
    for image, box in zip(occluded, boxes, strict=True):
        image[:, *pixels_of(box, *images.shape[-2:])] = image.mean()
    return occluded


def intervention_sets(
    concepts: Sequence[str],
    cells: Sequence[Box],
    states: torch.Tensor,
    settings: CounterfactualSettings,
) -> tuple[torch.Tensor, torch.Tensor]:
    """The targeted and the untargeted slots of each example, [B, concept, region]."""
    in_region = np.stack([targeted_slots(concepts, cell) for cell in cells])
    targeted = torch.as_tensor(in_region, device=states.device)
    if settings.targets == "present":
        targeted &= (states == State.POSITIVE)[..., None]
    untargeted = ~targeted
    if settings.global_slots == "ignored":
        untargeted[..., GLOBAL_INDEX] = False
    return targeted, untargeted
