"""The atomic summary: the head's findings as tokens for the decoder."""

import torch
from torch import nn

from tadect.schema.regions import REGIONS


class AtomicSummary(nn.Module):
    """[B, concept, region] probabilities → [B, at most `limit`, width], most probable first.

    A token is made of its slot's concept, region and probability. The text loss reaches the head
    through the probability. It moves the token along one direction that all concepts share or,
    `by_state`, from an embedding of the concept as absent to one of it as present in that region.
    """

    def __init__(self, concepts: int, width: int, limit: int, by_state: bool = False) -> None:
        super().__init__()
        self.concept = nn.Embedding(concepts, width)
        self.region = nn.Embedding(len(REGIONS), width)
        self.absent = nn.Embedding(concepts, width) if by_state else None
        if not by_state:
            self.probability = nn.Parameter(torch.randn(width))
        self.limit = limit

    def forward(self, probabilities: torch.Tensor) -> torch.Tensor:
        slots = probabilities.flatten(1)
        # A stable sort breaks ties the same way on every device.
        ranked, order = slots.sort(dim=1, descending=True, stable=True)
        ranked, order = ranked[:, : self.limit], order[:, : self.limit]
        identity = self.concept(order // len(REGIONS)) + self.region(order % len(REGIONS))
        if self.absent is not None:
            return self.absent(order // len(REGIONS)).lerp(identity, ranked[..., None])
        return identity + (2 * ranked[..., None] - 1) * self.probability
