"""What training TA-DECT costs: its counted work, priced by a timed step or else by the card."""

from dataclasses import dataclass
from math import log
from typing import TYPE_CHECKING, Any

import torch

from tadect.config.run import RunSettings
from tadect.methods.base import Cost, DryRun, Pricing, StepTime
from tadect.methods.tadect.counts import ModelCounts
from tadect.methods.tadect.dry_run import weightless_model
from tadect.methods.tadect.work import Conditions, Rates, StepWork, step_work
from tadect.schema.concepts import CHEXPERT_CONCEPTS

if TYPE_CHECKING:
    from tadect.methods.tadect.method import TaDectMethod

ASSUMED_ACCEPTANCE = 0.8
"""docs/performance.md compares it with what was measured."""
SAME_WORK = 0.02
"""Steps whose counted times differ by less than this share count as the same."""
COUNTED_KEYS: dict[str, Any] = {
    "images": {"size"},
    "model": {"vision", "decoder", "lora", "cross_attention", "train_decoder"},
    "training": {"init_from"},
}
_counts: dict[str, ModelCounts] = {}


@dataclass(frozen=True)
class TrainingCost:
    method: "TaDectMethod"
    pricing: Pricing

    def of(self, steps: int) -> Cost:
        """Return the cost of this many steps. A timed step of the same models sets the rate."""
        settings = self.method.settings
        work = self._work(settings, self.method.dataset)
        seconds, basis = self._seconds(settings, work), "estimated"
        if times := self._similar_times():
            best_source = [time for time in times if time.basis == times[0].basis]
            scales = [(seconds / self._counted_seconds(time), time) for time in best_source]
            scale, time = min(scales, key=lambda pair: abs(log(pair[0])))
            seconds = time.seconds * time.gpus * scale
            basis = time.basis if abs(scale - 1) < SAME_WORK else f"{time.basis}, then scaled"
        disk_gb = self._counts(settings).trained_bytes / 1e9
        amounts = work.vision_flops, work.text_flops, work.passes
        return Cost(steps * seconds / 3600, disk_gb, basis, *(steps * each for each in amounts))

    def _similar_times(self) -> list[StepTime]:
        own = self.method.settings
        return [
            time
            for time in self.pricing.times
            if isinstance(time.settings, RunSettings)
            and (time.gpus, time.modality) == (self.pricing.cluster.all_gpus, self.method.modality)
            and (time.settings.vision, time.settings.decoder) == (own.vision, own.decoder)
            and time.settings.training.path == own.training.path
        ]

    def _is_typical(self, time: StepTime) -> bool:
        """Tell whether a run has trained for long enough to write as this one will."""
        return time.step > self.method.settings.training.warmup_steps

    def _acceptance(self) -> float:
        typical = filter(self._is_typical, self._similar_times())
        measured = [time.acceptance for time in typical if time.acceptance is not None]
        return sum(measured) / len(measured) if measured else ASSUMED_ACCEPTANCE

    def _counted_seconds(self, time: StepTime) -> float:
        work = self._work(time.settings, time.dataset, time.lengths)
        if time.passes is not None and not self._is_typical(time):
            work = work._replace(passes=time.passes * time.gpus)
        return self._seconds(time.settings, work)

    def _work(
        self, settings: RunSettings, dataset: str | None, lengths: tuple[int, ...] = ()
    ) -> StepWork:
        pricing, targets = self.pricing, self.method.targets
        conditions = Conditions(
            is_fast=settings.training.path == "fast",
            slices=settings.images.slices if self.method.modality == "ct" else 1,
            lengths=pricing.lengths(dataset, targets) if dataset and targets else lengths,
            acceptance=self._acceptance(),
            gpus=pricing.cluster.all_gpus,
            memory_bytes=1e9 * (pricing.cluster.gpu_memory_gb or pricing.card.memory_gb),
            encoded_share=_encoded_share(settings, pricing.examples[self.method.dataset]),
            savings=pricing.savings,
        )
        return step_work(settings, self._counts(settings), conditions)

    def _seconds(self, settings: RunSettings, work: StepWork) -> float:
        card = self.pricing.card
        rates = Rates.from_peak(card.flops, card.bandwidth)
        return sum(work.seconds(self._counts(settings), rates).values())

    def _counts(self, settings: RunSettings) -> ModelCounts:
        key = settings.model_dump_json(include=COUNTED_KEYS)
        if key not in _counts:
            request = DryRun(CHEXPERT_CONCEPTS, self.pricing.cluster, self.pricing.revisions)
            model = weightless_model(settings, request, torch.bfloat16)
            _counts[key] = ModelCounts.of(model, torch.bfloat16)
        return _counts[key]


def _encoded_share(settings: RunSettings, examples: int) -> float:
    """With cached tokens, each image is encoded once, and once more for each occluded cell."""
    if not settings.vision.cache_tokens:
        return 1
    objective, seen = settings.objective, settings.training.steps * settings.training.batch
    if objective.counterfactual_weight:
        seen *= 2
        examples *= 1 + sum(grid**2 for grid in objective.counterfactual.grids)
    return min(examples / seen, 1)
