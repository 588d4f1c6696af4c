"""NADM or a trained baseline as a `Method`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tadect.config.cluster import ClusterSettings
from tadect.config.generators import GeneratorSettings, ViewSettings
from tadect.config.workflow import WorkflowSettings
from tadect.methods.base import (
    Cost,
    DryRun,
    LanguageModelSpec,
    Pricing,
    StepShape,
    TrainedMethod,
    VisionEncoderSpec,
    require_pretraining,
)
from tadect.schema.errors import InputError

if TYPE_CHECKING:
    from tadect.inference.prediction import ImageModel
    from tadect.labelers.interface import Labeler
    from tadect.models.device import Device
    from tadect.schema.stored_run import StoredRun
    from tadect.training.distributed import Ranks
    from tadect.training.job import TrainingJob
    from tadect.training.run import PreparedTask

# Guesses for an H100 at the published sizes: the seconds that a micro-batch spends launching
# kernels, the further seconds for each example, and the gigabytes of a run.
PRICES = {
    "nadm": (0.05, 0.002, 0.2),
    "r2gen": (0.15, 0.002, 0.35),
    "r2gencmn": (0.05, 0.003, 0.25),
    "ct2rep": (0.25, 0.05, 0.25),
    "r2gengpt": (0.1, 0.02, 0.4),
    "kargen": (0.1, 0.02, 0.45),
}


class GeneratorMethod(TrainedMethod[GeneratorSettings]):
    kind = "generator"

    @property
    def section(self) -> str:
        return self.settings.section

    @property
    def images(self) -> ViewSettings:
        return self.settings.images

    @property
    def uses_laterals(self) -> bool:
        return self.images.views != "frontal" and self.modality == "cxr"

    @property
    def vision_encoder(self) -> VisionEncoderSpec | None:
        key, vision = f"generators.{self.name}.vision", self.settings.vision
        return VisionEncoderSpec(key, vision, self.images.seen) if vision else None

    @property
    def language_model(self) -> LanguageModelSpec | None:
        key, decoder = f"generators.{self.name}.decoder.weights", self.settings.decoder
        return LanguageModelSpec(key, decoder) if decoder else None

    @property
    def domains(self) -> tuple[str, ...]:
        return self.settings.domains

    @property
    def uses_semantics(self) -> bool:
        return self.settings.architecture == "nadm"

    def check(self, workflow: WorkflowSettings) -> None:
        require_pretraining(self, workflow)
        if self.domains and self.uses_semantics:
            raise InputError(f"Invalid config. generators.{self.name}: nadm takes no `domains`.")

    @property
    def step_shape(self) -> StepShape | None:
        """Only a user's own model is traced, and none that loads a language model by itself."""
        is_traced = self.settings.user_code and not self.settings.decoder
        return StepShape(self.modality + self.settings.model_dump_json()) if is_traced else None

    def dry_run(self, request: DryRun) -> int:
        from tadect.methods.generator.dry_run import step_bytes

        views = 2 if self.images.views == "both" else 1
        slices = self.images.slices if self.modality == "ct" else views
        return step_bytes(self.settings, slices, request)

    def training_cost(self, steps_done: int, pricing: Pricing) -> Cost:
        training, examples = self.settings.training, pricing.examples
        steps = sum(training.steps_on(examples[name]) for name in (*self.domains, self.dataset))
        launch, per_example, disk = PRICES.get(self.settings.architecture, PRICES["r2gengpt"])
        arithmetic = pricing.on_this_card(per_example) * training.batch
        seconds, basis = launch * training.micro_batches + arithmetic, "guessed"
        encoding_seconds = 0.0
        for time in pricing.times:
            if time.dataset == self.dataset and _same_step(self.settings, time.settings):
                seconds, basis = time.seconds, time.basis
                encoding_seconds = time.encoding_seconds or encoding_seconds
        # A token cache is filled in the first epoch.
        first_epoch = min(examples[self.dataset] / training.batch, steps)
        total = max(steps - steps_done, 0) * seconds
        total += max(first_epoch - steps_done, 0) * encoding_seconds
        return Cost(total / 3600, disk, basis)

    @staticmethod
    def cluster(requested: ClusterSettings) -> ClusterSettings:
        return requested.alone

    @staticmethod
    def prepare(
        job: TrainingJob, index: Path, extractors: Sequence[Labeler], device: Device, ranks: Ranks
    ) -> PreparedTask:
        from tadect.methods.generator.task import prepare

        return prepare(job, index, device)

    @staticmethod
    def load(run: StoredRun, decoder: str | None, device: Device) -> ImageModel:
        from tadect.methods.generator.image_model import GeneratorImageModel

        return GeneratorImageModel(run, decoder, device)


def _same_step(settings: GeneratorSettings, other: object) -> bool:
    """Tell whether two settings agree in everything that decides the time of a step."""
    if not isinstance(other, GeneratorSettings):
        return False
    schedule = set(type(other.training).model_fields) - {"batch", "micro_batch"}
    ignored: dict[str, Any] = {"training": schedule, "beams": True}
    return settings.model_dump(exclude=ignored) == other.model_dump(exclude=ignored)
