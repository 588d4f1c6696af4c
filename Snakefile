from pathlib import Path

from snakemake.utils import min_version

min_version("9.27")


configfile: Path(workflow.basedir, "config", "config.yaml")


include: "rules/setup.smk"
include: "rules/data.smk"
include: "rules/train.smk"
include: "rules/evaluate.smk"
include: "rules/paper.smk"


rule all:
    default_target: True
    input:
        rules.data.input,
        rules.table3.output,
        rules.table4.output,
        rules.occlusion.output,
        rules.figure2.output,
