# Every kind of method leaves `run.json` and `reports.parquet`, so the same rules label and score them.


rule predict:
    """Store probabilities, beam-search reports and grid occlusion."""
    input:
        unpack(lambda w: inputs.model_inputs(plan, w.dataset, w.method)),
        checkpoint=f"{RUN}/model.safetensors",
    output:
        f"{RUN}/probabilities.parquet",
        f"{RUN}/reports.parquet",
        f"{RUN}/grid_occlusion.parquet",
    wildcard_constraints:
        method=plan.methods.pattern("tadect"),
    params:
        decoder=lambda w: inputs.decoder_source(plan, w.dataset, w.method),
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
        unpack(lambda w: inputs.model_inputs(plan, w.dataset, w.method, w.target)),
        checkpoint=f"{RUN}/model.safetensors",
    output:
        f"{ON_TARGET}/probabilities.parquet",
        f"{ON_TARGET}/reports.parquet",
        f"{ON_TARGET}/grid_occlusion.parquet",
    wildcard_constraints:
        method=plan.methods.pattern("tadect"),
    params:
        batch=lambda w: inputs.inference_batch(plan, w.target, w.method),
        decoder=lambda w: inputs.decoder_source(plan, w.dataset, w.method),
        decoding=lambda w: SETTINGS.decoding_of(w.method).record(),
    log:
        f"{ON_TARGET}/logs/predict.log",


rule write_reports:
    """Beam search on the test studies."""
    input:
        unpack(lambda w: inputs.model_inputs(plan, w.dataset, w.method)),
        checkpoint=f"{RUN}/model.safetensors",
    output:
        f"{RUN}/reports.parquet",
    wildcard_constraints:
        method=plan.methods.pattern("generator"),
    params:
        decoder=lambda w: inputs.decoder_source(plan, w.dataset, w.method),
    log:
        f"{RUN}/logs/write_reports.log",
    priority: priority
    threads: PREDICT.threads
    resources:
        **PREDICT.resources,
    conda:
        "../envs/tadect.yaml"
    script:
        "../workflow/scripts/write_reports.py"


use rule write_reports as write_shifted with:
    input:
        unpack(lambda w: inputs.model_inputs(plan, w.dataset, w.method, w.target)),
        checkpoint=f"{RUN}/model.safetensors",
    output:
        f"{ON_TARGET}/reports.parquet",
    log:
        f"{ON_TARGET}/logs/write_reports.log",


rule ask_zero_shot:
    """Prompt a model from the hub, which is not trained here."""
    input:
        unpack(lambda w: inputs.model_inputs(plan, w.dataset, w.method)),
    output:
        f"{RUN}/reports.parquet",
        f"{RUN}/run.json",
    wildcard_constraints:
        method=plan.methods.pattern("zero_shot"),
    params:
        decoder=lambda w: inputs.decoder_source(plan, w.dataset, w.method),
        settings=lambda w: method_of(w).settings.record(),
    log:
        f"{RUN}/logs/ask_zero_shot.log",
    threads: PREDICT.threads
    resources:
        **PREDICT.resources,
    conda:
        "../envs/tadect.yaml"
    script:
        "../workflow/scripts/ask_zero_shot.py"


rule import_reports:
    """Line a file of another model's reports up with the test studies."""
    input:
        cohort=lambda w: PATHS.cohort(w.dataset),
        files=lambda w: inputs.user_files(plan, w.dataset, w.method),
    output:
        f"{RUN}/reports.parquet",
        f"{RUN}/run.json",
    wildcard_constraints:
        method=plan.methods.pattern("imported"),
    params:
        settings=lambda w: method_of(w).settings.record(),
    log:
        f"{RUN}/logs/import_reports.log",
    # Early, so that a file that can't be aligned is refused while its user is still there.
    priority: 5000
    threads: LIGHT.threads
    resources:
        **LIGHT.resources,
    conda:
        "../envs/tadect.yaml"
    script:
        "../workflow/scripts/import_reports.py"


rule constant_report:
    """One training report for every test study."""
    input:
        cohort=lambda w: PATHS.cohort(w.dataset),
    output:
        f"{RUN}/reports.parquet",
        f"{RUN}/run.json",
    wildcard_constraints:
        method=plan.methods.pattern("constant"),
    log:
        f"{RUN}/logs/constant_report.log",
    threads: LIGHT.threads
    resources:
        **LIGHT.resources,
    conda:
        "../envs/tadect.yaml"
    script:
        "../workflow/scripts/constant_report.py"


rule unselected_reports:
    """A run's reports as they were before a labeler selected among candidates."""
    input:
        lambda w: inputs.selected_run_files(plan, w.dataset, w.method, w.seed),
    output:
        f"{RUN}/reports.parquet",
        f"{RUN}/run.json",
    wildcard_constraints:
        method=plan.methods.pattern("unselected"),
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
        head=lambda w: inputs.retrieval_head_files(plan, w.dataset, w.seed),
        cohort=lambda w: PATHS.cohort(w.dataset),
    output:
        [f"{RETRIEVED}/{name}" for name in ("run.json", *LABELLED_REPORTS)],
    params:
        **LABELER_PARAMS,
        reader=READER.identity,
        threshold=SETTINGS.scoring.threshold,
    log:
        PATHS.log("retrieve_reports/{dataset}/seed{seed}"),
    threads: LIGHT.threads
    resources:
        **LIGHT.resources,
    conda:
        "../envs/tadect.yaml"
    script:
        "../workflow/scripts/retrieve_reports.py"
