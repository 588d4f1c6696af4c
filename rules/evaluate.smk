rule predict:
    """Store probabilities, beam-search reports and grid occlusion."""
    input:
        splits=f"{DATA}/splits.parquet",
        tuples=f"{DATA}/tuples.parquet",
        exclusions=f"{DATA}/exclusions.parquet",
        images=lambda w: layout.cache_index(w.dataset, w.method),
        checkpoint=f"{RUN}/model.safetensors",
        decoder=lambda w: layout.pretrained_here(w.dataset, w.method),
    output:
        f"{RUN}/probabilities.parquet",
        f"{RUN}/reports.parquet",
        f"{RUN}/grid_occlusion.parquet",
    params:
        decoder=lambda w: layout.decoder(w.dataset, w.method),
        decoding=SETTINGS.decoding.record(),
    log:
        f"{RUN}/logs/predict.log",
    threads: PREDICT.threads
    resources:
        mem_mb=PREDICT.mem_mb,
        runtime=PREDICT.minutes,
    conda:
        "../envs/tadect.yaml"
    script:
        "../workflow/scripts/predict.py"


rule occlude_boxes:
    """Hide each held-out box, and an equal box elsewhere."""
    input:
        checkpoint=f"{RUN}/model.safetensors",
        held_out=lambda w: layout.data_files(layout.held_out(w.dataset), "splits", "boxes"),
        images=lambda w: layout.cache_index(layout.held_out(w.dataset), w.method),
    output:
        f"{RUN}/box_occlusion.parquet",
    log:
        f"{RUN}/logs/occlude_boxes.log",
    threads: PREDICT.threads
    resources:
        mem_mb=PREDICT.mem_mb,
        runtime=PREDICT.minutes,
    conda:
        "../envs/tadect.yaml"
    script:
        "../workflow/scripts/occlude_boxes.py"


rule label:
    """Read the generated reports with the labelers."""
    input:
        reports=f"{RUN}/reports.parquet",
    output:
        f"{RUN}/tuples.parquet",
        f"{RUN}/labelers.json",
    params:
        originals=layout.originals(SETTINGS.scoring.labelers),
        labelers=list(SETTINGS.scoring.labelers),
    log:
        f"{RUN}/logs/label.log",
    threads: LIGHT.threads
    resources:
        mem_mb=LIGHT.mem_mb,
        runtime=LIGHT.minutes,
    conda:
        "../envs/tadect.yaml"
    script:
        "../workflow/scripts/label.py"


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
    threads: PREDICT.threads
    resources:
        mem_mb=PREDICT.mem_mb,
        runtime=PREDICT.minutes,
    conda:
        "../envs/tadect.yaml"
    script:
        "../workflow/scripts/score_reports.py"
