"""A file lock that allows one job per run directory. It is released when its process dies."""

import fcntl
import logging
import os
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tadect.schema.errors import InputError

log = logging.getLogger(__name__)

NAME = ".lock"
# Retry, since `tadect status` holds the lock for an instant.
TRIES, SECONDS_BETWEEN = 10, 0.2


@contextmanager
def locked(run_dir: Path, wait: bool = False) -> Iterator[None]:
    """Hold the lock. If another process has it, raise `InputError`, or with `wait` wait for it."""
    run_dir.mkdir(parents=True, exist_ok=True)
    with (run_dir / NAME).open("a") as file:
        for _ in range(TRIES):
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                time.sleep(SECONDS_BETWEEN)
                continue
            except OSError as error:
                log.warning(
                    "%s can't be locked (%s), so start no second job on it.", run_dir, error
                )
            break
        else:
            owner = (run_dir / NAME).read_text()
            if not wait:
                raise InputError(
                    f"Another job is training in {run_dir} ({owner}). Wait for it, or cancel it."
                )
            log.warning("Another job is training in %s (%s), so this one waits.", run_dir, owner)
            fcntl.flock(file, fcntl.LOCK_EX)
        file.truncate(0)
        print(f"process {os.getpid()} on {socket.gethostname()}", end="", file=file, flush=True)
        yield


def is_locked(run_dir: Path) -> bool:
    try:
        with (run_dir / NAME).open() as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
