"""Beam search and sampling that choose as `transformers` does, but drop finished studies."""

from dataclasses import dataclass, field
from operator import itemgetter

import numpy as np
import torch

from tadect.fastpath.drafts import Tokens
from tadect.fastpath.prefix_cache import Prefix, PrefixCache
from tadect.models.tadect.generation import GumbelNoise


@dataclass
class _Beams:
    """One study's search. A report's final score is its mean log-probability per token."""

    size: int
    running: list[tuple[float, Prefix]]
    finished: list[tuple[float, Prefix]] = field(default_factory=list)

    def advance(self, candidates: list[tuple[float, Prefix]], eos_id: int, max_tokens: int) -> None:
        """Take the best `2 * size` continuations, in order, so that `size` of them can go on."""
        length, self.running = len(candidates[0][1].tokens) - 1, []
        for rank, (score, prefix) in enumerate(candidates):
            if prefix.tokens[-1] != eos_id and length < max_tokens:
                self.running.append((score, prefix))
            elif rank < self.size:
                self.finished.append((_per_token(score, length), prefix))
        self.running = self.running[: self.size]
        self.finished = sorted(self.finished, key=itemgetter(0), reverse=True)[: self.size]
        # This is the heuristic of `early_stopping=False`: the best beam is judged as it stands.
        is_full = self.running and len(self.finished) == self.size
        if is_full and _per_token(self.running[0][0], length) <= self.finished[-1][0]:
            self.running = []


def _per_token(score: float, length: int) -> float:
    return float(np.float32(score) / np.float32(length))


def beam_search(
    cache: PrefixCache, starts: list[Prefix], beams: int, eos_id: int, max_tokens: int
) -> list[Tokens]:
    """Return the best report that follows each of `starts`."""
    searches = [_Beams(beams, [(0.0, start)]) for start in starts]
    while unfinished := [search for search in searches if search.running]:
        scores, prefixes = zip(*(beam for s in unfinished for beam in s.running), strict=True)
        log_probs = cache.next_logits(prefixes).log_softmax(dim=-1)
        best, tokens = log_probs.topk(min(2 * beams, log_probs.shape[1]))
        totals = best + best.new_tensor(scores)[:, None]
        rows = zip(prefixes, totals.tolist(), tokens.tolist(), strict=True)
        for search in unfinished:
            candidates = [
                (total, prefix, token)
                for prefix, own_totals, own_tokens in [next(rows) for _ in search.running]
                for total, token in zip(own_totals, own_tokens, strict=True)
            ]
            kept = sorted(candidates, key=itemgetter(0), reverse=True)[: 2 * beams]
            search.advance([(s, prefix.then(t)) for s, prefix, t in kept], eos_id, max_tokens)
    return [search.finished[0][1].tokens for search in searches]


def token_search(
    cache: PrefixCache,
    starts: list[Prefix],
    eos_id: int,
    max_tokens: int,
    noise: GumbelNoise | None = None,
) -> list[Tokens]:
    """Return the greedy report after each of `starts` or, with `noise`, a sample."""
    reports, unfinished = list(starts), list(range(len(starts)))
    for _ in range(max_tokens):
        logits = cache.next_logits([reports[row] for row in unfinished])
        scores = noise.add_to(logits, torch.tensor(unfinished)) if noise else logits
        for row, token in zip(unfinished, scores.argmax(dim=-1).tolist(), strict=True):
            reports[row] = reports[row].then(token)
        if not (unfinished := [row for row in unfinished if reports[row].tokens[-1] != eos_id]):
            break
    return [report.tokens for report in reports]
