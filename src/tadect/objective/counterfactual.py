"""Counterfactual selectivity (Eqs. 6 and 7)."""

import torch


def counterfactual_loss(
    clean: torch.Tensor,
    occluded: torch.Tensor,
    targeted: torch.Tensor,
    untargeted: torch.Tensor,
    margin: float,
    stability_weight: float,
) -> torch.Tensor:
    """Return the loss per example, which is 0 for an intervention that targets nothing.

    `clean` and `occluded` are probabilities and the other two are masks, all [B, concept, region].
    """
    drop = clean - occluded
    targeted_drop = _mean_over((margin - drop).relu(), targeted)
    untargeted_stability = _mean_over(drop.abs(), untargeted)
    return targeted.flatten(1).any(dim=1) * (
        targeted_drop + stability_weight * untargeted_stability
    )


def _mean_over(values: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    return (values * mask).sum(dim=(1, 2)) / mask.sum(dim=(1, 2)).clamp(min=1)
