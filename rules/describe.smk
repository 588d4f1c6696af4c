# Tables of the protocol and the data, which need no run.
rule table1:
    output:
        multiext(f"{RESULTS}/tables/table1", ".csv", ".md", ".tex"),
    params:
        arguments=SETTINGS.scoring.model_dump(include={"threshold", "precedence"}),
    log:
        f"{LOGS}/table1.log",
    threads: LIGHT.threads
    resources:
        mem_mb=LIGHT.mem_mb,
        runtime=LIGHT.minutes,
    conda:
        "../envs/tadect.yaml"
    script:
        "../workflow/scripts/describe.py"


use rule table1 as table2 with:
    output:
        multiext(f"{RESULTS}/tables/table2", ".csv", ".md", ".tex"),
    params:
        arguments={"uses": layout.uses()},
    log:
        f"{LOGS}/table2.log",


use rule table1 as table5 with:
    input:
        [
            layout.cohort_files(dataset) + layout.data_files(dataset, "boxes")
            for dataset in layout.datasets
        ],
    output:
        multiext(f"{RESULTS}/tables/table5", ".csv", ".md", ".tex"),
    params:
        arguments={
            "data": f"{RESULTS}/data",
            "synthetic": {name: bool(layout.phantoms(name)) for name in layout.datasets},
            "precedence": SETTINGS.scoring.precedence,
        },
    log:
        f"{LOGS}/table5.log",


use rule table1 as labeler_agreement with:
    input:
        layout.data_files("mimic", "studies", "tuples"),
    output:
        multiext(f"{RESULTS}/tables/labeler_agreement", ".csv", ".md", ".tex"),
        multiext(f"{RESULTS}/tables/labeler_agreement_classes", ".csv", ".md", ".tex"),
    params:
        arguments={
            "folder": f"{RESULTS}/data/mimic",
            "labelers": SETTINGS.labelers.record(),
            "synthetic": bool(layout.phantoms("mimic")),
        },
    log:
        f"{LOGS}/labeler_agreement.log",
