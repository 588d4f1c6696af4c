"""Removes Snakemake's lock on this folder once the Snakemake that took it is known to be dead.

That lock names no owner, so it outlasts `kill -9` or a dead node. Each Snakemake therefore leaves a
note beside it, and holds a file lock on the note for as long as it lives.
"""

import fcntl
import os
import shlex
import shutil
import socket
import sys
from contextlib import suppress
from pathlib import Path

from tadect.schema.errors import InputError
from tadect.slurm.commands import call

LOCKS = Path(".snakemake", "locks")
"""Snakemake deletes this folder, and so the notes, when it ends or is run with `--unlock`."""
OWN_JOB = "TADECT_SLURM_JOB"
"""The job that Snakemake runs in. SLURM's own variables are removed before it submits any."""


def sign_lock() -> None:
    """Call this once Snakemake holds its lock."""
    if LOCKS.is_dir():
        note = LOCKS / f"{socket.gethostname()}@{os.getpid()}@{os.environ.get(OWN_JOB, '')}.owner"
        with suppress(OSError):
            fcntl.flock(os.open(note, os.O_CREAT | os.O_RDWR), fcntl.LOCK_EX)


def release_dead_lock() -> str | None:
    """Call this before Snakemake takes its lock. Return a warning if an owner's fate is unknown."""
    if job := os.environ.get("SLURM_JOB_ID"):
        os.environ[OWN_JOB] = job
    lives = {note: _is_alive(note) for note in LOCKS.glob("*.owner")}
    if not any(LOCKS.glob("*.lock")) or any(lives.values()) or "--unlock" in sys.argv:
        return None
    if lives and None not in lives.values():
        shutil.rmtree(LOCKS, ignore_errors=True)
        return None
    hosts = " and ".join(sorted({note.name.partition("@")[0] for note in lives})) or "some machine"
    command = shlex.join([sys.executable, "-m", "snakemake", *sys.argv[1:]])
    return (
        f"A Snakemake on {hosts} has locked this folder. If it no longer runs there, resume with:\n"
        f"  {command} --unlock && {command}"
    )


def _is_alive(note: Path) -> bool | None:
    """Return None if this machine can't tell. On Lustre a file lock may hold on one node only."""
    host, _, job = note.stem.split("@")
    with suppress(OSError), note.open() as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        if host == socket.gethostname():
            return False
    with suppress(InputError):
        if job:
            running = call("squeue", "--noheader", "--all", "--states=R,S,ST", "--format=%A")
            # A requeued job keeps its id.
            return job in running.split() and job != os.environ.get(OWN_JOB)
    return None
