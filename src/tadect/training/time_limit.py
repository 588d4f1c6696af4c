"""Requeues a job when SLURM warns that its time limit is near."""

import logging
import os
import signal
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event

from tadect.config.cluster import WARNING_SIGNAL

log = logging.getLogger(__name__)


@contextmanager
def watch_for_warning() -> Iterator[Callable[[], bool]]:
    """Yield a function that says whether the warning has come."""
    warned, number = Event(), signal.Signals[f"SIG{WARNING_SIGNAL}"]
    previous_handler = signal.signal(number, lambda *_: warned.set())
    try:
        yield warned.is_set
    finally:
        signal.signal(number, previous_handler)


def requeue() -> None:
    """Requeue the job under the same id, so that Snakemake keeps waiting and counts no failure."""
    if job := os.environ.get("SLURM_JOB_ID"):
        command = ["scontrol", "requeue", job]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode:
            log.error(
                "SLURM won't requeue the job, so this uses a retry: %s", result.stderr.strip()
            )
