"""One training run, from a cohort to a run folder."""

from tadect.config.labelers import LabelerSettings
from tadect.config.run import RunSettings
from tadect.datasets.cache.reading import ImageCache
from tadect.datasets.cohort import Cohort
from tadect.evaluation.stored import StoredRun
from tadect.labelers.choice import chosen_labelers
from tadect.models.device import Device
from tadect.schema.storage import write_json
from tadect.training.loop import fit
from tadect.training.tadect_task import TaDectTask


def train(
    run: StoredRun,
    settings: RunSettings,
    cohort: Cohort,
    images: ImageCache,
    decoder: str,
    seed: int,
    synthetic: bool,
    device: Device,
    labelers: LabelerSettings,
) -> None:
    extractors = list(chosen_labelers(settings.objective.extractors_in_use, labelers).values())
    # Before the models load: an original tool starts, and is tried, on its first call.
    for extractor in extractors:
        extractor.states([])
    task = TaDectTask(settings, cohort, images, decoder, extractors, seed, device)
    # Not the rule's output, which Snakemake would delete if the job failed.
    best_so_far = run.folder / "best_so_far.safetensors"
    best = fit(task, settings.training, best_so_far, run.folder / "metrics.jsonl")
    best_so_far.replace(run.checkpoint)
    vision = settings.model.vision
    record = {
        "dataset": cohort.dataset,
        "synthetic": synthetic,
        "seed": seed,
        "vision": vision.weights or f"{vision.architecture} from scratch",
        "decoder": settings.model.decoder.weights or "a decoder pretrained on the training reports",
        "device": f"{device.name}, {device.dtype}",
        "extractors": [extractor.identity for extractor in extractors],
        "concepts": task.model.concepts,
        "best_step": best["step"],
        "validation_f1": best["validation"]["score"],
        "settings": settings.model_dump(mode="json"),
    }
    write_json(record, run.folder / "run.json", "run")
