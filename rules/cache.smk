CACHE = f"{RESULTS}/cache/{{dataset}}"


rule shard_list:
    """The originals of one shard, for a dataset that is too large to hold at once."""
    input:
        splits=f"{DATA}/splits.parquet",
    output:
        f"{CACHE}/{{shard}}.txt",
    log:
        f"{LOGS}/shard_list/{{dataset}}/{{shard}}.log",
    threads: LIGHT.threads
    resources:
        **LIGHT.resources,
    conda:
        "../envs/tadect.yaml"
    script:
        "../workflow/scripts/shard_list.py"


# The originals are no input, so that deleting them reruns nothing.
rule cache_shard:
    """Decode and resize one shard's images, but for those that are cached already."""
    input:
        examples=lambda w: layout.cached_examples(w.dataset, w.cache),
        phantoms=lambda w: layout.image_phantoms(w.dataset),
    output:
        f"{CACHE}/{{cache}}/{{shard}}.receipt.parquet",
    params:
        image_root=lambda w: layout.image_root(w.dataset),
        settings=lambda w: layout.cache_settings(w.dataset, w.cache),
    log:
        f"{LOGS}/cache_shard/{{dataset}}/{{cache}}/{{shard}}.log",
    threads: LIGHT.threads
    resources:
        **LIGHT.resources,
    conda:
        "../envs/tadect.yaml"
    script:
        "../workflow/scripts/cache_shard.py"


rule shard_done:
    """One shard in every cache that the config needs. Its originals can then be deleted."""
    input:
        lambda w: [
            layout.receipts(w.dataset, cache, [w.shard])[0] for cache in layout.caches(w.dataset)
        ],
    output:
        touch(f"{CACHE}/{{shard}}.done"),
    log:
        f"{LOGS}/shard_done/{{dataset}}/{{shard}}.log",


rule exclusions:
    """List the images that can't be read, and stop if they are too many."""
    input:
        splits=f"{DATA}/splits.parquet",
        receipts=lambda w: layout.receipts(w.dataset, layout.cache(w.dataset)),
    output:
        f"{DATA}/exclusions.parquet",
    log:
        job=f"{LOGS}/exclusions/{{dataset}}.log",
        sheet=f"{DATA}/exclusions.csv",
    threads: LIGHT.threads
    resources:
        **LIGHT.resources,
    conda:
        "../envs/tadect.yaml"
    script:
        "../workflow/scripts/exclusions.py"


rule cache_index:
    """Where each usable image lies in one cache."""
    input:
        exclusions=f"{DATA}/exclusions.parquet",
        receipts=lambda w: layout.receipts(w.dataset, w.cache),
    output:
        f"{CACHE}/{{cache}}/index.parquet",
    wildcard_constraints:
        cache=rf"\d+px[^/]*(?<!{LATERAL})",
    log:
        f"{LOGS}/cache_index/{{dataset}}/{{cache}}.log",
    threads: LIGHT.threads
    resources:
        **LIGHT.resources,
    conda:
        "../envs/tadect.yaml"
    script:
        "../workflow/scripts/cache_index.py"


rule lateral_index:
    """Where each study's lateral lies, if it has one that can be read."""
    input:
        lambda w: layout.receipts(w.dataset, w.cache),
    output:
        f"{CACHE}/{{cache}}/index.parquet",
    wildcard_constraints:
        cache=rf"\d+px{LATERAL}",
    log:
        f"{LOGS}/cache_index/{{dataset}}/{{cache}}.log",
    threads: LIGHT.threads
    resources:
        **LIGHT.resources,
    conda:
        "../envs/tadect.yaml"
    script:
        "../workflow/scripts/lateral_index.py"


rule contact_sheet:
    """A page of cached images, with their boxes, regions and labels."""
    input:
        tables=lambda w: layout.cohort_files(w.dataset) + layout.data_files(w.dataset, "boxes"),
        images=lambda w: layout.cache_index(w.dataset),
    output:
        f"{DATA}/contact_sheet.png",
    params:
        synthetic=lambda w: bool(layout.phantoms(w.dataset)),
    log:
        f"{LOGS}/contact_sheet/{{dataset}}.log",
    threads: LIGHT.threads
    resources:
        **LIGHT.resources,
    conda:
        "../envs/tadect.yaml"
    script:
        "../workflow/scripts/contact_sheet.py"


rule data:
    input:
        [layout.data_files(dataset, "studies") for dataset in layout.converted],
        [f"{RESULTS}/data/{dataset}/contact_sheet.png" for dataset in layout.datasets],
