"""The part `paths`: the same few steps of training on the fast path and on the plain one."""

from dataclasses import replace
from functools import partial

import pandas as pd
import torch

from tadect.models.device import Device
from tadect.schema.paths import METRICS_FILE
from tadect.selftest.checks import Checks, Figures, require
from tadect.selftest.small_models import SmallModels
from tadect.training.loop import CheckpointConfig, fit
from tadect.training.metrics_log import last_lines

TOLERANCE = {torch.float32: 0.01, torch.bfloat16: 0.15}
"""An error is relative to the largest value of the plain path's curve."""
SMOOTH_TERMS = ["structured", "completeness", "counterfactual", "text"]
DECODED_TERMS = ["minimax", "gradient_norm"]
"""These depend on the decoded tokens, which in bf16 may differ at a near tie."""


def path_checks(models: SmallModels, device: Device) -> Checks:
    """Compare in float32, where little can hide in the rounding, and in the device's own type."""
    return {
        str(dtype).removeprefix("torch."): partial(_compare, models, replace(device, dtype=dtype))
        for dtype in (torch.float32, device.dtype)
    }


def _compare(models: SmallModels, device: Device) -> Figures:
    (fast, figures), (plain, _) = (_train(models, device, path) for path in ("fast", "plain"))
    terms = SMOOTH_TERMS + (DECODED_TERMS if device.dtype == torch.float32 else [])
    fast, plain = fast[terms].astype(float), plain[terms].astype(float)
    require(fast.notna().all(axis=None), "A loss of the fast path is not finite.")
    require(plain.notna().all(axis=None), "A loss of the plain path is not finite.")
    errors = (fast - plain).abs().max() / plain.abs().max().clip(lower=1e-6)
    require(
        errors.max() <= TOLERANCE[device.dtype],
        f"The fast path's `{errors.idxmax()}` is {errors.max():.1%} off the plain path's.",
    )
    return figures | {"errors": errors.to_dict()}


def _train(models: SmallModels, device: Device, path: str) -> tuple[pd.DataFrame, Figures]:
    """Return the metrics of each step, and the path that was taken."""
    # The paths draw their dropout masks in different orders.
    changes = {"model": {"lora": {"dropout": 0}}, "training": {"path": path, "micro_batch": 2}}
    run, folder = models.tadect("tadect", "cxr", device, **changes), models.new_folder()
    task = run.new_task()
    require(task.path.name == path, f"Training took {task.path.explanation}.")
    fit(task, run.loop, CheckpointConfig(folder), folder / METRICS_FILE)
    return pd.DataFrame(last_lines(folder / METRICS_FILE)), {"path": task.path._asdict()}
