from pathlib import Path

from tadect.cli.jobs import logged_to, run_of
from tadect.datasets.cache.reading import ImageCache
from tadect.datasets.cohort import Cohort
from tadect.evaluation.evidence.grids import occlude_finely
from tadect.evaluation.inference import Inference
from tadect.models.device import Device

with logged_to(snakemake.log[0]):
    run, folder = run_of(snakemake), Path(snakemake.input.cohort[0]).parent
    images, device = ImageCache(Path(snakemake.input.images[0])), Device.claim(snakemake.threads)
    occlude_finely(
        run,
        Inference.load(run, images, device),
        Cohort.read(snakemake.wildcards.dataset, folder),
        snakemake.params.grids,
        snakemake.params.studies,
    )
