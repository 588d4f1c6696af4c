from pathlib import Path

from tadect.cli.jobs import cohort_of, decoder_of, decoding_of, logged_to, optional_path, run_of
from tadect.datasets.cache.reading import ImageCache
from tadect.methods.registry import predict
from tadect.models.device import Device

with logged_to(snakemake.log[0]):
    device = Device.claim(snakemake.threads)
    laterals = optional_path(snakemake.input.laterals)
    predict(
        run_of(snakemake),
        cohort_of(snakemake),
        ImageCache(Path(snakemake.input.images)),
        decoder_of(snakemake),
        decoding_of(snakemake),
        device,
        snakemake.params.get("batch"),
        laterals and ImageCache(laterals),
    )
