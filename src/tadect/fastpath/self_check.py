"""The start-up check that the fast path matches the plain one, on this machine and model."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import nn

from tadect.fastpath.drafts import NgramDrafter
from tadect.fastpath.objective import FastObjective
from tadect.fastpath.speculative import SpeculationStats
from tadect.models.device import Device
from tadect.models.tadect.cross_attention import GatedCrossAttention
from tadect.objective.total import Batch, Objective

log = logging.getLogger(__name__)

EXAMPLES, SLICES, TOKENS = 4, 2, 24
TOLERANCE = {torch.float32: 1e-3, torch.bfloat16: 0.15}
"""Errors are relative to a tensor's norm or, for a token, to the deviation of its logits."""


class MismatchError(Exception):
    pass


def fast_objective(
    plain: Objective, sample: Batch, rows: int, device: Device, tokens_in_a_pass: int
) -> FastObjective | None:
    """Return the fastest variant that matches `plain` on the sample, or None."""
    gpus = [torch.cuda.current_device()] if device.name == "cuda" else []
    variants = [(True, True), (True, False), (False, True)] if gpus else []
    for graphs, compiled in [*variants, (False, False)]:
        description = "the fast path, with CUDA graphs" if graphs else "the fast path"
        description += ", compiled" if compiled else ""
        try:
            with device.autocast(), torch.random.fork_rng(gpus):
                fast = FastObjective(plain, rows, tokens_in_a_pass, graphs, compiled)
                check(fast, plain, sample.to(device.name), TOLERANCE[device.dtype])
                fast.fit_to_memory(sample.images[:1].to(device.name))
        except Exception as error:  # Drivers and compilers fail in many ways, and none is fatal.
            log.warning("Training can't take %s: %s", description, str(error) or repr(error))
            continue
        if compiled:
            # If a later shape fails to compile, it then runs eagerly.
            torch._dynamo.config.suppress_errors = True
        log.info("Training takes %s.", description)
        return fast
    return None


def check(fast: FastObjective, plain: Objective, sample: Batch, tolerance: float) -> None:
    """Raise `MismatchError` if the paths differ. Weights and gradients are left unchanged."""
    small_batch = sample._replace(
        images=sample.images[-EXAMPLES:, :SLICES],
        inputs=sample.inputs[-EXAMPLES:, :TOKENS],
        targets=sample.targets[-EXAMPLES:, :TOKENS],
        cells=sample.cells[-EXAMPLES:],
    )
    with _perturb_zero_init(plain.model):
        expected, actual = (_probe(plain, small_batch), _probe(fast, small_batch))
        for name, target in expected.items():
            if not (gap := (actual[name] - target).norm()) <= tolerance * target.norm():
                raise MismatchError(f"its {name} is {gap / target.norm():.1%} off the plain path's")
        if plain.model.settings.objective.minimax_weight:
            _check_decoding(fast, expected["memory"], tolerance)
    fast.search.drafter, fast.search.stats = NgramDrafter(), SpeculationStats()


def _probe(objective: Objective, batch: Batch) -> dict[str, torch.Tensor]:
    model = objective.model
    output, occluded = objective.classify(batch)
    memory = model.memory(output)
    logits = output.logits if occluded is None else torch.cat([output.logits, occluded])
    # Use a fixed memory, since in bf16 a near tie may reorder the summary's tokens.
    fixed = torch.randn(memory.shape, generator=torch.Generator().manual_seed(0)).to(memory)
    text = objective.summed_text_loss(batch, fixed.requires_grad_())
    return {
        "memory": fixed.detach(),
        "head's output": logits.detach(),
        "tower's gradient": _gradient(logits.sigmoid().sum(), model.classifier),
        "text loss": text.detach(),
        "decoder's gradient": _gradient(text, model.decoder, fixed),
    }


def _gradient(loss: torch.Tensor, module: nn.Module, *inputs: torch.Tensor) -> torch.Tensor:
    trained = [weight for weight in module.parameters() if weight.requires_grad]
    gradients = torch.autograd.grad(loss, [*trained, *inputs], materialize_grads=True)
    return torch.cat([gradient.flatten() for gradient in gradients])


@torch.no_grad()
def _check_decoding(fast: FastObjective, memory: torch.Tensor, tolerance: float) -> None:
    """Check at each batch size that every token is the plain decoder's argmax, up to rounding."""
    decode_step = fast.search.decode_step
    limit = min(TOKENS, fast.model.settings.training.report_tokens)
    # Run each size twice, so that the second decode has drafts.
    for rows in 2 * getattr(decode_step, "sizes", [min(len(memory), decode_step.rows)]):
        random_memory = torch.randn(rows, *memory.shape[1:], device=memory.device)
        reports = [torch.tensor(r, device=memory.device) for r in fast.search(random_memory, limit)]
        tokens = nn.utils.rnn.pad_sequence(reports, batch_first=True, padding_value=-1)
        logits = fast.model.decoder(tokens[:, :-1].clamp(min=0), random_memory).float()
        chosen = logits.gather(-1, tokens[:, 1:, None].clamp(min=0))[..., 0]
        shortfall = (logits.amax(dim=-1) - chosen) / logits.std(dim=-1)
        if not shortfall[tokens[:, 1:] >= 0].max() <= tolerance:
            raise MismatchError(f"with {rows} reports it writes other tokens than the plain path")


@contextmanager
def _perturb_zero_init(model: nn.Module) -> Iterator[None]:
    """Turn dropout off and randomise zero weights, since a closed gate would hide errors."""
    zeros = [weight for weight in model.parameters() if weight.requires_grad and not weight.any()]
    was_training = model.training
    try:
        for weight in zeros:
            nn.init.normal_(weight, mean=0.3 if weight.numel() == 1 else 0.0, std=0.01)
        for layer in model.modules():
            # With std 0.01, a narrow projection would let too little of the memory through.
            if isinstance(layer, GatedCrossAttention) and id(layer.output.weight) in map(id, zeros):
                layer.output.reset_parameters()
        model.eval()
        yield
    finally:
        for weight in zeros:
            nn.init.zeros_(weight)
        model.train(was_training)
