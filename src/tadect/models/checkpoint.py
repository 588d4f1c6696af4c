"""Model checkpoints: the weights that no download can restore, and the model's settings."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from safetensors.torch import save_file
from torch import nn

from tadect.schema.errors import InputError
from tadect.schema.storage import atomic, check_stamp, stamp


def save_checkpoint(
    weights: Mapping[str, torch.Tensor], description: Mapping[str, Any], path: Path
) -> None:
    tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in weights.items()}
    with atomic(path) as draft:
        save_file(tensors, draft, {**stamp("checkpoint"), "description": json.dumps(description)})


def read_checkpoint(path: Path) -> tuple[dict[str, torch.Tensor], dict[str, Any]]:
    with safe_open(path, "pt") as file:
        metadata, names = file.metadata() or {}, file.keys()
        check_stamp(metadata, "checkpoint", path)
        return {name: file.get_tensor(name) for name in names}, json.loads(metadata["description"])


def read_description(path: Path) -> dict[str, Any]:
    """Return the second half of `read_checkpoint`, without reading any weight."""
    with safe_open(path, "pt") as file:
        check_stamp(metadata := file.metadata() or {}, "checkpoint", path)
        return json.loads(metadata["description"])


def load_strict(
    module: nn.Module,
    weights: Mapping[str, torch.Tensor],
    origin: object,
    expected: Mapping[str, torch.Tensor] | None = None,
) -> None:
    """Load exactly the keys of `expected` (by default the whole state dict), or raise."""
    expected = module.state_dict() if expected is None else expected
    mismatched = [
        name
        for name in sorted({*expected, *weights})
        if name not in expected
        or name not in weights
        or expected[name].shape != weights[name].shape
    ]
    if mismatched:
        raise InputError(
            f"{origin} does not fit the model: {len(mismatched)} weights are missing, extra or of "
            f"another shape, such as {', '.join(mismatched[:3])}. Check the `model` settings."
        )
    module.load_state_dict(weights, strict=False)


def strip_prefix(prefix: str, weights: Mapping[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    return {name.removeprefix(prefix): w for name, w in weights.items() if name.startswith(prefix)}
