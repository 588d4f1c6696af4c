"""The `Method` of an entry that names its `architecture`: NADM, a baseline or a user's own."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tadect.config.architectures import ArchitectureSettings
from tadect.config.cluster import ClusterSettings
from tadect.config.user_code import is_import_path
from tadect.config.workflow import SelectionSettings, WorkflowSettings
from tadect.methods.base import (
    DryRun,
    LanguageModelSpec,
    StepShape,
    StepWork,
    TrainedMethod,
    VisionEncoderSpec,
    require_pretraining,
)
from tadect.schema.errors import InputError

if TYPE_CHECKING:
    from tadect.labelers.interface import Labeler
    from tadect.models.base import Model
    from tadect.models.device import Device
    from tadect.schema.stored_run import StoredRun
    from tadect.training.distributed import Ranks
    from tadect.training.job import TrainingJob
    from tadect.training.run import PreparedTask


class ArchitectureMethod(TrainedMethod[ArchitectureSettings]):
    @property
    def tables(self) -> tuple[str, ...]:
        return tuple(sorted(self.settings.predicts))

    @property
    def uses_laterals(self) -> bool:
        has_views = self.settings.images.views != "frontal" and self.modality == "cxr"
        return has_views or super().uses_laterals

    @property
    def vision_encoder(self) -> VisionEncoderSpec | None:
        key, vision = f"{self.key}.vision", self.settings.vision
        return (
            VisionEncoderSpec(key, vision, self.images.seen) if vision and not self.parent else None
        )

    @property
    def language_model(self) -> LanguageModelSpec | None:
        key, decoder = f"{self.key}.decoder.weights", self.settings.decoder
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
            raise InputError(f"Invalid config. {self.key}: nadm takes no `domains`.")

    @property
    def step_shape(self) -> StepShape | None:
        settings, shaping = self.settings, {"architecture", "images", "vision", "decoder"}
        if is_import_path(settings.architecture):
            # One that has a `decoder` loads it by itself, weights and all.
            return (
                None if settings.decoder else StepShape(self.modality + settings.model_dump_json())
            )
        # Of a built-in model's variants, the one with the largest sizes stands for all.
        sizes = [value for value in settings.model.values() if type(value) is int]
        key = self.modality, settings.training.micro_batch, settings.model.get("alignment")
        described = settings.model_dump_json(include=shaping | {"objective"})
        return StepShape(f"{key}{described}", (settings.text.longest, *sizes))

    def dry_run(self, request: DryRun) -> int:
        from tadect.methods.architectures.dry_run import step_bytes

        return step_bytes(self.settings, self._images_per_example, request)

    def steps_on(self, examples: Mapping[str, int]) -> int:
        datasets = (*self.domains, self.dataset)
        return sum(self.settings.training.steps_on(examples[name]) for name in datasets)

    def step_work(self, gpus: int) -> StepWork:
        batch = self.settings.training.batch
        speed: dict[str, Any] = dict.fromkeys(("architecture", "images", "model"), True)
        return StepWork(
            gpus,
            self.settings.vision,
            batch * self._images_per_example * self.images_per_study * self.images.seen**2,
            self.settings.decoder,
            batch * self.settings.text.longest,
            0,
            self.settings.model_dump_json(include=speed | {"training": {"micro_batch"}}),
        )

    @property
    def _images_per_example(self) -> int:
        views = 2 if self.settings.images.views == "both" else 1
        return self.images.slices if self.modality == "ct" else views

    def cluster(self, requested: ClusterSettings) -> ClusterSettings:
        return requested.sharing(self.settings.training.micro_batches(1))

    @staticmethod
    def prepare(
        job: TrainingJob, index: Path, extractors: Sequence[Labeler], device: Device, ranks: Ranks
    ) -> PreparedTask:
        from tadect.methods.architectures.training import prepare

        return prepare(job, index, device, ranks)

    @staticmethod
    def load(
        run: StoredRun,
        decoder: str | None,
        device: Device,
        decoding: SelectionSettings | None = None,
    ) -> Model:
        from tadect.methods.architectures.building import load

        return load(run.checkpoint, decoder, device)
