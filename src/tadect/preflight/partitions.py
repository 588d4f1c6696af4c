"""Whether SLURM's partitions can hold the jobs. One that asks for too long would wait for ever."""

import subprocess

from tadect.config.workflow import WorkflowSettings
from tadect.schema.errors import InputError

ATTEMPTS = 3


def check_partitions(settings: WorkflowSettings, listing: str | None = None) -> None:
    """`listing` has a line for each partition: its name, starred if the default, and its limit."""
    if listing is None:
        listing = subprocess.getoutput("sinfo --all --noheader --format '%P %l' 2>/dev/null")
    if not listing:
        return
    limits = dict(line.split() for line in listing.splitlines())
    default = next((name.rstrip("*") for name in limits if name.endswith("*")), "")
    limits = {name.rstrip("*"): limit for name, limit in limits.items()}
    cluster, asked = settings.cluster, settings.resources
    on_cpus = [asked.light.minutes]
    on_cpus += [asked.predict.minutes] * bool(settings.scorers.record())
    on_cpus += [asked.train.minutes] * bool(settings.decoder_pretraining)
    for key, chosen, minutes in (
        ("partition", cluster.partition, max(on_cpus)),
        ("gpu_partition", cluster.gpu_partition, max(asked.train.minutes, asked.predict.minutes)),
    ):
        for name in (chosen or cluster.partition or default).split(","):
            if name not in limits:
                raise InputError(f"Set `cluster.{key}` to one of: {', '.join(limits)}.")
            limit = _minutes(limits[name])
            if min(ATTEMPTS * minutes, cluster.longest_minutes) > limit:
                raise InputError(
                    f"Jobs on the partition {name} may take {limit:.0f} minutes, so ours would "
                    f"never start. Set `cluster.longest_minutes: {limit:.0f}`."
                )


def _minutes(limit: str) -> float:
    """From `infinite`, or `[[days-]hours:]minutes:seconds`."""
    if not limit[0].isdigit():
        return float("inf")
    parts = map(int, reversed(limit.replace("-", ":").split(":")[:-1]))
    return sum(part * unit for part, unit in zip(parts, (1, 60, 1440), strict=False))
