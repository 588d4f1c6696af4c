# The script hands each output to the module of the same name in tadect.paper.
rule table3:
    """A table or a figure, from stored predictions alone."""
    input:
        lambda w: layout.scored_files("reports.parquet", "tuples.parquet", "labelers.json"),
    output:
        multiext(f"{RESULTS}/tables/table3", ".csv", ".md", ".tex"),
        multiext(f"{RESULTS}/tables/classes", ".csv", ".md", ".tex"),
    params:
        results=layout.scoring(),
    log:
        f"{LOGS}/table3.log",
    threads: LIGHT.threads
    resources:
        mem_mb=LIGHT.mem_mb,
        runtime=LIGHT.minutes,
    conda:
        "../envs/tadect.yaml"
    script:
        "../workflow/scripts/paper.py"


use rule table3 as table4 with:
    input:
        lambda w: layout.scored_files(),
    output:
        multiext(f"{RESULTS}/tables/table4", ".csv", ".md", ".tex"),
    log:
        f"{LOGS}/table4.log",


use rule table3 as occlusion with:
    input:
        lambda w: layout.scored_files("grid_occlusion.parquet"),
        layout.run_files("box_occlusion.parquet", boxed_only=True),
    output:
        multiext(f"{RESULTS}/tables/occlusion", ".csv", ".md", ".tex"),
    log:
        f"{LOGS}/occlusion.log",


use rule table3 as figure2 with:
    input:
        lambda w: layout.scored_files(),
    output:
        multiext(f"{RESULTS}/figures/figure2", ".pdf", ".png"),
    log:
        f"{LOGS}/figure2.log",


use rule table3 as report_scores with:
    input:
        lambda w: layout.scored_files(
            "reports.parquet", *(f"{scorer}.json" for scorer in SETTINGS.scorers.record())
        ),
    output:
        multiext(f"{RESULTS}/tables/report_scores", ".csv", ".md", ".tex"),
    params:
        results=layout.scoring() | {"scorers": list(SETTINGS.scorers.record())},
    log:
        f"{LOGS}/report_scores.log",
