from pathlib import Path

from tadect.cli.jobs import logged_to
from tadect.datasets.cache.reading import ImageCache
from tadect.evaluation.evidence import occlude_boxes
from tadect.evaluation.stored import StoredRun
from tadect.models.device import Device

with logged_to(snakemake.log[0]):
    occlude_boxes(
        StoredRun(Path(snakemake.input.checkpoint).parent),
        Path(snakemake.input.held_out[0]).parent,
        ImageCache(Path(snakemake.input.images[0])),
        Device.claim(snakemake.threads),
    )
