"""What every workflow script does around its one call: a log, and errors in plain words."""

import gc
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tadect.evaluation.stored import StoredRun, on
from tadect.schema.errors import InputError

# A script imports this first. Collecting garbage takes a third of the time of the imports that
# follow, and finds none, so it waits until the job begins.
gc.disable()


@contextmanager
def logged_to(path: str) -> Iterator[None]:
    """Everything goes to the rule's log. Warnings and errors also reach the terminal."""
    gc.freeze()
    gc.enable()
    terminal = logging.StreamHandler()
    terminal.setLevel(logging.WARNING)
    logging.basicConfig(
        format="%(asctime)s %(levelname)s %(message)s",
        handlers=[logging.FileHandler(path, "w", encoding="utf-8"), terminal],
        force=True,
    )
    log = logging.getLogger("tadect")
    log.setLevel(logging.INFO)
    try:
        yield
    except InputError as error:
        log.error("%s", error)
        sys.exit(1)
    except Exception:
        log.exception("The job failed.")
        sys.exit(1)


def run_of(job: Any) -> StoredRun:
    """The run whose checkpoint a job reads, in the folder of the job's target if it has one."""
    target = job.wildcards.get("target")
    return StoredRun(Path(job.input.checkpoint).parent, on(target) if target else "")
