from pathlib import Path

from tadect.cli.jobs import cohort_of, logged_to, run_of
from tadect.config.analyses import Degradation
from tadect.datasets.cache.reading import ImageCache
from tadect.evaluation.evidence.degraded import predict_degraded
from tadect.evaluation.inference import Inference
from tadect.models.device import Device

with logged_to(snakemake.log[0]):
    run = run_of(snakemake)
    images, device = ImageCache(Path(snakemake.input.images[0])), Device.claim(snakemake.threads)
    predict_degraded(
        run,
        Inference.load(run, images, device, snakemake.params.batch),
        cohort_of(snakemake),
        Degradation(**snakemake.params.degradation),
        snakemake.params.severities,
    )
