"""The text loss on packed sequences, which have no padding."""

import torch
from torch.nn import functional

from tadect.fastpath.blocks import FunctionalDecoder, Layout
from tadect.models.tokens import IGNORE_INDEX


def packed_text_loss(
    decoder: FunctionalDecoder,
    inputs: torch.Tensor,
    targets: torch.Tensor,
    memory: torch.Tensor,
    training: bool,
) -> torch.Tensor:
    """Return the sum of `text_loss` over the batch. `inputs` and `targets` are [B, T]."""
    layout = _PackedLayout(targets != IGNORE_INDEX)
    tokens, memory_kv = layout.pack(inputs), decoder.project_kv(memory)
    logits = decoder.logits(decoder.hidden(tokens, memory_kv, layout, training)).float()
    labels = layout.pack(targets)
    return functional.cross_entropy(logits, labels, ignore_index=IGNORE_INDEX, reduction="sum")


class _PackedLayout(Layout):
    """The `Layout` for training. Sequences are padded on the right only inside attention."""

    def __init__(self, is_token: torch.Tensor) -> None:
        # Keep one token, so that a batch without any report still runs and gives 0.
        is_token[0, 0] = True
        index = is_token.flatten().nonzero()[:, 0]
        super().__init__(is_token.shape, index)
        self.positions = index % is_token.shape[1]

    def attend(
        self, block: int, queries: torch.Tensor, keys: torch.Tensor, values: torch.Tensor
    ) -> torch.Tensor:
        parts = queries, keys, values
        padded = self.unpack(torch.cat(parts, dim=1)).transpose(1, 2)
        queries, keys, values = padded.split([part.shape[1] for part in parts], dim=1)
        attended = functional.scaled_dot_product_attention(
            queries, keys, values, is_causal=True, enable_gqa=True
        )
        return self.pack(attended.transpose(1, 2))
