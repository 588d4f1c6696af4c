from pathlib import Path

from tadect.cli.jobs import decoder_of, logged_to, run_of
from tadect.config.workflow import DecodingSettings
from tadect.datasets.cache.reading import ImageCache
from tadect.datasets.cohort import Cohort
from tadect.evaluation.predict import predict
from tadect.models.device import Device

with logged_to(snakemake.log[0]):
    folder = Path(snakemake.input.splits).parent
    predict(
        run_of(snakemake),
        Cohort.read(folder.name, folder),
        ImageCache(Path(snakemake.input.images[0])),
        decoder_of(snakemake),
        DecodingSettings(**snakemake.params.decoding),
        Device.claim(snakemake.threads),
        snakemake.params.get("batch"),
    )
