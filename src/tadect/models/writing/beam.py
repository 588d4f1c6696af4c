"""Beam search for the word-level models."""

from collections.abc import Callable

import torch

from tadect.models.writing.layers import KVCache
from tadect.models.writing.vocabulary import BEGIN, END, UNKNOWN

Decoder = Callable[[torch.Tensor, KVCache], torch.Tensor]
"""Maps [B x beams, T] new words and a KV cache to [B x beams, T, vocabulary] logits."""


@torch.no_grad()
def beam_search(
    decoder: Decoder, start: torch.Tensor, beams: int, max_length: int, cached: bool = True
) -> list[list[int]]:
    """Return the best sequence found for each of the `start` words, with no length penalty."""
    batch_size, past = len(start), KVCache()
    words = start.repeat_interleave(beams)[:, None]
    scores = torch.full((batch_size, beams), -torch.inf, device=start.device)
    scores[:, 0] = 0
    beam_offsets = beams * torch.arange(batch_size, device=start.device)[:, None]
    for length in range(max_length):
        past.length = length
        logits = decoder(words[:, -1:], past) if cached else decoder(words, KVCache())
        log_probs = logits[:, -1].float().log_softmax(dim=-1)
        log_probs[:, [UNKNOWN, BEGIN]] = -torch.inf
        # A finished report keeps its place in the beam, and its score.
        finished = words[:, -1:] == END
        log_probs.masked_fill_(finished, -torch.inf)
        log_probs[:, END].masked_fill_(finished[:, 0], 0)

        scores, chosen = (scores.view(-1, 1) + log_probs).view(batch_size, -1).topk(beams)
        beam_indices = (beam_offsets + chosen // log_probs.shape[1]).flatten()
        words = torch.cat([words[beam_indices], (chosen % log_probs.shape[1]).view(-1, 1)], dim=1)
        past.reorder(beam_indices)
        # Scores only fall, so no beam can overtake a finished one that is first.
        if (words[::beams, -1] == END).all():
            break
    return words[::beams].tolist()
