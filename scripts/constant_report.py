from pathlib import Path

from tadect.cli.jobs import cohort_of, logged_to
from tadect.methods.untrained import write_constant
from tadect.schema.stored_run import StoredRun

with logged_to(snakemake.log[0]):
    section = snakemake.wildcards.method.removeprefix("constant_")
    run = StoredRun(Path(snakemake.output[0]).parent)
    write_constant(run, cohort_of(snakemake), section, snakemake.params.get("protocol", "whole"))
