# Reports that are made from a run's stored predictions, with no model.
RETRIEVED = f"{RESULTS}/retrieval/{{dataset}}/seed{{seed}}"


rule unselected_reports:
    """A run's reports as they were before a labeler selected among candidates."""
    input:
        lambda w: layout.selecting_files(w.dataset, w.method, w.seed),
    output:
        f"{RUN}/reports.parquet",
        f"{RUN}/run.json",
    wildcard_constraints:
        method=METHODS["unselected"],
    log:
        f"{RUN}/logs/unselected_reports.log",
    threads: LIGHT.threads
    resources:
        **LIGHT.resources,
    conda:
        "../envs/tadect.yaml"
    script:
        "../workflow/scripts/unselected_reports.py"


rule retrieve_reports:
    """For each test study, the most typical training report with the head's findings."""
    input:
        head=lambda w: layout.retrieval_head_files(w.dataset, w.seed),
        cohort=lambda w: layout.cohort_files(w.dataset),
    output:
        [f"{RETRIEVED}/{name}" for name in ("run.json", *REPORTS)],
    params:
        **layout.built_in(SETTINGS.scoring.labelers),
        reader=layout.reader(),
        originals=layout.originals(SETTINGS.scoring.labelers),
        labelers=list(SETTINGS.scoring.labelers),
        threshold=SETTINGS.scoring.threshold,
    log:
        f"{LOGS}/retrieve_reports/{{dataset}}/seed{{seed}}.log",
    threads: LIGHT.threads
    resources:
        **LIGHT.resources,
    conda:
        "../envs/tadect.yaml"
    script:
        "../workflow/scripts/retrieve_reports.py"
