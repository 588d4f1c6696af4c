"""TA-DECT as a `Method`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tadect.config.run import TaDectSettings
from tadect.config.workflow import SelectionSettings, WorkflowSettings
from tadect.methods.base import (
    DryRun,
    LanguageModelSpec,
    StepShape,
    StepWork,
    TargetSpec,
    TrainedMethod,
    VisionEncoderSpec,
)
from tadect.schema.errors import InputError

if TYPE_CHECKING:
    from tadect.labelers.interface import Labeler
    from tadect.methods.prediction import Probe
    from tadect.models.base import Model
    from tadect.models.device import Device
    from tadect.schema.stored_run import StoredRun
    from tadect.training.distributed import Ranks
    from tadect.training.job import TrainingJob
    from tadect.training.run import PreparedTask

GENERATE_SLOWDOWN = 4
"""A guess at how much longer a pass of `transformers`' `generate` takes than a compiled one."""


class TaDectMethod(TrainedMethod[TaDectSettings]):
    @property
    def tables(self) -> tuple[str, ...]:
        return (*self.settings.predicts, "grid_occlusion")

    @property
    def vision_encoder(self) -> VisionEncoderSpec | None:
        if self.parent:
            return None  # The parent's checkpoint holds the whole encoder.
        return VisionEncoderSpec("model.vision", self.settings.vision, self.images.size)

    @property
    def language_model(self) -> LanguageModelSpec:
        return LanguageModelSpec("model.decoder.weights", self.settings.decoder)

    @property
    def targets(self) -> TargetSpec | None:
        labels, decoder = self.settings.labels, self.settings.decoder
        limit = self.settings.training.report_tokens
        has_parents_tokenizer = self.parent and not decoder.weights
        is_known = self.needs_reports and not has_parents_tokenizer
        return TargetSpec(labels, decoder, limit) if is_known else None

    @property
    def steps(self) -> int:
        return self.settings.training.steps

    @property
    def needs_reports(self) -> bool:
        return bool(self.settings.objective.text_weight)

    def check(self, workflow: WorkflowSettings) -> None:
        decoder, training = self.settings.decoder, self.settings.training
        shared = workflow.run(None, self.modality).decoder
        is_pretrained = workflow.decoder_pretraining and not shared.weights
        if not (
            decoder.weights or self.parent or (is_pretrained and decoder.shape == shared.shape)
        ):
            raise InputError(
                f"Invalid config. Method '{self.name}' names no `model.decoder.weights`, so one "
                "decoder is pretrained for all methods: set `decoder_pretraining`, and set "
                "`model.decoder` at the top level only."
            )
        if workflow.cluster.shard_decoder and self.settings.model.train_decoder:
            raise InputError(
                f"Invalid config. Method '{self.name}' trains its decoder, and "
                "`cluster.shard_decoder` shards only a frozen one. Turn one of them off."
            )
        if workflow.cluster.shard_decoder and decoder.load_in_4bit:
            raise InputError(
                f"Invalid config. Method '{self.name}' has its decoder in 4 bits, which "
                "`cluster.shard_decoder` can't shard. Turn one of them off."
            )
        gpus = workflow.cluster.all_gpus
        if gpus * training.micro_batches(gpus) > training.batch:
            raise InputError(
                f"Invalid config. A batch of {training.batch} leaves one of {gpus} GPUs with an "
                "empty micro-batch. Lower `cluster.gpus`, or raise `training.micro_batch`."
            )

    @property
    def step_shape(self) -> StepShape:
        model, objective = self.settings.model, self.settings.objective
        training = {"batch", "micro_batch", "report_tokens", "gradient_checkpointing", "path"}
        shaping: dict[str, Any] = {"images": True, "training": training, "objective": {"terms"}}
        shaping["model"] = {"vision", "decoder", "lora", "cross_attention", "train_decoder"}
        shaping["model"] |= {"inputs", "probe_grid"}
        terms = objective.text_weight, objective.counterfactual_weight, objective.minimax_weight
        return StepShape(
            self.modality + self.settings.model_dump_json(include=shaping),
            (*map(bool, terms), model.visual_tokens + model.summary_tokens),
        )

    def dry_run(self, request: DryRun) -> int:
        from tadect.methods.tadect.dry_run import step_bytes

        return step_bytes(
            self.settings, self.images.slices if self.modality == "ct" else 1, request
        )

    def steps_on(self, examples: Mapping[str, int]) -> int:
        return self.steps

    def step_work(self, gpus: int) -> StepWork:
        objective, training = self.settings.objective, self.settings.training
        slices = self.images.slices if self.modality == "ct" else 1
        images = training.batch * slices
        images *= self.images_per_study + bool(objective.counterfactual_weight)
        # Every GPU decodes to the limit, a token a pass. Only a timed run shows what drafts save.
        tokens, passes = training.batch * training.report_tokens, gpus * training.report_tokens
        if training.path == "fast":
            tokens //= 3  # It packs the reports, which are taken to average a third of the limit.
        else:
            passes *= training.micro_batches(gpus) * GENERATE_SLOWDOWN
        speed: dict[str, Any] = {"images": True, "objective": {"terms"}}
        speed["model"] = {"lora", "cross_attention", "train_decoder"}
        speed["training"] = {"micro_batch", "gradient_checkpointing", "path", "tokens_in_a_pass"}
        return StepWork(
            gpus,
            self.settings.vision,
            images * self.images.size**2,
            self.settings.decoder,
            tokens if objective.text_weight else 0,
            passes / objective.decode_every if objective.minimax_weight else 0,
            self.settings.model_dump_json(include=speed),
        )

    @staticmethod
    def prepare(
        job: TrainingJob, index: Path, extractors: Sequence[Labeler], device: Device, ranks: Ranks
    ) -> PreparedTask:
        from tadect.methods.tadect.training import prepare

        return prepare(job, index, extractors, device, ranks)

    @staticmethod
    def load(
        run: StoredRun,
        decoder: str | None,
        device: Device,
        decoding: SelectionSettings | None = None,
    ) -> Model:
        from tadect.methods.tadect.prediction import load

        return load(run, decoder, device, decoding)

    @staticmethod
    def probe(model: Model, device: Device, batch_size: int) -> Probe:
        from tadect.methods.tadect.prediction import grid_probe

        return grid_probe(model, device, batch_size)
