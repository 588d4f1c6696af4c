from pathlib import Path

from tadect.cli.jobs import cohort_of, decoder_of, first_of, logged_to, run_of
from tadect.datasets.cache.reading import ImageCache
from tadect.inference.generation import write_test_reports
from tadect.models.device import Device

with logged_to(snakemake.log[0]):
    laterals = first_of(snakemake.input.laterals)
    write_test_reports(
        run_of(snakemake),
        cohort_of(snakemake),
        ImageCache(Path(snakemake.input.images)),
        laterals and ImageCache(laterals),
        decoder_of(snakemake),
        Device.claim(snakemake.threads),
    )
