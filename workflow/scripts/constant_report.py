from pathlib import Path

from tadect.cli.jobs import cohort_of, logged_to
from tadect.evaluation.stored import StoredRun
from tadect.evaluation.untrained import write_constant

with logged_to(snakemake.log[0]):
    section = snakemake.wildcards.method.removeprefix("constant_")
    write_constant(StoredRun(Path(snakemake.output[0]).parent), cohort_of(snakemake), section)
