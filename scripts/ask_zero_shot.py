from pathlib import Path

from tadect.cli.jobs import cohort_of, decoder_of, decoding_of, logged_to
from tadect.config.architectures import ZeroShotSettings
from tadect.datasets.cache.reading import ImageCache
from tadect.methods.zero_shot import generate_zero_shot_reports
from tadect.models.device import Device
from tadect.schema.stored_run import StoredRun

with logged_to(snakemake.log[0]):
    device = Device.claim(snakemake.threads)
    generate_zero_shot_reports(
        StoredRun(Path(snakemake.output[0]).parent),
        cohort_of(snakemake),
        ImageCache(Path(snakemake.input.images)),
        ZeroShotSettings(**snakemake.params.settings),
        decoder_of(snakemake),
        device,
        decoding_of(snakemake),
    )
