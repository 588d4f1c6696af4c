"""The one place where a job becomes a task. Each family's imports take seconds, so they wait."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from tadect.config.generators import GeneratorSettings
from tadect.config.run import LoopSettings, RunSettings, VisionSettings
from tadect.datasets.cache.reading import ImageCache
from tadect.datasets.cohort import Cohort
from tadect.labelers.interface import Labeler
from tadect.models.device import Device
from tadect.schema.storage import read_json, read_parquet
from tadect.training.job import TrainingJob
from tadect.training.loop import Task
from tadect.training.ranks import Ranks

OWN_DECODER = "a decoder pretrained on the training reports"


class Prepared(NamedTuple):
    task: Task[Any]
    loop: LoopSettings
    record: dict[str, Any]
    """For `run.json`."""
    score: str
    """The name that the validation's score has there."""


def prepare(
    job: TrainingJob, index: Path, extractors: Sequence[Labeler], device: Device, ranks: Ranks
) -> Prepared:
    """`index` is that of the job's images, wherever they have been staged."""
    cohort, images = Cohort.read(job.dataset, job.tables), ImageCache(index)
    if isinstance(job.settings, RunSettings):
        return _tadect(job, job.settings, cohort, images, extractors, device, ranks)
    return _generator(job, job.settings, cohort, images, device)


def _tadect(
    job: TrainingJob,
    settings: RunSettings,
    cohort: Cohort,
    images: ImageCache,
    extractors: Sequence[Labeler],
    device: Device,
    ranks: Ranks,
) -> Prepared:
    from tadect.training.tadect_task import TaDectTask

    assert job.decoder
    shard = job.cluster.shard_decoder
    task = TaDectTask(
        settings,
        cohort,
        images,
        job.decoder,
        extractors,
        job.seed,
        device,
        job.vision,
        ranks,
        shard,
    )
    record = {
        "vision": _named(settings.model.vision),
        "decoder": settings.model.decoder.weights or OWN_DECODER,
        "concepts": task.model.concepts,
    }
    return Prepared(task, settings.training, record, "validation_f1")


def _generator(
    job: TrainingJob,
    settings: GeneratorSettings,
    cohort: Cohort,
    images: ImageCache,
    device: Device,
) -> Prepared:
    from tadect.datasets.views import StudyViews
    from tadect.models.writing.generator import Sources
    from tadect.training.generator_task import GeneratorTask
    from tadect.training.report_batches import Stage

    paired = settings.images.views == "both"
    laterals = ImageCache(job.laterals) if job.laterals else None
    stages = [
        Stage.of(
            Cohort.read(name, job.tables.with_name(name)),
            StudyViews(ImageCache(at), None, paired),
            settings,
        )
        for name, at in job.domains.items()
    ]
    stages.append(Stage.of(cohort, StudyViews(images, laterals, paired), settings))
    decoder = settings.decoder.weights or OWN_DECODER if settings.decoder else "a word decoder"
    classes = {}
    if job.semantics:
        classes = (
            read_parquet(job.semantics, "semantics").set_index("study_id")["classes"].to_dict()
        )
        decoder += f" with {read_json(job.semantics.with_suffix('.json'), 'semantics')['identity']}"
    sources = Sources((), job.decoder, device.dtype, job.vision or True)
    task = GeneratorTask(settings, cohort, stages, sources, classes, job.seed, device)
    vision = _named(settings.vision) if settings.vision else "its own tower from scratch"
    return Prepared(task, task.loop, {"vision": vision, "decoder": decoder}, "validation_bleu4")


def _named(vision: VisionSettings) -> str:
    return vision.weights or f"{vision.architecture} from scratch"
