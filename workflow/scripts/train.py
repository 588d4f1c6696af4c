from pathlib import Path

from tadect.cli.jobs import logged_to
from tadect.config.labelers import LabelerSettings
from tadect.config.run import RunSettings
from tadect.datasets.cache.reading import ImageCache
from tadect.datasets.cohort import Cohort
from tadect.evaluation.stored import StoredRun
from tadect.models.device import Device
from tadect.training.run import train

with logged_to(snakemake.log.job):
    train(
        StoredRun(Path(snakemake.output.checkpoint).parent),
        RunSettings(**snakemake.params.settings),
        Cohort.read(snakemake.wildcards.dataset, Path(snakemake.input.splits).parent),
        ImageCache(Path(snakemake.input.images[0])),
        snakemake.params.decoder,
        int(snakemake.wildcards.seed),
        snakemake.params.synthetic,
        Device.claim(snakemake.threads),
        LabelerSettings(**snakemake.config["labelers"]),
    )
