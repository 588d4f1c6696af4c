"""What the workflow's scripts share: logging, error messages and access to their inputs."""

import gc
import logging
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from logging.handlers import WatchedFileHandler
from pathlib import Path
from typing import Any

from tadect.config.workflow import SelectionSettings, WorkflowSettings
from tadect.datasets.cohort import Cohort
from tadect.models.hub import DECODER_COPY, NO_KERNELS, fetched_folder, go_offline
from tadect.schema.errors import InputError
from tadect.schema.paths import on
from tadect.schema.storage import check_folder
from tadect.schema.stored_run import StoredRun

# A script imports this first. Garbage collection takes a third of the time of the imports that
# follow and frees nothing, so it is off until the job begins.
gc.disable()


@contextmanager
def logged_to(path: str, errors_only: bool = False, downloads: bool = False) -> Iterator[None]:
    """Run a job that logs to this file. Warnings and errors also reach the terminal."""
    os.environ.update(NO_KERNELS)
    if not downloads:
        go_offline()
    gc.freeze()
    gc.enable()
    terminal = logging.StreamHandler()
    terminal.setLevel(logging.WARNING)
    logging.basicConfig(
        format="%(asctime)s %(levelname)s %(message)s",
        # A restarted Snakemake deletes the logs of the jobs that still run.
        handlers=[WatchedFileHandler(path, encoding="utf-8"), terminal],
        force=True,
    )
    log = logging.getLogger("tadect")
    log.setLevel(logging.ERROR if errors_only else logging.INFO)
    try:
        yield
    except InputError as error:
        log.error("%s", error)
        sys.exit(1)
    except Exception as error:
        log.exception("The job failed: %r", error)
        sys.exit(1)


def run_of(job: Any) -> StoredRun:
    """Return the run whose checkpoint a job reads, in its target's subfolder if it has one."""
    target = job.wildcards.get("target")
    return StoredRun(Path(job.input.checkpoint).parent, on(target) if target else "")


def decoder_of(job: Any) -> Any:
    """Return the local folder of the job's language model, or None if it has none."""
    if checkpoint := job.input.get("checkpoint"):
        # The shared decoder may have been pretrained again since the run was trained.
        decoder_copy = Path(checkpoint).with_name(DECODER_COPY)
        if decoder_copy.is_dir():
            check_folder(decoder_copy)
            return str(decoder_copy)
    receipts = [path for path in job.input.decoder if path.endswith(".json")]
    return str(fetched_folder(Path(receipts[0]))) if receipts else job.params.decoder


def decoding_of(job: Any) -> SelectionSettings:
    return WorkflowSettings(**job.config).decoding_of(job.wildcards.method)


def cohort_of(job: Any) -> Cohort:
    """Return the job's dataset, unless its run would be tested on images that trained it."""
    folder = Path(job.input.cohort[0]).parent
    cohort = Cohort.read(folder.name, folder)
    if job.wildcards.get("target") and job.input.get("checkpoint") and job.input.get("images"):
        # Imported here, since few jobs test a run on another dataset.
        from tadect.datasets.cache.reading import ImageCache
        from tadect.training.overlap import check_against_run

        check_against_run(run_of(job), cohort, ImageCache(Path(job.input.images)))
    return cohort


def optional_path(paths: Iterable[str]) -> Path | None:
    """Return the first path of a rule's input, or None if the input is empty."""
    return next(map(Path, paths), None)
