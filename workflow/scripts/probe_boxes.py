from pathlib import Path

from tadect.cli.jobs import logged_to, run_of
from tadect.datasets.cache.reading import ImageCache
from tadect.datasets.cohort import Cohort
from tadect.datasets.release import read_table
from tadect.evaluation.evidence.boxes import probe_boxes
from tadect.evaluation.inference import Inference
from tadect.models.device import Device

with logged_to(snakemake.log[0]):
    run, folder = run_of(snakemake), Path(snakemake.input.cohort[0]).parent
    images, device = ImageCache(Path(snakemake.input.images[0])), Device.claim(snakemake.threads)
    probe_boxes(
        run,
        Inference.load(run, images, device, snakemake.params.batch),
        Cohort.read(snakemake.wildcards.target, folder),
        read_table(folder, "boxes"),
    )
