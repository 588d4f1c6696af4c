"""Runs Snakemake as a SLURM job that has its successor queued, since login nodes kill it."""

import os
import shlex
import signal
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from tadect.config.workflow import WorkflowSettings
from tadect.schema.errors import InputError
from tadect.schema.storage import write_text
from tadect.slurm.commands import CONTROLLER, call, queued_jobs
from tadect.slurm.folder_lock import OWN_JOB

LOG = Path("controller.log")
SCRIPT = Path(".snakemake", "controller.sh")
LOCAL_JOBS = 2
"""The profile's `local-cores`."""


def start(settings: WorkflowSettings, snakemake: Sequence[str]) -> str:
    """Queue the first controller, and return its id."""
    if others := [job.id for job in queued_jobs() if job.is_controller]:
        raise InputError(
            f"This folder has a controller already (job {' and '.join(others)}). Follow it in "
            f"{LOG}, or end it with `tadect submit --stop`."
        )
    cluster, light = settings.cluster, settings.resources.light
    options = {
        "job-name": CONTROLLER,
        "account": cluster.account,
        "partition": cluster.partition,
        "qos": cluster.qos,
        "constraint": cluster.constraint,
        "time": cluster.longest_minutes,
        "nodes": 1,
        "cpus-per-task": LOCAL_JOBS * light.threads,
        "mem": (LOCAL_JOBS + 1) * light.mem_mb,
        "output": LOG,
        "open-mode": "append",
    }
    lines = [
        "#!/bin/sh",
        *(f"#SBATCH --{name}={shlex.quote(str(v))}" for name, v in options.items() if v),
        "#SBATCH --no-requeue",
        f"exec {shlex.join([sys.executable, '-m', 'tadect.slurm.controller', *snakemake])}\n",
    ]
    write_text("\n".join(lines), SCRIPT)
    return _queue()


def stop() -> int:
    """Cancel this folder's controllers and then its jobs, and return how many there were."""
    cancelled: set[str] = set()
    # Twice, since a controller can submit a job while it is being cancelled.
    for _ in range(2):
        jobs = [job for job in queued_jobs() if job.is_controller or job.is_rule]
        # The successor goes first, or it would start.
        jobs.sort(key=lambda job: (not job.is_controller, -int(job.id)))
        if ids := [job.id for job in jobs if job.id not in cancelled]:
            call("scancel", *ids)
            cancelled.update(ids)
    return len(cancelled)


def control(snakemake: Sequence[str]) -> int:
    """Run Snakemake. The successor takes over only if this job ends before Snakemake does."""
    own = os.environ[OWN_JOB] = os.environ["SLURM_JOB_ID"]
    # This job's allocation must not leak into the jobs that it submits.
    for name in [name for name in os.environ if name.startswith("SLURM") and name != "SLURM_CONF"]:
        del os.environ[name]
    # An exception makes `subprocess` kill Snakemake, which would otherwise outlive the job.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(f"Controller {own} was ended by SLURM."))
    successor = _queue(f"--dependency=afterany:{own}")
    print(f"Controller {own} starts. If it is ended, {successor} takes over.", flush=True)
    status = subprocess.call([sys.executable, "-m", "snakemake", *snakemake])
    call("scancel", successor)
    print(f"Snakemake ended with status {status}, so no controller follows.")
    return status


def _queue(*options: str) -> str:
    return call("sbatch", "--parsable", *options, str(SCRIPT)).strip().partition(";")[0]


if __name__ == "__main__":
    try:
        sys.exit(control(sys.argv[1:]))
    except InputError as error:
        sys.exit(f"The controller stops, since {error}")
