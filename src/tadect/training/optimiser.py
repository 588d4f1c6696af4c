"""AdamW, and its schedule."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import torch
from torch import nn

if TYPE_CHECKING:
    from tadect.config.run import LoopSettings


def build_adamw(model: nn.Module, settings: LoopSettings) -> torch.optim.AdamW:
    """Return AdamW, in which each parameter group's "share" multiplies the learning rate."""
    rate = settings.learning_rate
    vision_scale = (settings.vision_learning_rate or rate) / rate
    groups: dict[tuple[float, float], list[nn.Parameter]] = {}
    for name, weight in model.named_parameters():
        if weight.requires_grad:
            lr_scale = vision_scale if "vision" in name.split(".") else 1
            # Weight decay would close the gates and shrink the norms' scales.
            decay = settings.weight_decay if weight.ndim >= 2 else 0.0
            groups.setdefault((lr_scale, decay), []).append(weight)
    param_groups = [
        {"params": parameters, "share": lr_scale, "weight_decay": decay}
        for (lr_scale, decay), parameters in groups.items()
    ]
    return torch.optim.AdamW(param_groups, betas=settings.betas, fused=True)


def clip_gradients(weights: list[nn.Parameter], settings: LoopSettings) -> float:
    """Clip the gradient, and return the norm that it had."""
    norm = nn.utils.clip_grad_norm_(weights, settings.clip_norm or math.inf).item()
    if settings.clip_value:
        nn.utils.clip_grad_value_(weights, settings.clip_value)
    return norm


def learning_rate(step: int, settings: LoopSettings) -> float:
    """Return the rate of a step, counted from 1. It peaks after warm-up, and never reaches 0."""
    if step <= settings.warmup_steps:
        return settings.learning_rate * step / settings.warmup_steps
    if settings.decay:
        every, factor = settings.decay
        return settings.learning_rate * factor ** ((step - 1) // every)
    progress = (step - 1 - settings.warmup_steps) / (settings.steps - settings.warmup_steps)
    return settings.learning_rate * (1 + math.cos(math.pi * progress)) / 2
