# The script hands the first output to the module of the same name in tadect.paper.
FINE_GRIDS = list(SETTINGS.evidence.fine_grids)


rule table3:
    """A table or a figure, from stored predictions alone."""
    input:
        lambda w: layout.inputs(
            "table3",
            layout.scored_files("findings", *REPORTS),
            layout.reference_files("findings"),
            layout.compared_files(),
            layout.derived_files(),
        ),
    output:
        layout.tables("table3", "classes"),
    params:
        results=layout.scoring("findings", COMPARED),
    log:
        f"{LOGS}/table3.log",
    threads: LIGHT.threads
    resources:
        **LIGHT.resources,
    conda:
        "../envs/tadect.yaml"
    script:
        "../workflow/scripts/paper.py"


use rule table3 as table4 with:
    input:
        lambda w: layout.inputs("table4", layout.scored_files("findings")),
    output:
        layout.tables("table4"),
    log:
        f"{LOGS}/table4.log",


use rule table3 as table6 with:
    input:
        lambda w: layout.inputs(
            "table6",
            layout.scored_files("rescoring", *REPORTS),
            layout.reference_files("rescoring"),
            layout.occlusion_files("retraining"),
        ),
    output:
        layout.tables("table6"),
    params:
        results=layout.scoring("rescoring", "retraining"),
        arguments={"thresholds": list(SETTINGS.rescoring.thresholds), "grids": FINE_GRIDS},
    log:
        f"{LOGS}/table6.log",


use rule table3 as table7 with:
    input:
        lambda w: layout.inputs("table7", layout.box_files()),
    output:
        layout.tables("table7", "table7_findings"),
    params:
        results=layout.scoring("evidence"),
    log:
        f"{LOGS}/table7.log",


use rule table3 as table8 with:
    input:
        lambda w: layout.inputs(
            "table8", layout.scored_files("ablations", *REPORTS), layout.occlusion_files("ablations")
        ),
    output:
        layout.tables("table8"),
    params:
        results=layout.scoring("ablations"),
        arguments={"grids": FINE_GRIDS},
    log:
        f"{LOGS}/table8.log",


use rule table3 as table9 with:
    input:
        lambda w: layout.inputs("table9", layout.shift_files(), layout.report_shift_files()),
    output:
        layout.tables("table9"),
    params:
        results=layout.scoring("shifts"),
        arguments={"of_reports": layout.report_shifts()},
    log:
        f"{LOGS}/table9.log",


# The sheet is no output, since Snakemake would delete it with a person's answers in it.
use rule table3 as table10 with:
    input:
        lambda w: layout.inputs("table10", layout.review_files(), layout.filled_sheet()),
    output:
        layout.tables("table10"),
        f"{RESULTS}/review/review.html",
    params:
        results=layout.scoring("cases") | {"seeds": list(SETTINGS.seeds[:1])},
        arguments={"settings": SETTINGS.review.record(), "images": layout.review_images()},
    log:
        f"{LOGS}/table10.log",


use rule table3 as figure2 with:
    input:
        lambda w: layout.inputs("figure2", layout.scored_files("findings")),
    output:
        layout.figure("figure2"),
    log:
        f"{LOGS}/figure2.log",


use rule table3 as figure3 with:
    input:
        lambda w: layout.inputs(
            "figure3",
            layout.box_files(),
            layout.trial_files(
                layout.on_volumes("evidence"), "probabilities.parquet", "grid_occlusion.parquet"
            ),
        ),
    output:
        layout.figure("figure3"),
        layout.tables("figure3"),
    params:
        results=layout.scoring("evidence"),
        arguments={"on_grid": layout.on_volumes("evidence")},
    log:
        f"{LOGS}/figure3.log",


use rule table3 as figure4 with:
    input:
        lambda w: layout.inputs("figure4", layout.shift_files("degraded.parquet")),
    output:
        layout.figure("figure4"),
        layout.tables("figure4"),
    params:
        results=layout.scoring("shifts"),
    log:
        f"{LOGS}/figure4.log",


use rule table3 as figure5 with:
    input:
        lambda w: layout.inputs("figure5", layout.gaming_files()),
    output:
        layout.figure("figure5"),
        layout.tables("figure5"),
    params:
        results=layout.scoring("gaming"),
        arguments=SETTINGS.gaming.record(),
    log:
        f"{LOGS}/figure5.log",


use rule table3 as figure6 with:
    input:
        lambda w: layout.inputs("figure6", layout.case_files()),
    output:
        layout.figure("figure6"),
    params:
        results=layout.scoring("cases") | {"seeds": list(SETTINGS.seeds[:1])},
        arguments={"cases": layout.case_images()},
    log:
        f"{LOGS}/figure6.log",


use rule table3 as claims with:
    input:
        lambda w: layout.inputs("claims", layout.claim_files()),
    output:
        layout.tables("claims"),
    params:
        results=layout.scoring(EVERY_RUN, "evidence", "shifts", "gaming", COMPARED, *NADM_CLAIMS)
        | {"scorers": layout.text_scorers("nadm_table9")},
        arguments={
            "shrinkage": SETTINGS.gaming.shrinkage,
            "methods": [*SETTINGS.methods, *layout.listings],
        },
    log:
        f"{LOGS}/claims.log",


use rule table3 as occlusion with:
    input:
        lambda w: layout.inputs(
            "occlusion", layout.scored_files(EVERY_RUN, "grid_occlusion.parquet"), layout.box_files()
        ),
    output:
        layout.tables("occlusion"),
    params:
        results=layout.scoring(EVERY_RUN, "evidence"),
    log:
        f"{LOGS}/occlusion.log",


use rule table3 as report_checks with:
    input:
        lambda w: layout.inputs(
            "report_checks",
            layout.scored_files("findings", *REPORTS),
            layout.reference_files("findings"),
            layout.compared_files(),
            layout.derived_files(),
        ),
    output:
        layout.tables("report_checks"),
    log:
        f"{LOGS}/report_checks.log",


# It holds patients' text, so it is neither among the tables nor in report.html.
use rule table3 as examples with:
    input:
        lambda w: layout.inputs(
            "table3",
            layout.code("examples"),
            layout.scored_files("findings", "reports.parquet"),
            layout.reference_files("findings"),
        ),
    output:
        f"{RESULTS}/examples.txt",
    log:
        f"{LOGS}/examples.log",


use rule table3 as report_scores with:
    input:
        lambda w: layout.inputs(
            "report_scores",
            layout.scored_files(
                "findings", "reports.parquet", *(f"{s}.json" for s in SETTINGS.scorers.record())
            ),
        ),
    output:
        layout.tables("report_scores"),
    params:
        results=layout.scoring("findings") | {"scorers": list(SETTINGS.scorers.record())},
    log:
        f"{LOGS}/report_scores.log",
