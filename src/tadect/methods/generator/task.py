"""The training task of NADM and the baselines."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import torch

from tadect.config.generators import GeneratorSettings
from tadect.datasets.cache.reading import ImageCache
from tadect.datasets.cohort import Cohort
from tadect.datasets.hashing import in_hashed_order
from tadect.datasets.views import StudyViews
from tadect.inference.generation import study_batches
from tadect.methods.base import PRETRAINED_HERE
from tadect.methods.generator.batches import ReportBatches, Stage
from tadect.metrics.text.ngrams import corpus_bleu4
from tadect.models.device import Device
from tadect.models.vision import attach_token_cache
from tadect.models.writing.building import build, save_generator
from tadect.models.writing.generator import Examples, Sources
from tadect.models.writing.vocabulary import common_words
from tadect.schema.errors import InputError
from tadect.schema.storage import read_json, read_parquet
from tadect.schema.words import words_of
from tadect.training.data_loader import load_steps
from tadect.training.job import TrainingJob
from tadect.training.run import PreparedTask

EARLIER_STAGE_SCORE = -1.0


class GeneratorTask:
    def __init__(
        self,
        settings: GeneratorSettings,
        cohort: Cohort,
        stages: Sequence[Stage],
        sources: Sources,
        word_classes: Mapping[str, bytes],
        seed: int,
        device: Device,
    ) -> None:
        """The last of the `stages` trains on `cohort`."""
        text, training = settings.text, settings.training
        written = cohort.written("validate", text.section)
        self.validation = in_hashed_order(written, "validation").head(training.validation_studies)
        if self.validation.empty:
            raise InputError(
                f"No validation study of {cohort.dataset} has a '{text.section}' section, so no "
                "checkpoint can be chosen. Use more studies, or change `text.section`."
            )
        if not sources.decoder:
            studies = pd.concat([stage.examples.drop_duplicates("study_id") for stage in stages])
            sources = replace(sources, words=common_words(studies["report"], text.rarest))
        torch.manual_seed(seed)
        self.sources, self.model = sources, build(settings, sources).to(device.name)
        attach_token_cache(stages[-1].views.frontals.token_folder, self.model)
        self.batches = ReportBatches(stages, word_classes, self.model.tokenizer, settings, seed)
        self.loop = training.loop(self.batches.steps, text.longest)
        self.settings, self.device, self.current_step = settings, device, 0

    def steps(self, start_step: int = 0) -> Iterator[Iterable[Examples]]:
        # A Python generator would start its loader only after the RNG state is restored.
        steps = load_steps(self.batches, self.batches.accum_steps, start_step, self.device)
        return map(self._track_step, range(start_step, self.batches.steps), steps)

    def losses(self, micro_batch: Examples) -> dict[str, torch.Tensor]:
        with self.device.autocast():
            return self.model.losses(micro_batch.to(self.device.name))

    def validate(self) -> dict[str, Any]:
        """Score BLEU-4 on the validation split, the usual metric for choosing a checkpoint."""
        if self.current_step < self.batches.first_steps[-1]:
            return {"score": EARLIER_STAGE_SCORE}
        views, settings, reports = self.batches.stages[-1].views, self.settings, []
        size, side = settings.training.micro_batch, settings.images.seen
        for images in study_batches(self.validation, views, size, side, self.device):
            with self.device.autocast():
                reports += self.model.write(images, settings.beams)
        corpora = (
            [*map(words_of, side)] for side in (reports, self.validation[settings.text.section])
        )
        return {"score": corpus_bleu4(*corpora), "distinct_share": len(set(reports)) / len(reports)}

    def save(self, path: Path) -> None:
        save_generator(self.model, self.sources, path)

    def _track_step(self, step: int, micro_batches: Iterable[Examples]) -> Iterable[Examples]:
        self.current_step = step
        return micro_batches


def prepare(job: TrainingJob, index: Path, device: Device) -> PreparedTask:
    settings, cohort = job.settings, Cohort.read(job.dataset, job.tables)
    assert isinstance(settings, GeneratorSettings)
    paired = settings.images.views == "both"
    laterals = ImageCache(job.laterals) if job.laterals else None
    stages = [
        Stage.of(
            Cohort.read(name, job.tables_of(name)),
            StudyViews(ImageCache(domain_index), None, paired),
            settings,
        )
        for name, domain_index in job.domains.items()
    ]
    stages.append(Stage.of(cohort, StudyViews(ImageCache(index), laterals, paired), settings))
    decoder = settings.decoder.weights or PRETRAINED_HERE if settings.decoder else "a word decoder"
    classes = {}
    if job.semantics:
        stored = read_parquet(job.semantics, "semantics")
        classes = stored.set_index("study_id")["classes"].to_dict()
        decoder += f" with {read_json(job.semantics.with_suffix('.json'), 'semantics')['identity']}"
    sources = Sources((), job.decoder, device.dtype, job.vision or True, device.name)
    task = GeneratorTask(settings, cohort, stages, sources, classes, job.seed, device)
    vision = settings.vision.description if settings.vision else "its own tower from scratch"
    return PreparedTask(task, task.loop, {"vision": vision, "decoder": decoder}, "validation_bleu4")
