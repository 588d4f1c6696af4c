"""The fast path is used only once it has agreed with the plain one, here and on this model."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import nn

from tadect.fastpath.drafts import Drafts
from tadect.fastpath.objective import FastObjective
from tadect.fastpath.speculative import Tally
from tadect.models.device import Device
from tadect.models.tadect.cross_attention import GatedCrossAttention
from tadect.objective.total import Batch, Objective

log = logging.getLogger(__name__)

EXAMPLES, SLICES, TOKENS = 4, 2, 24
TOLERANCE = {torch.float32: 1e-3, torch.bfloat16: 0.15}
"""Relative to a tensor's norm, or for a token to the spread of its logits."""


class Disagreement(Exception):
    pass


def fast_objective(
    plain: Objective, sample: Batch, rows: int, device: Device, tokens_in_a_pass: int
) -> FastObjective | None:
    """The fastest kind that agrees with `plain` on the sample, if any does."""
    gpus = [torch.cuda.current_device()] if device.name == "cuda" else []
    ways = [(True, True), (True, False), (False, True)] if gpus else []
    for graphs, compiled in [*ways, (False, False)]:
        way = "the fast path" + ", with CUDA graphs" * graphs + ", compiled" * compiled
        try:
            with device.autocast(), torch.random.fork_rng(gpus):
                fast = FastObjective(plain, rows, tokens_in_a_pass, graphs, compiled)
                check(fast, plain, sample.to(device.name), TOLERANCE[device.dtype])
                fast.fit_to_memory(sample.images[:1].to(device.name))
        except Exception as error:  # Drivers and compilers fail in many ways, and none is fatal.
            log.warning("Training can't take %s: %s", way, str(error) or repr(error))
            continue
        if compiled:
            # A shape that comes later, and won't compile, then runs eagerly.
            torch._dynamo.config.suppress_errors = True
        log.info("Training takes %s.", way)
        return fast
    return None


def check(fast: FastObjective, plain: Objective, sample: Batch, tolerance: float) -> None:
    """Raises `Disagreement`. It leaves the weights and their gradients as they were."""
    few = sample._replace(
        images=sample.images[-EXAMPLES:, :SLICES],
        inputs=sample.inputs[-EXAMPLES:, :TOKENS],
        targets=sample.targets[-EXAMPLES:, :TOKENS],
        cells=sample.cells[-EXAMPLES:],
    )
    with _stirred(plain.model):
        expected, found = _results(plain, few), _results(fast, few)
        for name, wanted in expected.items():
            if not (gap := (found[name] - wanted).norm()) <= tolerance * wanted.norm():
                raise Disagreement(f"its {name} is {gap / wanted.norm():.1%} off the plain path's")
        if plain.model.settings.objective.minimax_weight:
            _check_search(fast, expected["memory"], tolerance)
    fast.search.drafts, fast.search.tally = Drafts(), Tally()


def _results(objective: Objective, batch: Batch) -> dict[str, torch.Tensor]:
    model = objective.model
    reading, occluded = objective.read(batch)
    memory = model.memory(reading)
    logits = reading.logits if occluded is None else torch.cat([reading.logits, occluded])
    # A memory of its own, since in bf16 a near tie may order the summary's tokens differently.
    fixed = torch.randn(memory.shape, generator=torch.Generator().manual_seed(0)).to(memory)
    text = objective.text(batch, fixed.requires_grad_())
    return {
        "memory": fixed.detach(),
        "head's output": logits.detach(),
        "tower's gradient": _gradient(logits.sigmoid().sum(), model.classifier),
        "text loss": text.detach(),
        "decoder's gradient": _gradient(text, model.decoder, fixed),
    }


def _gradient(loss: torch.Tensor, module: nn.Module, *more: torch.Tensor) -> torch.Tensor:
    trained = [weight for weight in module.parameters() if weight.requires_grad]
    gradients = torch.autograd.grad(loss, [*trained, *more], materialize_grads=True)
    return torch.cat([gradient.flatten() for gradient in gradients])


@torch.no_grad()
def _check_search(fast: FastObjective, memory: torch.Tensor, tolerance: float) -> None:
    """The plain decoder must rank each token first, but for rounding, in every shape of pass."""
    passes, limit = fast.search.passes, min(TOKENS, fast.model.settings.training.report_tokens)
    # Twice, so that the second decode has drafts.
    for rows in 2 * getattr(passes, "sizes", [min(len(memory), passes.rows)]):
        own = torch.randn(rows, *memory.shape[1:], device=memory.device)
        reports = [torch.tensor(r, device=memory.device) for r in fast.search(own, limit)]
        tokens = nn.utils.rnn.pad_sequence(reports, batch_first=True, padding_value=-1)
        logits = fast.model.decoder(tokens[:, :-1].clamp(min=0), own).float()
        chosen = logits.gather(-1, tokens[:, 1:, None].clamp(min=0))[..., 0]
        behind = (logits.amax(dim=-1) - chosen) / logits.std(dim=-1)
        if not behind[tokens[:, 1:] >= 0].max() <= tolerance:
            raise Disagreement(f"with {rows} reports it writes other tokens than the plain path")


@contextmanager
def _stirred(model: nn.Module) -> Iterator[None]:
    """Without dropout, and with no weight at 0: a closed gate would hide what lies behind it."""
    zeros = [weight for weight in model.parameters() if weight.requires_grad and not weight.any()]
    was_training = model.training
    try:
        for weight in zeros:
            nn.init.normal_(weight, mean=0.3 * (weight.numel() == 1), std=0.01)
        for layer in model.modules():
            # At that spread, a narrow projection would let too little of the memory through.
            if isinstance(layer, GatedCrossAttention) and id(layer.output.weight) in map(id, zeros):
                layer.output.reset_parameters()
        model.eval()
        yield
    finally:
        for weight in zeros:
            nn.init.zeros_(weight)
        model.train(was_training)
