from pathlib import Path

from tadect.cli.jobs import logged_to
from tadect.evaluation.evidence import occlude_boxes
from tadect.evaluation.stored import StoredRun
from tadect.models.device import Device

with logged_to(snakemake.log[0]):
    occlude_boxes(
        StoredRun(Path(snakemake.input.checkpoint).parent),
        Path(snakemake.input.held_out[0]).parent,
        Path(snakemake.params.root),
        Device.claim(snakemake.threads),
    )
