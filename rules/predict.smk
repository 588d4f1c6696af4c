from itertools import product

# Every method leaves `run.json` and some of the same tables, so the same rules label and score them.
for (name, tables), is_shifted in product(inputs.PREDICT_RULES.items(), (False, True)):
    folder = ON_TARGET if is_shifted else RUN

    rule:
        """Store a trained run's predictions for the held-out studies."""
        name:
            f"{name}_shifted" if is_shifted else name
        input:
            unpack(lambda w: inputs.model_inputs(plan, w.dataset, w.method, w.get("target"))),
            checkpoint=f"{RUN}/model.safetensors",
        output:
            [f"{folder}/{table}.parquet" for table in tables],
        wildcard_constraints:
            method=plan.methods.pattern("trained", tables),
        params:
            **inputs.prediction_params(plan, tables, is_shifted),
        log:
            f"{folder}/logs/predict.log",
        priority: priority
        threads: PREDICT.threads
        resources:
            **PREDICT.resources,
        conda:
            "../envs/tadect.yaml"
        script:
            "../scripts/predict.py"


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
        **inputs.prediction_params(plan, ["reports"], False),
        settings=lambda w: method_of(w).settings.record(),
    log:
        f"{RUN}/logs/ask_zero_shot.log",
    threads: PREDICT.threads
    resources:
        **PREDICT.resources,
    conda:
        "../envs/tadect.yaml"
    script:
        "../scripts/ask_zero_shot.py"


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
        unwrapping=model_outputs.VERSION,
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
        "../scripts/import_reports.py"


rule constant_report:
    """One training report for every test study."""
    input:
        cohort=lambda w: PATHS.cohort(w.dataset),
    output:
        f"{RUN}/reports.parquet",
        f"{RUN}/run.json",
    wildcard_constraints:
        method=plan.methods.pattern("constant"),
    params:
        **PROTOCOL_PARAMS,
    log:
        f"{RUN}/logs/constant_report.log",
    threads: LIGHT.threads
    resources:
        **LIGHT.resources,
    conda:
        "../envs/tadect.yaml"
    script:
        "../scripts/constant_report.py"


rule second_row:
    """A run's other reports: those that a labeler selected, or `guided`'s without selection."""
    input:
        lambda w: inputs.first_row_files(plan, w.dataset, w.method, w.seed),
    output:
        f"{RUN}/reports.parquet",
        f"{RUN}/run.json",
    wildcard_constraints:
        method=plan.methods.pattern("second_row"),
    log:
        f"{RUN}/logs/second_row.log",
    threads: LIGHT.threads
    resources:
        **LIGHT.resources,
    conda:
        "../envs/tadect.yaml"
    script:
        "../scripts/second_row.py"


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
        "../scripts/retrieve_reports.py"
