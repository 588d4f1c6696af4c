from pathlib import Path

from tadect.cli.jobs import cohort_of, logged_to
from tadect.config.labelers import LabelerSettings
from tadect.evaluation.report_scoring import score_text
from tadect.labelers.choice import chosen_labelers
from tadect.schema.stored_run import StoredRun

with logged_to(snakemake.log[0]):
    labelers = chosen_labelers(["chexpert"], LabelerSettings(**snakemake.config["labelers"]))
    run = StoredRun(Path(snakemake.input.reports).parent)
    protocol = snakemake.params.get("protocol", "whole")
    score_text(run, cohort_of(snakemake), labelers["chexpert"], snakemake.params.meteor, protocol)
