"""The head's decisions, and the summary of `guided`, which holds decisions as tokens."""

import torch
from torch import nn

from tadect.schema.decisions import ASSERTED, FIELDS, LATERAL_SIDES
from tadect.schema.mapping import PAPER_THRESHOLD
from tadect.schema.regions import GLOBAL_INDEX, SIDES, ZONES

LATERAL_COLUMNS = [SIDES.index(side) for side in LATERAL_SIDES]
RUNNER_UP = 0.5
"""The weaker side is named too if it has this share of the stronger one's evidence."""


def place_evidence(logits: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Return how [B, concept, region] logits divide among the two sides and the three zones.

    Both results are log shares. The centre column counts for neither side.
    """
    grid = logits[..., :GLOBAL_INDEX].unflatten(-1, (len(ZONES), len(SIDES)))
    sides, zones = grid[..., LATERAL_COLUMNS].logsumexp(dim=-2), grid.logsumexp(dim=-1)
    return sides.log_softmax(dim=-1), zones.log_softmax(dim=-1)


def head_decisions(
    logits: torch.Tensor, threshold: torch.Tensor | float, placed: torch.Tensor
) -> torch.Tensor:
    """Turn [B, concept, region] logits into [B, concept, field] decisions.

    `placed` is [concept, 2], and says which concepts get a side, and which a zone.
    """
    asserted = logits[..., GLOBAL_INDEX, None].sigmoid() >= threshold
    sides, zones = (shares.exp() for shares in place_evidence(logits))
    fields = [
        asserted,
        torch.zeros_like(asserted),
        (sides >= RUNNER_UP * sides.amax(dim=-1, keepdim=True)) & placed[:, :1],
        (zones == zones.amax(dim=-1, keepdim=True)) & placed[:, 1:],
    ]
    return torch.cat(fields, dim=-1) & asserted


class DecisionSummary(nn.Module):
    """[B, concept, field] decisions → [B, at most `limit`, width], the asserted concepts first.

    A token is the sum of the embeddings of its concept and of its fields. That of a concept which
    is not asserted is zero, so the findings stand out from the first step. No gradient reaches the
    head through it.
    """

    threshold: torch.Tensor
    """Each validation chooses it anew, and it is saved with the weights."""
    placed: torch.Tensor
    """[concept, 2]: whether the training reports usually give the concept a side, and a zone."""

    def __init__(self, concepts: int, width: int, limit: int) -> None:
        super().__init__()
        self.concept = nn.Parameter(torch.randn(concepts, width))
        self.field = nn.Parameter(torch.randn(len(FIELDS), width))
        self.limit = limit
        self.register_buffer("threshold", torch.tensor(PAPER_THRESHOLD))
        self.register_buffer("placed", torch.zeros(concepts, 2, dtype=torch.bool))

    def forward(self, decisions: torch.Tensor) -> torch.Tensor:
        asserted = decisions[..., ASSERTED].float()
        tokens = asserted[..., None] * self.concept + decisions.float() @ self.field
        order = asserted.argsort(dim=1, descending=True, stable=True)[:, : self.limit]
        return tokens.take_along_dim(order[..., None], dim=1)
