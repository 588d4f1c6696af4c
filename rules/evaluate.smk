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
    params:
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
