"""What one training step of TA-DECT costs."""

from collections.abc import Sequence

from tadect.config.run import RunSettings
from tadect.methods.base import StepTime

# Seconds, forward and backward at 300 TFLOP/s. docs/performance.md gives the reasoning.
SLICE_AT_448 = 2.1e-3
TARGET_TOKEN = {"plain": 1.45e-4, "fast": 1e-4}
DECODED_TOKEN = {"plain": 0.035, "fast": 0.01}
MEAN_OVER_LONGEST = 0.25
RUN_GIGABYTES = 0.72


def step_cost(
    settings: RunSettings, modality: str, gpus: int, times: Sequence[StepTime]
) -> tuple[float, str]:
    """Return a step's GPU-seconds and their basis: the most similar timed run, or an estimate."""

    def relative_work(time: StepTime) -> float:
        return estimated_step(time.settings, modality) / estimated_step(settings, modality)

    similar = [
        time
        for time in times
        if isinstance(time.settings, RunSettings)
        and (time.gpus, time.modality) == (gpus, modality)
        and _models(time.settings) == _models(settings)
    ]
    nearest = min(similar, key=lambda time: abs(relative_work(time) - 1), default=None)
    if nearest is None:
        return estimated_step(settings, modality, gpus), "estimated"
    basis = nearest.basis if relative_work(nearest) == 1 else "scaled from another method's"
    return nearest.seconds * gpus / relative_work(nearest), basis


def estimated_step(settings: RunSettings, modality: str, gpus: int = 1) -> float:
    """Return GPU-seconds, assuming that decoding runs to its limit and no draft is accepted."""
    training, objective = settings.training, settings.objective
    slices = training.batch * (settings.images.slices if modality == "ct" else 1)
    slices *= 2 if objective.counterfactual_weight else 1
    is_fast = training.path == "fast"
    targets = training.batch * training.report_tokens * (MEAN_OVER_LONGEST if is_fast else 1)
    decoded = gpus * (1 if is_fast else training.micro_batches(gpus)) * training.report_tokens
    return (
        slices * SLICE_AT_448 * (settings.images.size / 448) ** 2
        + (targets * TARGET_TOKEN[training.path] if objective.text_weight else 0)
        + (decoded * DECODED_TOKEN[training.path] if objective.minimax_weight else 0)
    )


def _models(settings: RunSettings) -> tuple[object, ...]:
    return settings.vision, settings.decoder, settings.training.path
