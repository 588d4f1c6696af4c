rule label:
    """Read the generated reports with the labelers."""
    input:
        reports=f"{RUN}/reports.parquet",
    output:
        f"{RUN}/tuples.parquet",
        f"{RUN}/labelers.json",
    params:
        **LABELER_PARAMS,
    log:
        f"{RUN}/logs/label.log",
    threads: LIGHT.threads
    resources:
        **LIGHT.resources,
    conda:
        "../envs/tadect.yaml"
    script:
        "../scripts/label.py"


use rule label as label_shifted with:
    input:
        reports=f"{ON_TARGET}/reports.parquet",
    output:
        f"{ON_TARGET}/tuples.parquet",
        f"{ON_TARGET}/labelers.json",
    log:
        f"{ON_TARGET}/logs/label.log",


rule label_references:
    """Read the test studies' own reports with the labelers."""
    input:
        lambda w: PATHS.cohort(w.dataset),
    output:
        [f"{REFERENCES}/{name}" for name in LABELLED_REPORTS],
    params:
        **LABELER_PARAMS,
    log:
        PATHS.log("label_references/{dataset}"),
    threads: LIGHT.threads
    resources:
        **LIGHT.resources,
    conda:
        "../envs/tadect.yaml"
    script:
        "../scripts/label_references.py"


use rule label_references as label_reference_section with:
    output:
        [f"{REFERENCE_SECTION}/{name}" for name in ("run.json", *LABELLED_REPORTS)],
    log:
        PATHS.log("label_references/{dataset}-{section}"),


rule game_reports:
    """Truncate and hedge the generated reports, and read them again."""
    input:
        reports=f"{RUN}/reports.parquet",
    output:
        [f"{RUN}/{name}" for name in GAMED_REPORTS],
    params:
        **LABELER_PARAMS,
        kept_share=SETTINGS.gaming.kept_share,
    log:
        f"{RUN}/logs/game_reports.log",
    threads: LIGHT.threads
    resources:
        **LIGHT.resources,
    conda:
        "../envs/tadect.yaml"
    script:
        "../scripts/game_reports.py"


rule score_text:
    """Each study's part in BLEU, ROUGE-L, METEOR, CIDEr-D and the clinical metrics."""
    input:
        reports=f"{RUN}/reports.parquet",
        record=f"{RUN}/run.json",
        cohort=lambda w: PATHS.cohort(w.dataset),
    output:
        multiext(f"{RUN}/text_scores", ".parquet", ".json"),
    params:
        **labeler_params(SETTINGS, ["chexpert"]),
        **PROTOCOL_PARAMS,
        meteor=SETTINGS.scoring.meteor,
        metrics=list(PAIRWISE_METRICS),
    log:
        f"{RUN}/logs/score_text.log",
    threads: LIGHT.threads
    resources:
        **LIGHT.resources,
    conda:
        "../envs/tadect.yaml"
    script:
        "../scripts/score_text.py"


rule score_reports:
    """RadGraph or CheXbert, where the config has it."""
    input:
        reports=f"{RUN}/reports.parquet",
        record=f"{RUN}/run.json",
        cohort=lambda w: PATHS.cohort(w.dataset),
    output:
        multiext(f"{RUN}/{{scorer}}", ".parquet", ".json"),
    wildcard_constraints:
        scorer="radgraph|chexbert",
    params:
        settings=scorer_settings,
        # RadGraph's case-sensitive scores are computed again. Snakemake compares params as a set,
        # so repeating the settings leaves CheXbert's alone.
        text=lambda w: "lower-cased" if w.scorer == "radgraph" else scorer_settings(w),
    log:
        f"{RUN}/logs/{{scorer}}.log",
    threads: SCORE.threads
    resources:
        **SCORE.resources,
    conda:
        "../envs/tadect.yaml"
    script:
        "../scripts/score_reports.py"


rule fetch_scorer:
    """Download the models of one of RadEval's metrics where there is internet."""
    output:
        PATHS.scorer_receipt("radeval_{metric}"),
    log:
        PATHS.log("fetch_scorer/{metric}"),
    priority: 10000
    threads: LIGHT.threads
    resources:
        **LIGHT.resources,
    conda:
        "../envs/tadect.yaml"
    script:
        "../scripts/fetch_scorer.py"


use rule score_reports as score_with_radeval with:
    input:
        reports=f"{RUN}/reports.parquet",
        record=f"{RUN}/run.json",
        cohort=lambda w: PATHS.cohort(w.dataset),
        models=PATHS.scorer_receipt("{scorer}"),
    wildcard_constraints:
        scorer="radeval_[a-z0-9]+",
    params:
        settings={},
    threads: PREDICT.threads
    resources:
        **PREDICT.resources,
