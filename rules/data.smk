rule phantoms:
    """Draw a synthetic dataset in its released layout."""
    output:
        directory(f"{RESULTS}/phantoms/{{dataset}}"),
    params:
        settings=lambda w: layout.source(w.dataset).phantoms.record(),
    log:
        f"{LOGS}/phantoms/{{dataset}}.log",
    threads: LIGHT.threads
    resources:
        **LIGHT.resources,
    conda:
        "../envs/tadect.yaml"
    script:
        "../workflow/scripts/phantoms.py"


rule convert:
    """A release, as downloaded, to parquet tables."""
    input:
        phantoms=lambda w: layout.phantoms(w.dataset),
    output:
        [f"{DATA}/{kind}.parquet" for kind in ("studies", "images", "tuples", "boxes")],
        f"{DATA}/conversion.json",
    params:
        root=lambda w: layout.root(w.dataset),
        source=lambda w: layout.source(w.dataset).record(),
        # Snakemake compares params as a set, so repeating the root adds nothing. A dataset that
        # was converted before this param existed is then left alone until a table changes.
        tables=lambda w: layout.edited_tables(w.dataset) or layout.root(w.dataset),
    log:
        f"{LOGS}/convert/{{dataset}}.log",
    threads: LIGHT.threads
    resources:
        **LIGHT.resources,
    conda:
        "../envs/tadect.yaml"
    script:
        "../workflow/scripts/convert.py"


rule splits:
    """De-overlap, and choose each study's images."""
    input:
        studies=f"{DATA}/studies.parquet",
        images=f"{DATA}/images.parquet",
        held_out=lambda w: layout.data_files(layout.held_out(w.dataset), "studies", "images"),
    output:
        f"{DATA}/splits.parquet",
        f"{DATA}/splits.json",
    params:
        settings=lambda w: layout.split_settings(w.dataset),
    log:
        f"{LOGS}/splits/{{dataset}}.log",
    threads: LIGHT.threads
    resources:
        **LIGHT.resources,
    conda:
        "../envs/tadect.yaml"
    script:
        "../workflow/scripts/splits.py"


rule laterals:
    """Choose each study's lateral, for the methods that use one."""
    input:
        splits=f"{DATA}/splits.parquet",
        images=f"{DATA}/images.parquet",
    output:
        f"{DATA}/laterals.parquet",
    log:
        f"{LOGS}/laterals/{{dataset}}.log",
    threads: LIGHT.threads
    resources:
        **LIGHT.resources,
    conda:
        "../envs/tadect.yaml"
    script:
        "../workflow/scripts/laterals.py"
