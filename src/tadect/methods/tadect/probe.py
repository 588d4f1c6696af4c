"""Our additions to the head: a linear probe on a grid, and the rest of the study."""

import zlib
from collections.abc import Callable, Sequence

import torch
from torch import nn
from torch.nn import functional

from tadect.labelers.decisions import report_decisions
from tadect.models.base import Batch
from tadect.models.vision import spread_of
from tadect.schema.concepts import CHEXPERT_CONCEPTS, NO_FINDING
from tadect.schema.report_text import words_of
from tadect.schema.tuples import ASSERTED

GAIN, SHARED_GAIN = 1.4, 0.5
"""Chosen by cross-validation on Open-i. With a short schedule, a small gain is the regulariser."""
DEFAULT_GRID = 5
WORD_BUCKETS = 4096
"""Words are hashed, so that the weights hold no vocabulary of patients' text."""


class GridProbe(nn.Module):
    """[B, rows, columns, width] tokens → [B, concept] logits, which start at 0.

    It is linear in the standardised mean and maximum of each cell. Unlike the atomic head, it
    weighs a pattern by where it is, as the width of the heart needs.
    """

    mean: torch.Tensor
    scale: torch.Tensor
    signs: torch.Tensor

    def __init__(self, width: int, concepts: Sequence[str], grid: int) -> None:
        super().__init__()
        self.grid, features = grid, 2 * width * grid**2
        self.weight = nn.Parameter(torch.zeros(len(concepts), features))
        # A direction that all findings share lets the rare ones learn from the common ones.
        self.shared = nn.Parameter(torch.zeros(1, features))
        signs = [[-1.0 if concept == NO_FINDING else 1.0] for concept in concepts]
        self.register_buffer("signs", SHARED_GAIN * torch.tensor(signs), persistent=False)
        self.register_buffer("mean", torch.zeros(features))
        self.register_buffer("scale", torch.full([features], GAIN * features**-0.5))

    def features(self, tokens: torch.Tensor) -> torch.Tensor:
        maps = functional.layer_norm(tokens.float(), tokens.shape[-1:]).permute(0, 3, 1, 2)
        pools = functional.adaptive_avg_pool2d, functional.adaptive_max_pool2d
        return torch.cat([pool(maps, self.grid).flatten(1) for pool in pools], dim=1)

    @torch.no_grad()
    def standardise(self, features: torch.Tensor) -> None:
        """Fix the mean and the scale from a sample, so that no batch depends on the others."""
        if len(features) > 1:
            spread = spread_of(features)
            self.mean.copy_(features.mean(dim=0))
            self.scale.copy_(GAIN * len(spread) ** -0.5 / spread)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        standardised = (self.features(tokens) - self.mean) * self.scale
        return standardised @ (self.weight + self.signs * self.shared).T


class StudyProbes(nn.Module):
    """What the named `inputs` add to the [B, concept] logits. One that is missing adds 0."""

    def __init__(
        self, inputs: Sequence[str], width: int, concepts: Sequence[str], grid: int | None
    ) -> None:
        super().__init__()
        views = [name for name in ("lateral", "prior") if name in inputs]
        self.views = nn.ModuleDict(
            {name: GridProbe(width, concepts, grid or DEFAULT_GRID) for name in views}
        )
        sizes = {"indication": WORD_BUCKETS, "prior": len(CHEXPERT_CONCEPTS)}
        self.texts = nn.ParameterDict(
            {name: torch.zeros(len(concepts), sizes[name]) for name in sizes if name in inputs}
        )

    def forward(self, batch: Batch, encode: Callable[[torch.Tensor], torch.Tensor]) -> torch.Tensor:
        terms = []
        for name, probe in self.views.items():
            # Only the frontal trains the encoder, so these images keep no activations.
            with torch.no_grad():
                tokens = encode(getattr(batch, f"{name}s"))
            with torch.autocast(tokens.device.type, enabled=False):
                terms.append(probe(tokens) * getattr(batch, f"has_{name}")[:, None])
        for name, weight in self.texts.items():
            features = _words(batch.indications) if name == "indication" else _findings(batch)
            with torch.autocast(weight.device.type, enabled=False):
                terms.append(features.to(weight.device) @ weight.T)
        return torch.stack(terms).sum(dim=0)


def _words(indications: Sequence[str | None]) -> torch.Tensor:
    counts = torch.zeros(len(indications), WORD_BUCKETS)
    for row, text in zip(counts, indications, strict=True):
        words = (word for word in words_of(text or "") if word.isalpha())
        row[[zlib.crc32(word.encode()) % WORD_BUCKETS for word in words]] = 1
    return GAIN * functional.normalize(counts, dim=1)


def _findings(batch: Batch) -> torch.Tensor:
    asserted = report_decisions(batch.prior_reports, CHEXPERT_CONCEPTS)[..., ASSERTED]
    return GAIN * torch.from_numpy(asserted).float()
