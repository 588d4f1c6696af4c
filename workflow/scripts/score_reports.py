from pathlib import Path

from tadect.cli.jobs import logged_to
from tadect.config.labelers import ScorerSettings
from tadect.datasets.cohort import Cohort
from tadect.evaluation.report_scoring import score_reports
from tadect.evaluation.stored import StoredRun

with logged_to(snakemake.log[0]):
    score_reports(
        StoredRun(Path(snakemake.input.reports).parent),
        Cohort.read(snakemake.wildcards.dataset, Path(snakemake.input.cohort[0]).parent),
        snakemake.wildcards.scorer,
        ScorerSettings(**snakemake.params.settings),
    )
