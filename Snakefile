from pathlib import Path

from snakemake.utils import min_version

min_version("9.27")


configfile: Path(workflow.basedir, "config", "config.yaml")


include: "rules/setup.smk"
include: "rules/data.smk"
include: "rules/cache.smk"
include: "rules/train.smk"
include: "rules/predict.smk"
include: "rules/evaluate.smk"
include: "rules/evidence.smk"
include: "rules/paper.smk"
include: "rules/placement.smk"


rule all:
    default_target: True
    input:
        rules.data.input,
        rules.report.output,
