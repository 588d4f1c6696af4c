# Passes of the classifier alone. None loads the decoder.
rule occlude_finely:
    """The finer grids, on a subsample of the test studies."""
    input:
        checkpoint=f"{RUN}/model.safetensors",
        cohort=lambda w: layout.cohort_files(w.dataset),
        images=lambda w: layout.cache_index(w.dataset, w.method),
    output:
        f"{RUN}/fine_occlusion.parquet",
    params:
        grids=list(SETTINGS.evidence.fine_grids),
        studies=SETTINGS.evidence.fine_studies,
    log:
        f"{RUN}/logs/occlude_finely.log",
    threads: PREDICT.threads
    resources:
        **PREDICT.resources,
    conda:
        "../envs/tadect.yaml"
    script:
        "../workflow/scripts/occlude_finely.py"


rule probe_boxes:
    """Hide each held-out box and an equal box elsewhere, and see where saliency points."""
    input:
        checkpoint=f"{RUN}/model.safetensors",
        cohort=lambda w: layout.cohort_files(w.target),
        boxes=f"{TARGET}/boxes.parquet",
        images=lambda w: layout.cache_index(w.target, w.method),
    output:
        f"{AWAY}/probabilities.parquet",
        f"{AWAY}/box_occlusion.parquet",
        f"{AWAY}/saliency.parquet",
    wildcard_constraints:
        dataset=f"(?!(?:{SHIFTED})/)[a-z][a-z0-9_]*",
        target=BOXED,
    params:
        batch=lambda w: layout.batch(w.target, w.method),
    log:
        f"{AWAY}/logs/probe_boxes.log",
    threads: PREDICT.threads
    resources:
        **PREDICT.resources,
    conda:
        "../envs/tadect.yaml"
    script:
        "../workflow/scripts/probe_boxes.py"


rule probe_shifted_boxes:
    """The same where the run is also tested as a shift, which stores the probabilities."""
    input:
        checkpoint=f"{RUN}/model.safetensors",
        cohort=lambda w: layout.cohort_files(w.target),
        boxes=f"{TARGET}/boxes.parquet",
        images=lambda w: layout.cache_index(w.target, w.method),
    output:
        f"{AWAY}/box_occlusion.parquet",
        f"{AWAY}/saliency.parquet",
    wildcard_constraints:
        target=BOXED,
    params:
        batch=lambda w: layout.batch(w.target, w.method),
    log:
        f"{AWAY}/logs/probe_boxes.log",
    threads: PREDICT.threads
    resources:
        **PREDICT.resources,
    conda:
        "../envs/tadect.yaml"
    script:
        "../workflow/scripts/probe_shifted_boxes.py"


# Each file has one writer. `probe_boxes` comes first, since it needs no decoder, but it does not
# match a run that is tested there as a shift.
ruleorder: probe_boxes > probe_shifted_boxes > predict_shifted


rule predict_degraded:
    """A shift's target at each severity of gamma, blur and noise."""
    input:
        checkpoint=f"{RUN}/model.safetensors",
        cohort=lambda w: layout.cohort_files(w.target),
        images=lambda w: layout.cache_index(w.target, w.method),
    output:
        f"{AWAY}/degraded.parquet",
    params:
        batch=lambda w: layout.batch(w.target, w.method),
        degradation=SETTINGS.shifts.degradation.record(),
        severities=SETTINGS.shifts.severities,
    log:
        f"{AWAY}/logs/predict_degraded.log",
    threads: PREDICT.threads
    resources:
        **PREDICT.resources,
    conda:
        "../envs/tadect.yaml"
    script:
        "../workflow/scripts/predict_degraded.py"


rule probe_case:
    """One study for Figure 6, before and after an occlusion."""
    input:
        checkpoint=f"{RUN}/model.safetensors",
        cohort=lambda w: layout.cohort_files(w.target),
        boxes=f"{TARGET}/boxes.parquet",
        images=lambda w: layout.cache_index(w.target, w.method),
    output:
        f"{AWAY}/case.parquet",
    params:
        batch=lambda w: layout.batch(w.target, w.method),
    log:
        f"{AWAY}/logs/probe_case.log",
    threads: PREDICT.threads
    resources:
        **PREDICT.resources,
    conda:
        "../envs/tadect.yaml"
    script:
        "../workflow/scripts/probe_case.py"
