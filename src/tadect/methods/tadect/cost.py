"""What training TA-DECT costs: its counted work, priced by a timed step or else by the card."""

from dataclasses import dataclass
from statistics import median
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
Phases = dict[str, float]
_counts: dict[str, ModelCounts] = {}


@dataclass(frozen=True)
class TrainingCost:
    method: "TaDectMethod"
    pricing: Pricing

    def of(self, steps: int) -> Cost:
        """Return the cost of this many steps. A timed step of the same models sets the rate."""
        settings, dataset, last = self.method.settings, self.method.dataset, self.method.steps
        share = encoded_share(settings, self.pricing.examples[dataset], range(last - steps, last))
        work = self._work(settings, dataset, share)
        phases = self._phases(settings, work)
        seconds, basis = sum(phases.values()), "estimated"
        if times := self._similar_times():
            seconds, basis = self._from_times(times, phases)
        disk_gb = self._counts(settings).trained_bytes / 1e9
        amounts = work.vision_flops, work.text_flops, work.passes
        return Cost(steps * seconds / 3600, disk_gb, basis, *(steps * each for each in amounts))

    def _from_times(self, times: list[StepTime], phases: Phases) -> tuple[float, str]:
        """Return a step's seconds and their basis, from its counted `phases` and timed steps."""
        if not self.method.settings.vision.cache_tokens:
            return self._from_nearest(times, phases)
        seconds, basis = self._from_nearest(times, phases | {"vision": 0})
        # Only the run that filled the cache has timed the encoder, and it may be another.
        slowdowns = [
            time.encoding_seconds * time.gpus / self._timed_phases(time, 1)["vision"]
            for time in times
            if time.encoding_seconds
        ]
        if phases["vision"] and not slowdowns:
            basis = f"{times[0].basis}, partly estimated"
        return seconds + phases["vision"] * median(slowdowns or [1]), basis

    def _from_nearest(self, times: list[StepTime], phases: Phases) -> tuple[float, str]:
        share = 0 if self.method.settings.vision.cache_tokens else 1
        trusted = (time for time in times if time.basis == times[0].basis)
        timed = [(time, self._timed_phases(time, share)) for time in trusted]

        def distance(pair: tuple[StepTime, Phases]) -> tuple[bool, float]:
            time, counted = pair
            is_own = (time.settings, time.dataset) == (self.method.settings, self.method.dataset)
            own, other = sum(phases.values()), sum(counted.values())
            return not is_own, abs(own - other) / (max(own, other) or 1)

        time, counted = min(timed, key=distance)
        # A step says nothing about a phase that it lacked, such as decoding.
        untimed = sum(own for name, own in phases.items() if not counted[name])
        # Nothing is counted for a step that trains only a head, on cached tokens.
        total = sum(counted.values())
        scale = (sum(phases.values()) - untimed) / total if total else 1
        seconds = untimed + scale * time.seconds * time.gpus
        if untimed:
            return seconds, f"{time.basis}, partly estimated"
        return seconds, time.basis if abs(scale - 1) < SAME_WORK else f"{time.basis}, then scaled"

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

    def _timed_phases(self, time: StepTime, encoded_share: float) -> Phases:
        work = self._work(time.settings, time.dataset, encoded_share, time.lengths)
        if time.passes is not None and not self._is_typical(time):
            work = work._replace(passes=time.passes * time.gpus)
        return self._phases(time.settings, work)

    def _work(
        self,
        settings: RunSettings,
        dataset: str | None,
        encoded_share: float,
        lengths: tuple[int, ...] = (),
    ) -> StepWork:
        pricing, targets = self.pricing, self.method.targets
        conditions = Conditions(
            is_fast=settings.training.path == "fast",
            slices=settings.images.slices if self.method.modality == "ct" else 1,
            lengths=pricing.lengths(dataset, targets) if dataset and targets else lengths,
            acceptance=self._acceptance(),
            gpus=pricing.cluster.all_gpus,
            memory_bytes=1e9 * (pricing.cluster.gpu_memory_gb or pricing.card.memory_gb),
            encoded_share=encoded_share,
            savings=pricing.savings,
        )
        return step_work(settings, self._counts(settings), conditions)

    def _phases(self, settings: RunSettings, work: StepWork) -> Phases:
        card = self.pricing.card
        rates = Rates.from_peak(card.flops, card.bandwidth)
        return work.seconds(self._counts(settings), rates)

    def _counts(self, settings: RunSettings) -> ModelCounts:
        key = settings.model_dump_json(include=COUNTED_KEYS)
        if key not in _counts:
            request = DryRun(CHEXPERT_CONCEPTS, self.pricing.cluster, self.pricing.revisions)
            model = weightless_model(settings, request, torch.bfloat16)
            _counts[key] = ModelCounts.of(model, torch.bfloat16)
        return _counts[key]


def encoded_share(settings: RunSettings, examples: int, steps: range) -> float:
    """Return the share of these steps' images that the run has not put in its token cache yet."""
    if not (settings.vision.cache_tokens and steps and examples):
        return 1
    objective, batch = settings.objective, settings.training.batch
    grids = objective.counterfactual.grids if objective.counterfactual_weight else []

    def distinct_images(step: int) -> float:
        epochs = step * batch / examples
        # In each epoch an image is occluded in one random cell of one random grid.
        cells = (grid**2 * (1 - (1 - 1 / (len(grids) * grid**2)) ** epochs) for grid in grids)
        return examples * (min(epochs, 1) + sum(cells))

    seen = len(steps) * batch * (2 if grids else 1)
    return min((distinct_images(steps.stop) - distinct_images(steps.start)) / seen, 1)
