"""Beam search for the models that write word by word."""

from collections.abc import Callable

import torch

from tadect.models.writing.layers import Past
from tadect.models.writing.vocabulary import BEGIN, END, UNKNOWN

Decoder = Callable[[torch.Tensor, Past], torch.Tensor]
"""[studies x beams, T] words that follow the past → [studies x beams, T, vocabulary] logits."""


@torch.no_grad()
def beam_search(
    decoder: Decoder, start: torch.Tensor, beams: int, longest: int, cached: bool = True
) -> list[list[int]]:
    """The likeliest report found after each of the `start` words, with no length penalty."""
    studies, past = len(start), Past()
    words = start.repeat_interleave(beams)[:, None]
    scores = torch.full((studies, beams), -torch.inf, device=start.device)
    scores[:, 0] = 0
    first_rows = beams * torch.arange(studies, device=start.device)[:, None]
    for length in range(longest):
        past.length = length
        logits = decoder(words[:, -1:], past) if cached else decoder(words, Past())
        following = logits[:, -1].float().log_softmax(dim=-1)
        following[:, [UNKNOWN, BEGIN]] = -torch.inf
        # A finished report keeps its place in the beam, and its score.
        ended = words[:, -1:] == END
        following.masked_fill_(ended, -torch.inf)
        following[:, END].masked_fill_(ended[:, 0], 0)

        scores, chosen = (scores.view(-1, 1) + following).view(studies, -1).topk(beams)
        rows = (first_rows + chosen // following.shape[1]).flatten()
        words = torch.cat([words[rows], (chosen % following.shape[1]).view(-1, 1)], dim=1)
        past.follow(rows)
        # Scores only fall, so nothing can overtake a finished report that leads.
        if (words[::beams, -1] == END).all():
            break
    return words[::beams].tolist()
