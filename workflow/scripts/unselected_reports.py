from pathlib import Path

from tadect.cli.jobs import logged_to
from tadect.evaluation.stored import StoredRun
from tadect.evaluation.untrained import write_unselected

with logged_to(snakemake.log[0]):
    selected, run = (Path(files[0]).parent for files in (snakemake.input, snakemake.output))
    write_unselected(StoredRun(run), StoredRun(selected))
