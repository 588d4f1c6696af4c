"""The work of one training step: its FLOPs and its decoding passes, and the time they take."""

from __future__ import annotations

from math import inf
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tadect.fastpath.decode_step import padded_rows, pass_width
from tadect.fastpath.recomputation import RecomputationPlan
from tadect.methods.savings import Savings
from tadect.methods.tadect.counts import ModelCounts

if TYPE_CHECKING:
    from tadect.config.run import RunSettings

SIMULATED_BATCHES = 32
# Guesses, which no GPU has checked. On an H100 they are 300 TFLOP/s, and 10 ms for a 7B model's
# decoding pass on the fast path, or 35 ms on the plain one.
FLOPS_SHARE, BANDWIDTH_SHARE, LAYER_SECONDS = 300 / 989, 1.45 / 3.35, 0.035 / 32


class Rates(NamedTuple):
    flops: float
    bandwidth: float
    layer_seconds: float = 0
    """The least time of a decoder layer on the plain path, which launches each kernel by itself."""

    @classmethod
    def from_peak(cls, flops: float, bandwidth: float) -> Rates:
        """Return the rates that a step is assumed to reach on a device with these peaks."""
        return cls(FLOPS_SHARE * flops, BANDWIDTH_SHARE * bandwidth, LAYER_SECONDS)


class Conditions(NamedTuple):
    """What decides a step's work, besides the settings."""

    is_fast: bool = True
    slices: int = 1
    lengths: tuple[int, ...] = ()
    """A sample of the reports' lengths in tokens. Without one, `assumed_lengths` stands in."""
    acceptance: float = 0
    """The chance that a draft's next token is right."""
    gpus: int = 1
    memory_bytes: float = inf
    encoded_share: float = 1
    """The share of images that a token cache has not seen before."""
    pads_rows: bool = True
    savings: Savings = Savings()


class StepWork(NamedTuple):
    """The sums over all GPUs, for a mean step."""

    vision_flops: float
    text_flops: float
    passes: float
    pass_tokens: np.ndarray
    """A sample of how many tokens a decoding pass computes."""
    is_fast: bool

    def seconds(self, counts: ModelCounts, rates: Rates) -> dict[str, float]:
        """Return each phase's time. A pass is bound by its bytes, its FLOPs or its launches."""
        launches = 0 if self.is_fast else counts.layers * rates.layer_seconds
        arithmetic = self.pass_tokens * counts.token_flops.forward / rates.flops
        each_pass = np.maximum(arithmetic, max(counts.pass_bytes / rates.bandwidth, launches))
        return {
            "vision": self.vision_flops / rates.flops,
            "decode": self.passes * float(each_pass.mean()),
            "text": self.text_flops / rates.flops,
        }


def assumed_lengths(size: int, limit: int) -> np.ndarray:
    """Return lengths whose longest is `limit`, and whose mean is about a quarter of it."""
    return np.maximum(np.round(limit * np.linspace(1, 0, size) ** 3), 1).astype(int)


def step_work(settings: RunSettings, counts: ModelCounts, conditions: Conditions) -> StepWork:
    training, objective, gpus = settings.training, settings.objective, conditions.gpus
    rng, is_fast = np.random.default_rng(0), conditions.is_fast
    batches = _batch_lengths(conditions.lengths, training.batch, training.report_tokens, rng)
    # A step waits for the GPU that has the longest report.
    shares = batches[:, ::gpus]
    if is_fast:
        room = training.tokens_in_a_pass if conditions.savings.drafts else 1
        pass_tokens = [t for row in shares for t in _simulate_decode(row, room, conditions, rng)]
        passes, tokens = len(pass_tokens) / len(shares), batches.sum(axis=1).mean()
    else:
        micro_batches, longest = training.micro_batches(gpus), batches.max(axis=1).mean()
        pass_tokens = [shares.shape[1] // micro_batches]
        passes, tokens = micro_batches * longest, training.batch * longest
    is_recomputed = training.gradient_checkpointing and not is_fast
    model, token = settings.model, counts.token_flops
    memory_tokens = min(model.visual_tokens, counts.patches) + model.summary_tokens
    text_flops = tokens * (sum(token) + is_recomputed * token.forward)
    text_flops += training.batch * memory_tokens * sum(counts.memory_token_flops)
    return StepWork(
        _vision_flops(settings, counts, conditions, shares.shape[1]),
        float(text_flops) if objective.text_weight else 0,
        float(gpus * passes / objective.decode_every) if objective.minimax_weight else 0,
        np.array(pass_tokens),
        is_fast,
    )


def _batch_lengths(
    sample: tuple[int, ...], batch: int, limit: int, rng: np.random.Generator
) -> np.ndarray:
    """Return [batches, reports], with each batch's longest report first."""
    if not sample:
        return np.tile(assumed_lengths(batch, limit), (SIMULATED_BATCHES, 1))
    return -np.sort(-rng.choice(sample, (SIMULATED_BATCHES, batch)).clip(max=limit))


def _simulate_decode(
    lengths: np.ndarray, tokens_in_a_pass: int, conditions: Conditions, rng: np.random.Generator
) -> list[int]:
    """Return the tokens of each pass, if every drafted token is right with the same chance."""
    left, pass_tokens, miss = lengths, [], max(1 - conditions.acceptance, 1e-6)
    while len(left):
        rows = padded_rows(len(left), len(lengths)) if conditions.pads_rows else len(left)
        width = pass_width(tokens_in_a_pass, rows)
        pass_tokens.append(rows * width)
        left = left - np.minimum(rng.geometric(miss, len(left)), width)
        left = left[left > 0]
    return pass_tokens


def _vision_flops(
    settings: RunSettings, counts: ModelCounts, conditions: Conditions, rows: int
) -> float:
    training, flops, slices = settings.training, counts.slice_flops, conditions.slices
    passes = 2 if settings.objective.counterfactual_weight else 1
    savings, recomputed = conditions.savings, float(passes)
    if not (training.gradient_checkpointing and flops.backward):
        recomputed = 0
    elif conditions.is_fast and savings.keeps_what_fits:
        free_bytes = max(conditions.memory_bytes - counts.held_bytes, 0)
        plan = RecomputationPlan(free_bytes, counts.slice_bytes)
        chunks = plan.vision_chunks(rows, slices, passes)
        recomputed = chunks.recomputed_examples / rows if chunks else 0
        recomputed += 0 if plan.fits_one_example(slices) else passes
    elif conditions.is_fast and savings.occludes_once:
        recomputed = 1
    per_slice = passes * sum(flops) + recomputed * flops.forward
    return training.batch * slices * per_slice * conditions.encoded_share
