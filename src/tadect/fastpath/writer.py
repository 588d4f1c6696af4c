"""Test-time decoding on the fast path. In float32 it writes the plain path's reports."""

from collections.abc import Callable

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from tadect.fastpath.blocks import unsupported
from tadect.fastpath.decode_step import MAX_WIDTH, DecodeStep
from tadect.fastpath.drafts import Tokens
from tadect.fastpath.prefix_cache import Prefix, PrefixCache
from tadect.fastpath.search import beam_search, token_search
from tadect.fastpath.self_check import TOKENS, TOLERANCE, relative_error
from tadect.models.language import ReportTokenizer
from tadect.models.tadect.decoder import ReportDecoder
from tadect.models.tadect.generation import GumbelNoise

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

    reports = _write(decoder, tokenizer, memory, samples, max_tokens, search)
    return [reports[start : start + samples] for start in range(0, len(reports), samples)]


@torch.no_grad()
def fault(decoder: ReportDecoder, memory: torch.Tensor, max_tokens: int) -> str | None:
    """Return why this module must not write for the decoder, or None if both paths agree."""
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
