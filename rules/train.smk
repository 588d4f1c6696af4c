rule pretrain_decoder:
    """Make a small base decoder, where the config names none to download."""
    input:
        splits=f"{DATA}/splits.parquet",
        tuples=f"{DATA}/tuples.parquet",
        exclusions=f"{DATA}/exclusions.parquet",
    output:
        directory(f"{RESULTS}/decoders/{{dataset}}"),
    params:
        settings=lambda w: layout.pretraining(w.dataset),
    log:
        job=f"{LOGS}/pretrain_decoder/{{dataset}}.log",
        metrics=f"{LOGS}/pretrain_decoder/{{dataset}}.jsonl",
    threads: TRAIN.threads
    resources:
        mem_mb=TRAIN.mem_mb,
        runtime=TRAIN.minutes,
    conda:
        "../envs/tadect.yaml"
    script:
        "../workflow/scripts/pretrain_decoder.py"


rule train:
    """Train one method on one dataset with one seed."""
    input:
        splits=f"{DATA}/splits.parquet",
        tuples=f"{DATA}/tuples.parquet",
        exclusions=f"{DATA}/exclusions.parquet",
        images=lambda w: layout.cache_index(w.dataset, w.method),
        decoder=lambda w: layout.pretrained_here(w.dataset, w.method),
    output:
        checkpoint=f"{RUN}/model.safetensors",
        record=f"{RUN}/run.json",
    params:
        decoder=lambda w: layout.decoder(w.dataset, w.method),
        settings=lambda w: layout.run(w.dataset, w.method).record(),
        originals=lambda w: layout.extractors(w.dataset, w.method),
        synthetic=lambda w: bool(layout.phantoms(w.dataset)),
    log:
        job=f"{RUN}/logs/train.log",
        metrics=f"{RUN}/metrics.jsonl",
    threads: TRAIN.threads
    resources:
        mem_mb=TRAIN.mem_mb,
        runtime=TRAIN.minutes,
    conda:
        "../envs/tadect.yaml"
    script:
        "../workflow/scripts/train.py"
