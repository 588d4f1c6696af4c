from pathlib import Path

from tadect.cli.jobs import cohort_of, logged_to, run_of
from tadect.datasets.cache.reading import ImageCache
from tadect.datasets.release import read_table
from tadect.evaluation.evidence.boxes import occlude_and_localise
from tadect.evaluation.inference import Inference
from tadect.models.device import Device

with logged_to(snakemake.log[0]):
    run = run_of(snakemake)
    images, device = ImageCache(Path(snakemake.input.images[0])), Device.claim(snakemake.threads)
    occlude_and_localise(
        run,
        Inference.load(run, images, device, snakemake.params.batch),
        cohort_of(snakemake),
        read_table(Path(snakemake.input.boxes).parent, "boxes"),
    )
