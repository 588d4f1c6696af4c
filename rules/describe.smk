# Tables of the protocol and the data, which need no run.
rule table1:
    input:
        layout.code("table1"),
    output:
        layout.tables("table1"),
    params:
        arguments=SETTINGS.scoring.model_dump(include={"threshold", "precedence"}),
    log:
        f"{LOGS}/table1.log",
    threads: LIGHT.threads
    resources:
        **LIGHT.resources,
    conda:
        "../envs/tadect.yaml"
    script:
        "../workflow/scripts/describe.py"


use rule table1 as table2 with:
    input:
        layout.code("table2"),
    output:
        layout.tables("table2"),
    params:
        arguments={"uses": layout.uses()},
    log:
        f"{LOGS}/table2.log",


use rule table1 as figure1 with:
    input:
        layout.code("figure1"),
    output:
        layout.figure("figure1"),
    params:
        arguments={"settings": SETTINGS.run("tadect", "cxr").record()},
    log:
        f"{LOGS}/figure1.log",


use rule table1 as table5 with:
    input:
        layout.code("table5"),
        [
            layout.cohort_files(dataset) + layout.data_files(dataset, "boxes")
            for dataset in layout.datasets
        ],
    output:
        layout.tables("table5"),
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
        layout.code("labeler_agreement"),
        layout.data_files("mimic", "studies", "tuples"),
    output:
        layout.tables("labeler_agreement"),
        layout.tables("labeler_agreement_classes"),
    params:
        arguments={
            "folder": f"{RESULTS}/data/mimic",
            "labelers": SETTINGS.labelers.record(),
            "synthetic": bool(layout.phantoms("mimic")),
        },
    log:
        f"{LOGS}/labeler_agreement.log",
