"""One training run, from a cohort to a run folder, over as many jobs as it takes."""

import logging
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from safetensors import SafetensorError

from tadect.evaluation.stored import StoredRun
from tadect.labelers.choice import chosen_labelers
from tadect.labelers.interface import Labeler
from tadect.models.device import Device
from tadect.models.portable import keep_decoder
from tadect.schema.errors import InputError
from tadect.schema.storage import atomic, read_json, write_json
from tadect.training import provenance, time_limit
from tadect.training.job import TrainingJob
from tadect.training.loop import Checkpointing, Paused, fit
from tadect.training.ranks import ALONE, Ranks
from tadect.training.staging import staged
from tadect.training.tasks import prepare

log = logging.getLogger(__name__)

FINISHED = "finished.json"


def train(job: TrainingJob, ranks: Ranks = ALONE) -> None:
    with time_limit.listening() as warned:
        try:
            _train(job, ranks, warned)
        except Paused as pause:
            log.warning("%s", pause)
            ranks.follow(time_limit.requeue)
            raise SystemExit(1) from None
        except FloatingPointError as error:
            raise InputError(str(error)) from error
        except (OSError, SafetensorError) as error:
            raise InputError(
                f"Training in {job.folder} can't read or write ({error}). If the disk or your "
                "quota is full, make room. Run again to go on from the last checkpoint."
            ) from error


def _train(job: TrainingJob, ranks: Ranks, warned: Callable[[], bool]) -> None:
    device = Device.claim(max(job.threads // job.cluster.gpus, 1))
    chosen = chosen_labelers(job.extractors, job.labelers)
    extractors = list(chosen.values())
    # Before the models load: an original tool starts, and is tried, on its first call.
    for extractor in extractors:
        extractor.states([])
    inputs = provenance.inputs_of(job, [extractor.identity for extractor in extractors])
    # No rule's output, since Snakemake deletes those of a job that fails.
    folder = job.folder / "checkpoints" / provenance.fingerprint(inputs)
    if not ranks.follow(lambda: _is_finished(job, folder)):
        hardware = ranks.gather(provenance.own_hardware())
        ranks.follow(lambda: provenance.record_job(job, inputs, hardware))
        checkpointing = Checkpointing(folder, 60 * job.cluster.checkpoint_minutes, warned)
        _fit(job, extractors, checkpointing, device, ranks)
    if ranks.leads:
        _publish(job, folder)


def _fit(
    job: TrainingJob,
    extractors: Sequence[Labeler],
    checkpointing: Checkpointing,
    device: Device,
    ranks: Ranks,
) -> None:
    with staged(job.images, job.cluster.stage_to, ranks) as index:
        task, loop, described, score = prepare(job, index, extractors, device, ranks)
        best, end = fit(task, loop, checkpointing, job.folder / "metrics.jsonl", ranks)
    record = {
        "dataset": job.dataset,
        "synthetic": job.synthetic,
        "seed": job.seed,
        **described,
        "device": f"{device.name}, {device.dtype}",
        "extractors": [extractor.identity for extractor in extractors],
        "best_step": end.best["step"],
        score: end.best["validation"]["score"],
        **{key: value for key, value in end.best["validation"].items() if key == "threshold"},
        "skipped_steps": end.skipped,
        "settings": job.settings.model_dump(mode="json"),
    }
    if ranks.leads:
        finished = {"weights": best.name, "record": record}
        write_json(finished, checkpointing.folder / FINISHED, "finished")


def _is_finished(job: TrainingJob, folder: Path) -> bool:
    """Snakemake may lose track of a job that ended. The same code would only repeat its work."""
    if not (folder / FINISHED).is_file():
        return False
    finished = read_json(folder / FINISHED, "finished")
    if provenance.trained_by_this_code(job) and (folder / finished["weights"]).is_file():
        log.info("This run is finished already. To train it afresh, delete %s.", folder)
        return True
    shutil.rmtree(folder)
    (job.folder / "provenance.json").unlink(missing_ok=True)
    return False


def _publish(job: TrainingJob, folder: Path) -> None:
    """Write the rule's outputs, and drop the optimiser's state and any other config's."""
    finished: dict[str, Any] = read_json(folder / FINISHED, "finished")
    run, weights = StoredRun(job.folder), folder / finished["weights"]
    with atomic(run.checkpoint) as draft:
        try:
            draft.hardlink_to(weights)
        except OSError:
            shutil.copyfile(weights, draft)
    # What `tadect predict` needs, so that the folder can be moved.
    source = job.decoder and keep_decoder(job.folder, job.decoder, job.decoder_weights)
    portable = {
        "modality": job.modality,
        "decoding": job.decoding,
        "decoder_source": source,
    }
    write_json(finished["record"] | portable, run.folder / "run.json", "run")
    for path in set(folder.iterdir()) - {weights, folder / FINISHED}:
        path.unlink()
    for other in (path for path in folder.parent.iterdir() if path.is_dir() and path != folder):
        shutil.rmtree(other)
