from pathlib import Path

from tadect.cli.jobs import logged_to
from tadect.evaluation.labelling import label_reports
from tadect.evaluation.stored import StoredRun

with logged_to(snakemake.log[0]):
    label_reports(StoredRun(Path(snakemake.input.reports).parent), snakemake.params.labelers)
