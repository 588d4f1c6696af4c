from pathlib import Path

from tadect.cli.jobs import logged_to

# isort: split
# After the package, which sets how long torch's threads spin.
import torch

from tadect.config.run import DecoderShape, LoopSettings
from tadect.datasets.cohort import Cohort
from tadect.training.pretraining import pretrain_decoder

with logged_to(snakemake.log.job):
    torch.set_num_threads(snakemake.threads)
    settings = snakemake.params.settings
    pretrain_decoder(
        Cohort.read(snakemake.wildcards.dataset, Path(snakemake.input.splits).parent),
        settings["section"],
        DecoderShape(**settings["shape"]),
        LoopSettings(**settings["loop"]),
        Path(snakemake.output[0]),
        Path(snakemake.log.metrics),
    )
