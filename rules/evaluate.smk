rule predict:
    """Store probabilities, beam-search reports and grid occlusion."""
    input:
        splits=f"{DATA}/splits.parquet",
        tuples=f"{DATA}/tuples.parquet",
        checkpoint=f"{RUN}/model.safetensors",
        decoder=lambda w: layout.pretrained_here(w.dataset, w.method),
    output:
        f"{RUN}/probabilities.parquet",
        f"{RUN}/reports.parquet",
        f"{RUN}/grid_occlusion.parquet",
    params:
        root=lambda w: layout.root(w.dataset),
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
        held_out=lambda w: layout.held_out_files(w.dataset, "studies", "images", "boxes"),
    output:
        f"{RUN}/box_occlusion.parquet",
    params:
        root=lambda w: layout.root(w.dataset),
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
