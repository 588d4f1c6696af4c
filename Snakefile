from pathlib import Path

from snakemake.utils import min_version

min_version("9.27")


configfile: Path(workflow.basedir, "config", "config.yaml")


include: "rules/setup.smk"
include: "rules/data.smk"
include: "rules/cache.smk"
include: "rules/describe.smk"
include: "rules/train.smk"
include: "rules/evaluate.smk"
include: "rules/paper.smk"


rule all:
    default_target: True
    input:
        rules.data.input,
        [rule.output for rule in (rules.table1, rules.table2, rules.table5)],
        [rules.labeler_agreement.output for name in layout.converted if name == "mimic"],
        [
            rule.output
            for rule in (rules.table3, rules.table4, rules.occlusion, rules.report_scores, rules.figure2)
            if layout.methods
        ],
