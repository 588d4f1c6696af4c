"""The memory of abnormal patterns (Eqs. 2 and 19)."""

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from torch import nn
from torch.nn import functional

from tadect.schema.errors import InputError


class Codebook(nn.Module):
    def __init__(self, entries: int, width: int) -> None:
        super().__init__()
        self.entries = nn.Parameter(torch.randn(entries, width))

    def matched(self, grids: torch.Tensor) -> torch.Tensor:
        """Eq. 2: for [images, patches, width], an entry for each patch, and none twice an image."""
        if grids.shape[1] > len(self.entries):
            raise InputError(
                f"NADM's memory of {len(self.entries)} can't match an image's {grids.shape[1]} "
                "patches one to one. Raise `model.memory`."
            )
        # A step that is not finite is skipped by the loop, and must get that far.
        costs = torch.cdist(grids.float(), self.entries.detach()[None]).nan_to_num()
        chosen = np.array([linear_sum_assignment(cost)[1] for cost in costs.cpu().numpy()], int)
        return torch.from_numpy(chosen).view(grids.shape[:2]).to(grids.device)

    def matching_loss(self, grids: torch.Tensor) -> torch.Tensor:
        """Eq. 19's first term for each image. It moves the entries, and never the features."""
        grids = grids.detach()
        return (grids - self.entries[self.matched(grids)]).square().sum(dim=2).mean(dim=1)

    def orthogonality_loss(self) -> torch.Tensor:
        """Eq. 19's second term, on directions, so that an entry can be as long as a feature."""
        directions = functional.normalize(self.entries, dim=1)
        identity = torch.eye(len(directions), device=directions.device)
        return (directions @ directions.T - identity).square().sum()
