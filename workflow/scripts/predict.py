from pathlib import Path

from tadect.cli.jobs import logged_to
from tadect.config.workflow import DecodingSettings
from tadect.datasets.cache.reading import ImageCache
from tadect.datasets.cohort import Cohort
from tadect.evaluation.predict import predict
from tadect.evaluation.stored import StoredRun
from tadect.models.device import Device

with logged_to(snakemake.log[0]):
    predict(
        StoredRun(Path(snakemake.input.checkpoint).parent),
        Cohort.read(snakemake.wildcards.dataset, Path(snakemake.input.splits).parent),
        ImageCache(Path(snakemake.input.images[0])),
        snakemake.params.decoder,
        DecodingSettings(**snakemake.params.decoding),
        Device.claim(snakemake.threads),
    )
