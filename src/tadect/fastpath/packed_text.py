"""L_text on the reports' own tokens, with no padding."""

import torch
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from tadect.fastpath.blocks import Blocks
from tadect.models.tokens import IGNORED

LOGITS_AT_ONCE = 2048


def packed_text_loss(
    blocks: Blocks,
    inputs: torch.Tensor,
    targets: torch.Tensor,
    memory: torch.Tensor,
    training: bool,
    recomputed: int = 0,
) -> torch.Tensor:
    """The sum of `text_loss` over the batch. `inputs` and `targets` are [B, T]."""
    layout = _Packed(targets != IGNORED)
    tokens, keys_values = layout.pack(inputs), blocks.keys_values(memory)
    hidden = blocks.hidden(tokens, keys_values, layout, training, recomputed)

    def loss(part: torch.Tensor, wanted: torch.Tensor) -> torch.Tensor:
        logits = blocks.logits(part).float()
        return functional.cross_entropy(logits, wanted, ignore_index=IGNORED, reduction="sum")

    if not recomputed:
        return loss(hidden, layout.pack(targets))
    parts = zip(
        hidden.split(LOGITS_AT_ONCE), layout.pack(targets).split(LOGITS_AT_ONCE), strict=True
    )
    return torch.stack([checkpoint(loss, *part, use_reentrant=False) for part in parts]).sum()


class _Packed:
    """A `Layout`. Padding comes back, as zeros on the right, for attention alone."""

    def __init__(self, present: torch.Tensor) -> None:
        # So that a batch without any report still runs, and gives 0.
        present[0, 0] = True
        self.shape = present.shape
        self.index = present.flatten().nonzero()[:, 0]
        self.positions = self.index % present.shape[1]

    def spread(self, flat: torch.Tensor) -> torch.Tensor:
        padded = flat.new_zeros(self.shape.numel(), *flat.shape[1:])
        return padded.index_copy_(0, self.index, flat).unflatten(0, self.shape)

    def pack(self, by_report: torch.Tensor) -> torch.Tensor:
        return by_report.flatten(0, 1).index_select(0, self.index)

    def attend(
        self, block: int, queries: torch.Tensor, keys: torch.Tensor, values: torch.Tensor
    ) -> torch.Tensor:
        parts = queries, keys, values
        padded = self.spread(torch.cat(parts, dim=1)).transpose(1, 2)
        queries, keys, values = padded.split([part.shape[1] for part in parts], dim=1)
        attended = functional.scaled_dot_product_attention(
            queries, keys, values, is_causal=True, enable_gqa=True
        )
        return self.pack(attended.transpose(1, 2))
