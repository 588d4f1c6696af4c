rule predict:
    """Store probabilities, beam-search reports and grid occlusion."""
    input:
        splits=f"{DATA}/splits.parquet",
        tuples=f"{DATA}/tuples.parquet",
        exclusions=f"{DATA}/exclusions.parquet",
        images=lambda w: layout.cache_index(w.dataset, w.method),
        checkpoint=f"{RUN}/model.safetensors",
        decoder=lambda w: layout.decoder_files(w.dataset, w.method),
    output:
        f"{RUN}/probabilities.parquet",
        f"{RUN}/reports.parquet",
        f"{RUN}/grid_occlusion.parquet",
    wildcard_constraints:
        method=METHODS["tadect"],
    params:
        decoder=lambda w: layout.decoder(w.dataset, w.method),
        decoding=lambda w: SETTINGS.decoding_of(w.method).record(),
    log:
        f"{RUN}/logs/predict.log",
    priority: priority
    threads: PREDICT.threads
    resources:
        **PREDICT.resources,
    conda:
        "../envs/tadect.yaml"
    script:
        "../workflow/scripts/predict.py"


use rule predict as predict_shifted with:
    input:
        splits=f"{TARGET}/splits.parquet",
        tuples=f"{TARGET}/tuples.parquet",
        exclusions=f"{TARGET}/exclusions.parquet",
        images=lambda w: layout.cache_index(w.target, w.method),
        checkpoint=f"{RUN}/model.safetensors",
        decoder=lambda w: layout.decoder_files(w.dataset, w.method),
    output:
        f"{AWAY}/probabilities.parquet",
        f"{AWAY}/reports.parquet",
        f"{AWAY}/grid_occlusion.parquet",
    wildcard_constraints:
        method=METHODS["tadect"],
    params:
        batch=lambda w: layout.batch(w.target, w.method),
        decoder=lambda w: layout.decoder(w.dataset, w.method),
        decoding=lambda w: SETTINGS.decoding_of(w.method).record(),
    log:
        f"{AWAY}/logs/predict.log",


rule label:
    """Read the generated reports with the labelers."""
    input:
        reports=f"{RUN}/reports.parquet",
    output:
        f"{RUN}/tuples.parquet",
        f"{RUN}/labelers.json",
    params:
        **layout.built_in(SETTINGS.scoring.labelers),
        originals=layout.originals(SETTINGS.scoring.labelers),
        labelers=list(SETTINGS.scoring.labelers),
    log:
        f"{RUN}/logs/label.log",
    threads: LIGHT.threads
    resources:
        **LIGHT.resources,
    conda:
        "../envs/tadect.yaml"
    script:
        "../workflow/scripts/label.py"


use rule label as label_shifted with:
    input:
        reports=f"{AWAY}/reports.parquet",
    output:
        f"{AWAY}/tuples.parquet",
        f"{AWAY}/labelers.json",
    log:
        f"{AWAY}/logs/label.log",


rule label_references:
    """Read the test studies' own reports with the labelers."""
    input:
        lambda w: layout.cohort_files(w.dataset),
    output:
        [f"{RESULTS}/references/{{dataset}}/{name}" for name in REPORTS],
    params:
        **layout.built_in(SETTINGS.scoring.labelers),
        originals=layout.originals(SETTINGS.scoring.labelers),
        labelers=list(SETTINGS.scoring.labelers),
    log:
        f"{LOGS}/label_references/{{dataset}}.log",
    threads: LIGHT.threads
    resources:
        **LIGHT.resources,
    conda:
        "../envs/tadect.yaml"
    script:
        "../workflow/scripts/label_references.py"


rule game_reports:
    """Truncate and hedge the generated reports, and read them again."""
    input:
        reports=f"{RUN}/reports.parquet",
    output:
        [f"{RUN}/{name}" for name in GAMED],
    params:
        **layout.built_in(SETTINGS.scoring.labelers),
        originals=layout.originals(SETTINGS.scoring.labelers),
        labelers=list(SETTINGS.scoring.labelers),
        kept_share=SETTINGS.gaming.kept_share,
    log:
        f"{RUN}/logs/game_reports.log",
    threads: LIGHT.threads
    resources:
        **LIGHT.resources,
    conda:
        "../envs/tadect.yaml"
    script:
        "../workflow/scripts/game_reports.py"


rule score_text:
    """Each study's part in BLEU, ROUGE-L, METEOR, CIDEr-D and the clinical metrics."""
    input:
        reports=f"{RUN}/reports.parquet",
        record=f"{RUN}/run.json",
        cohort=lambda w: layout.cohort_files(w.dataset),
    output:
        multiext(f"{RUN}/text_scores", ".parquet", ".json"),
    params:
        **layout.built_in(["chexpert"]),
        originals=layout.originals(["chexpert"]),
        meteor=SETTINGS.scoring.meteor,
    log:
        f"{RUN}/logs/score_text.log",
    threads: LIGHT.threads
    resources:
        **LIGHT.resources,
    conda:
        "../envs/tadect.yaml"
    script:
        "../workflow/scripts/score_text.py"


rule score_reports:
    """RadGraph or CheXbert, where the config has it."""
    input:
        reports=f"{RUN}/reports.parquet",
        record=f"{RUN}/run.json",
        cohort=lambda w: layout.cohort_files(w.dataset),
    output:
        multiext(f"{RUN}/{{scorer}}", ".parquet", ".json"),
    wildcard_constraints:
        scorer="radgraph|chexbert",
    params:
        settings=lambda w: {w.scorer: SETTINGS.scorers.record().get(w.scorer)},
    log:
        f"{RUN}/logs/{{scorer}}.log",
    threads: SCORE.threads
    resources:
        **SCORE.resources,
    conda:
        "../envs/tadect.yaml"
    script:
        "../workflow/scripts/score_reports.py"
