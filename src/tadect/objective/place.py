"""Our own term, for `guided`: a finding's evidence should lie where its report puts it."""

import torch

from tadect.models.tadect.decisions import place_evidence
from tadect.schema.decisions import SIDE_FIELDS, ZONE_FIELDS


def place_loss(logits: torch.Tensor, decisions: torch.Tensor) -> torch.Tensor:
    """Return each example's cross-entropy of the named sides and zones, summed over its findings.

    `logits` is [B, concept, region] and `decisions` [B, concept, field]. Several named places share
    the target evenly, and a finding without any gives 0.
    """
    sides, zones = place_evidence(logits)
    return _cross_entropy(sides, decisions[..., SIDE_FIELDS]) + _cross_entropy(
        zones, decisions[..., ZONE_FIELDS]
    )


def _cross_entropy(log_shares: torch.Tensor, named: torch.Tensor) -> torch.Tensor:
    target = named / named.sum(dim=-1, keepdim=True).clamp(min=1)
    return -(target * log_shares).sum(dim=(1, 2))
