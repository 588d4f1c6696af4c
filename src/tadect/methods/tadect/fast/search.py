"""Beam search and sampling on the fast path."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from operator import itemgetter
from typing import NamedTuple

import numpy as np
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from tadect.methods.tadect.decoder import ReportDecoder
from tadect.methods.tadect.fast.blocks import unsupported
from tadect.methods.tadect.fast.decode_step import MAX_WIDTH, DecodeStep
from tadect.methods.tadect.fast.self_check import TOKENS, TOLERANCE, relative_error
from tadect.methods.tadect.fast.speculative import Tokens
from tadect.models.language import ReportTokenizer
from tadect.models.writing.sampling import GumbelNoise, by_study

# Next-token logits for a changing set of prefixes, each of which has one row of the KV cache.


class Prefix(NamedTuple):
    study: int
    tokens: Tokens

    def then(self, token: int) -> "Prefix":
        return Prefix(self.study, (*self.tokens, token))


class PrefixCache:
    """A prefix takes over its parent's row, so a row is copied only where a search branches."""

    def __init__(self, step: DecodeStep, memory: torch.Tensor) -> None:
        self.step = step
        step.reset(memory)
        step.memory = [
            pair and (_with_rows(pair[0], step.rows), _with_rows(pair[1], step.rows))
            for pair in step.memory
        ]
        self._rows = {Prefix(study, ()): study for study in range(len(memory))}

    def next_logits(self, prefixes: Sequence[Prefix]) -> torch.Tensor:
        """Return [prefix, vocabulary]. Each prefix is one of the last call's, and one token more.

        Equal prefixes are computed once.
        """
        parents = {p: self._rows[Prefix(p.study, p.tokens[:-1])] for p in prefixes}
        heirs = {row: prefix for prefix, row in parents.items() if row < len(parents)}
        self._rows = {prefix: row for row, prefix in heirs.items()}
        moved = [prefix for prefix in parents if prefix not in self._rows]
        free = [row for row in range(len(parents)) if row not in heirs]
        length = len(prefixes[0].tokens)
        if moved:
            self.step.move_rows([parents[prefix] for prefix in moved], free, length - 1)
            self._rows.update(zip(moved, free, strict=True))
        in_order = sorted(self._rows, key=self._rows.__getitem__)
        inputs = torch.tensor([[length - 1, prefix.tokens[-1]] for prefix in in_order])
        logits = self.step.logits(inputs.to(self.step.cache.device), length)
        return logits[[self._rows[prefix] for prefix in prefixes], 0].float()


def _with_rows(tensor: torch.Tensor, rows: int) -> torch.Tensor:
    return torch.cat([tensor, tensor.new_zeros(rows - len(tensor), *tensor.shape[1:])])


# Beam search and sampling that choose as `transformers` does, but drop finished studies.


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


# Test-time decoding on the fast path. In float32 it writes the plain path's reports.

MAX_ROWS = 192
"""The most beams or samples at a time, which bounds the KV cache."""
# cuDNN's attention is left out, since it plans each shape anew, and here every pass has its own.
BACKENDS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
Search = Callable[[PrefixCache, list[Prefix]], list[Tokens]]


def decode_reports(
    decoder: ReportDecoder,
    tokenizer: ReportTokenizer,
    memory: torch.Tensor,
    beams: int,
    max_tokens: int,
) -> list[str]:
    """Return a report for each row of `memory`, without dropout. One beam is greedy search."""

    def search(cache: PrefixCache, starts: list[Prefix]) -> list[Tokens]:
        if beams == 1:
            return token_search(cache, starts, tokenizer.eos_id, max_tokens)
        return beam_search(cache, starts, beams, tokenizer.eos_id, max_tokens)

    return _write(decoder, tokenizer, memory, beams, max_tokens, search)


def sample_reports(
    decoder: ReportDecoder,
    tokenizer: ReportTokenizer,
    memory: torch.Tensor,
    samples: int,
    max_tokens: int,
) -> list[list[str]]:
    """Return `samples` reports for each row of `memory`. They do not depend on the other rows."""

    def search(cache: PrefixCache, starts: list[Prefix]) -> list[Tokens]:
        repeated = [start for start in starts for _ in range(samples)]
        return token_search(cache, repeated, tokenizer.eos_id, max_tokens, GumbelNoise(samples))

    return by_study(_write(decoder, tokenizer, memory, samples, max_tokens, search), samples)


@torch.no_grad()
def fault(decoder: ReportDecoder, memory: torch.Tensor, max_tokens: int) -> str | None:
    """Return why the fast path must not write for the decoder, or None if both paths agree."""
    if reason := unsupported(decoder, max_tokens + MAX_WIDTH):
        return reason
    tokens, memory = list(range(min(TOKENS, max_tokens))), memory[:1]
    step = DecodeStep(decoder, 1, len(tokens), 1)
    with sdpa_kernel(BACKENDS):
        cache = PrefixCache(step, memory)
        prefixes = (Prefix(0, tuple(tokens[:end])) for end in range(1, len(tokens) + 1))
        fast = torch.cat([cache.next_logits([prefix]) for prefix in prefixes])
    was_training = decoder.training
    plain = decoder.eval()(torch.tensor([tokens], device=memory.device), memory)[0].float()
    decoder.train(was_training)
    # A shift of all logits changes no choice.
    error = relative_error(*(logits - logits.mean(dim=1, keepdim=True) for logits in (fast, plain)))
    if error <= TOLERANCE[step.cache.dtype]:
        return None
    return f"the fast path's logits are {error:.1%} off the plain path's on this machine"


@torch.no_grad()
def _write(
    decoder: ReportDecoder,
    tokenizer: ReportTokenizer,
    memory: torch.Tensor,
    rows_per_study: int,
    max_tokens: int,
    search: Search,
) -> list[str]:
    studies = min(max(MAX_ROWS // rows_per_study, 1), len(memory))
    step, reports = DecodeStep(decoder, studies * rows_per_study, max_tokens, 1), []
    with sdpa_kernel(BACKENDS):
        for group in memory.split(studies):
            starts = [Prefix(study, (tokenizer.bos_id,)) for study in range(len(group))]
            reports += search(PrefixCache(step, group), starts)
    return tokenizer.decode([list(report) for report in reports])
