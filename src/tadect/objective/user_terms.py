"""The loss terms that a user adds under `objective.terms`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

import torch
from torch import nn

from tadect.config.user_code import import_object
from tadect.schema.errors import InputError

if TYPE_CHECKING:
    from tadect.config.run import LossTermSettings


class LossInputs(NamedTuple):
    """What a user's loss term is given. It returns one value for each example, [B]."""

    logits: torch.Tensor
    """The head's logits for the whole image, [B, concept]."""
    labels: torch.Tensor
    """[B, concept], with 1 for positive, 0 for negative, -1 for uncertain and -2 for blank."""
    concepts: tuple[str, ...]
    region_logits: torch.Tensor
    """[B, concept, 9], for the 3 x 3 grid in row-major order."""
    tokens: torch.Tensor
    """The vision encoder's patch tokens, [B, rows, columns, width]."""
    images: torch.Tensor
    """[B, slices, H, W] pixels in [0, 1]."""
    model: nn.Module


def user_losses(
    terms: Mapping[str, LossTermSettings], inputs: LossInputs
) -> dict[str, torch.Tensor]:
    """Return each term's unweighted value for each example."""
    losses = {}
    for name, term in terms.items():
        losses[name] = loss = import_object(term.function)(inputs, **term.options)
        where = f"objective.terms.{name}: {term.function}"
        if not (isinstance(loss, torch.Tensor) and loss.shape == inputs.logits.shape[:1]):
            found = list(loss.shape) if isinstance(loss, torch.Tensor) else type(loss).__name__
            raise InputError(
                f"{where} must return a tensor of shape [{len(inputs.logits)}], with a value for "
                f"each example, and returns {found}. Leave the mean over the batch to the trainer."
            )
        if inputs.logits.requires_grad and not loss.requires_grad:
            raise InputError(
                f"{where} has no gradient, so it would change nothing. Compute it from the "
                "logits or the model, without `detach`, `item` or NumPy."
            )
    return losses
