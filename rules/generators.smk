# The methods that only write reports. Each kind leaves `run.json` and `reports.parquet`, as
# TA-DECT does, so the rules that label and score them are the same.
JUDGE = PREDICT if SETTINGS.semantics.judge else SCORE


rule semantics:
    """NADM's concepts and word classes, from the training split."""
    input:
        cohort=lambda w: layout.cohort_files(w.dataset),
        judge=layout.judge_files(),
    output:
        multiext(f"{RESULTS}/semantics/{{dataset}}/{{section}}", ".parquet", ".json"),
    params:
        **layout.semantics(),
    log:
        f"{LOGS}/semantics/{{dataset}}/{{section}}.log",
    threads: JUDGE.threads
    resources:
        **JUDGE.resources,
    conda:
        "../envs/tadect.yaml"
    script:
        "../workflow/scripts/semantics.py"


rule train_generator:
    """Train NADM or a baseline on one dataset with one seed, on one GPU."""
    input:
        unpack(lambda w: layout.training_inputs(w.dataset, w.method)),
    output:
        checkpoint=f"{RUN}/model.safetensors",
        record=f"{RUN}/run.json",
    wildcard_constraints:
        method=METHODS["trained"],
    params:
        decoder=lambda w: layout.language_model(w.dataset, w.method)[0],
        settings=lambda w: layout.generator(w.dataset, w.method).record(),
        modality=lambda w: layout.modality(w.dataset),
        synthetic=lambda w: bool(layout.phantoms(w.dataset)),
    log:
        f"{RUN}/logs/train.log",
    priority: priority
    threads: TRAIN_ALONE.threads
    resources:
        **TRAIN_ALONE.resources,
    conda:
        "../envs/tadect.yaml"
    script:
        "../workflow/scripts/train.py"


rule write_reports:
    """Beam search on the test studies."""
    input:
        unpack(lambda w: layout.generator_inputs(w.dataset, w.method)),
        checkpoint=f"{RUN}/model.safetensors",
    output:
        f"{RUN}/reports.parquet",
    wildcard_constraints:
        method=METHODS["trained"],
    params:
        decoder=lambda w: layout.language_model(w.dataset, w.method)[0],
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
        unpack(lambda w: layout.generator_inputs(w.dataset, w.method, w.target)),
        checkpoint=f"{RUN}/model.safetensors",
    output:
        f"{AWAY}/reports.parquet",
    log:
        f"{AWAY}/logs/write_reports.log",


rule ask_zero_shot:
    """Prompt a model from the hub, which is not trained here."""
    input:
        unpack(lambda w: layout.generator_inputs(w.dataset, w.method)),
    output:
        f"{RUN}/reports.parquet",
        f"{RUN}/run.json",
    wildcard_constraints:
        method=METHODS["zero_shot"],
    params:
        decoder=lambda w: layout.language_model(w.dataset, w.method)[0],
        settings=lambda w: layout.generator(w.dataset, w.method).record(),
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
        cohort=lambda w: layout.cohort_files(w.dataset),
        files=lambda w: layout.output_files(w.dataset, w.method),
    output:
        f"{RUN}/reports.parquet",
        f"{RUN}/run.json",
    wildcard_constraints:
        method=METHODS["outputs"],
    params:
        settings=lambda w: layout.generator(w.dataset, w.method).record(),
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
        cohort=lambda w: layout.cohort_files(w.dataset),
    output:
        f"{RUN}/reports.parquet",
        f"{RUN}/run.json",
    wildcard_constraints:
        method="constant_findings|constant_impression",
    log:
        f"{RUN}/logs/constant_report.log",
    threads: LIGHT.threads
    resources:
        **LIGHT.resources,
    conda:
        "../envs/tadect.yaml"
    script:
        "../workflow/scripts/constant_report.py"
