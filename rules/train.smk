rule fetch_model:
    """Download a model where there is internet. Jobs then load it from disk."""
    output:
        f"{RESULTS}/models/{{repository}}@{{revision}}.json",
    log:
        f"{LOGS}/fetch_model/{{repository}}@{{revision}}.log",
    # First, so that a gated model stops the run while its user is still there.
    priority: 10000
    threads: LIGHT.threads
    resources:
        **LIGHT.resources,
    conda:
        "../envs/tadect.yaml"
    script:
        "../workflow/scripts/fetch_model.py"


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
    threads: PRETRAIN.threads
    resources:
        **PRETRAIN.resources,
    conda:
        "../envs/tadect.yaml"
    script:
        "../workflow/scripts/pretrain_decoder.py"


# Its checkpoints and metrics.jsonl are not declared, or Snakemake would delete them before a retry.
rule train:
    """Train one method on one dataset with one seed."""
    input:
        cohort=lambda w: layout.cohort_files(w.dataset),
        images=lambda w: layout.cache_index(w.dataset, w.method),
        decoder=lambda w: layout.decoder_files(w.dataset, w.method),
        vision=lambda w: layout.vision_files(w.dataset, w.method),
    output:
        checkpoint=f"{RUN}/model.safetensors",
        record=f"{RUN}/run.json",
    wildcard_constraints:
        method=METHODS["tadect"],
    params:
        decoder=lambda w: layout.decoder(w.dataset, w.method),
        settings=lambda w: layout.run(w.dataset, w.method).record(),
        originals=lambda w: layout.extractors(w.dataset, w.method),
        modality=lambda w: layout.modality(w.dataset),
        synthetic=lambda w: bool(layout.phantoms(w.dataset)),
    log:
        f"{RUN}/logs/train.log",
    priority: priority
    threads: TRAIN.threads
    resources:
        **TRAIN.resources,
    conda:
        "../envs/tadect.yaml"
    script:
        "../workflow/scripts/train.py"
