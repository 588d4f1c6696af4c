"""Shares a machine's GPUs out among the jobs that run on it at once, where SLURM does not."""

import logging
import os
import shutil
import subprocess
from functools import cache
from itertools import count
from pathlib import Path
from tempfile import gettempdir

from filelock import FileLock, Timeout

log = logging.getLogger(__name__)

NO_DEVICES = ("", "-1", "NoDevFiles")
_held: list[FileLock] = []
"""The locks that this process holds until it ends."""


def local_gpus() -> list[str]:
    """Return the ids of the GPUs that jobs may take, in CUDA's order. It imports no torch."""
    if "SLURM_JOB_ID" in os.environ or not shutil.which("nvidia-smi"):
        return []
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return [name for name in visible.split(",") if name not in NO_DEVICES]
    query = ["nvidia-smi", "--query-gpu=index", "--format=csv,noheader"]
    listed = subprocess.run(query, capture_output=True, text=True, check=False)
    # A broken driver lists none here, and the job's own check of CUDA then names the fault.
    return [] if listed.returncode else listed.stdout.split()


@cache
def reserve_gpus(wanted: int) -> list[int]:
    """Return the indices in `local_gpus` of those with the fewest of this user's other jobs."""
    gpus, taken = local_gpus(), list[int]()
    folder = Path(gettempdir(), f"tadect-gpus-{os.getuid()}")
    for others in count():
        for index in (index for index in range(len(gpus)) if index not in taken):
            if len(taken) < wanted and _try_lock(
                folder / f"{gpus[index].replace('/', '-')}.{others}"
            ):
                taken.append(index)
                if others:
                    log.warning("Every GPU has a job, so this one shares GPU %s.", gpus[index])
        if len(taken) >= min(wanted, len(gpus)):
            break
    return taken


def _try_lock(path: Path) -> bool:
    path.parent.mkdir(mode=0o700, exist_ok=True)
    try:
        _held.append(lock := FileLock(path))
        lock.acquire(blocking=False)
    except Timeout:
        _held.pop()
        return False
    return True
