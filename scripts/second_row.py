from pathlib import Path

from tadect.cli.jobs import logged_to
from tadect.methods.untrained import write_second_row
from tadect.schema.stored_run import StoredRun

with logged_to(snakemake.log[0]):
    first, run = (Path(files[0]).parent for files in (snakemake.input, snakemake.output))
    write_second_row(StoredRun(run), StoredRun(first))
