"""The atomic head: a probability for each slot (concept, region) of Eq. 1."""

from functools import cache

import torch
from torch import nn

from tadect.schema.errors import InputError
from tadect.schema.regions import GLOBAL, REGIONS, grid_cells, region_of_box


class AtomicHead(nn.Module):
    """[B, rows, columns, width] → [B, concept, region] logits.

    A slot is the log-mean-exp of its patches' logits. Labels carry no place, so this tie to the
    global slot is all that teaches a regional slot what its concept looks like.
    """

    def __init__(self, width: int, concepts: int, scale: float) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.patch_logits = nn.Linear(width, concepts)
        self.scale = scale
        nn.init.zeros_(self.patch_logits.weight)

    @torch.no_grad()
    def init_bias(self, prevalence: torch.Tensor, rows: list[int] | None = None) -> None:
        """Initialise the bias of all concepts, or of `rows`, so that no steps are spent on it."""
        chosen = slice(None) if rows is None else rows
        self.patch_logits.bias[chosen] = prevalence[chosen].clamp(0.01, 0.99).logit() / self.scale

    def by_patch(self, tokens: torch.Tensor) -> torch.Tensor:
        """Return each patch's logits, [B, rows, columns, concept]."""
        return (self.scale * self.patch_logits(self.norm(tokens.float()))).float()

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        # Use float32, since bf16 is too coarse for a margin of 0.05 between two passes.
        with torch.autocast("cuda" if tokens.is_cuda else "cpu", enabled=False):
            logits = self.by_patch(tokens)
            weights = log_weights(tokens.shape[1], tokens.shape[2], logits.device)
            return (logits.flatten(1, 2).mT[:, :, None] + weights).logsumexp(dim=-1)


@cache
def log_weights(rows: int, columns: int, device: torch.device) -> torch.Tensor:
    """Return each patch's log weight in each region that holds its centre, [region, patch]."""
    if min(rows, columns) < 3:
        raise InputError(f"{rows} x {columns} patches can't cover 9 regions. Raise `images.size`.")
    centres = [region_of_box(cell) for cell in grid_cells(rows, columns)]
    members = [[float(region in (centre, GLOBAL)) for centre in centres] for region in REGIONS]
    inside = torch.tensor(members, device=device)
    return (inside / inside.sum(dim=1, keepdim=True)).log()
