CACHE = PATHS.caches("{dataset}")


rule shard_list:
    """The originals of one shard, for a dataset that is too large to hold at once."""
    input:
        splits=f"{DATA}/splits.parquet",
    output:
        f"{CACHE}/{{shard}}.txt",
    log:
        PATHS.log("shard_list/{dataset}/{shard}"),
    threads: LIGHT.threads
    resources:
        **LIGHT.resources,
    conda:
        "../envs/tadect.yaml"
    script:
        "../scripts/shard_list.py"


# The originals are no input, so that deleting them reruns nothing.
rule cache_shard:
    """Decode and resize one shard's images, but for those that are cached already."""
    input:
        examples=lambda w: plan.caches.examples(w.dataset, w.cache),
        phantoms=lambda w: plan.datasets.image_phantoms(w.dataset),
    output:
        PATHS.shard_receipt("{dataset}", "{cache}", "{shard}"),
    params:
        image_root=lambda w: plan.datasets.image_root(w.dataset),
        settings=lambda w: plan.caches.image_settings(w.dataset, w.cache),
        rescaling=lambda w: plan.caches.rescaling(w.dataset, w.cache, w.shard),
    log:
        PATHS.log("cache_shard/{dataset}/{cache}/{shard}"),
    threads: LIGHT.threads
    resources:
        **LIGHT.resources,
    conda:
        "../envs/tadect.yaml"
    script:
        "../scripts/cache_shard.py"


rule shard_done:
    """One shard in every cache that the config needs. Its originals can then be deleted."""
    input:
        lambda w: [
            PATHS.shard_receipt(w.dataset, cache, w.shard) for cache in plan.caches.needed(w.dataset)
        ],
    output:
        touch(f"{CACHE}/{{shard}}.done"),
    log:
        PATHS.log("shard_done/{dataset}/{shard}"),


rule exclusions:
    """List the images that can't be read, and stop if they are too many."""
    input:
        splits=f"{DATA}/splits.parquet",
        receipts=lambda w: plan.caches.receipts(w.dataset, plan.caches.name(w.dataset)),
    output:
        f"{DATA}/exclusions.parquet",
    log:
        job=PATHS.log("exclusions/{dataset}"),
        sheet=f"{DATA}/exclusions.csv",
    threads: LIGHT.threads
    resources:
        **LIGHT.resources,
    conda:
        "../envs/tadect.yaml"
    script:
        "../scripts/exclusions.py"


rule cache_index:
    """Where each usable image lies in one cache."""
    input:
        exclusions=f"{DATA}/exclusions.parquet",
        receipts=lambda w: plan.caches.receipts(w.dataset, w.cache),
    output:
        PATHS.cache_index("{dataset}", "{cache}"),
    wildcard_constraints:
        cache=rf"\d+px[^/]*(?<!{LATERAL})",
    log:
        PATHS.log("cache_index/{dataset}/{cache}"),
    threads: LIGHT.threads
    resources:
        **LIGHT.resources,
    conda:
        "../envs/tadect.yaml"
    script:
        "../scripts/cache_index.py"


rule lateral_index:
    """Where each study's lateral lies, if it has one that can be read."""
    input:
        lambda w: plan.caches.receipts(w.dataset, w.cache),
    output:
        PATHS.cache_index("{dataset}", "{cache}"),
    wildcard_constraints:
        cache=rf"\d+px{LATERAL}",
    log:
        PATHS.log("cache_index/{dataset}/{cache}"),
    threads: LIGHT.threads
    resources:
        **LIGHT.resources,
    conda:
        "../envs/tadect.yaml"
    script:
        "../scripts/lateral_index.py"


rule contact_sheet:
    """A page of cached images, with their boxes, regions and labels."""
    input:
        tables=lambda w: PATHS.cohort(w.dataset) + PATHS.data_files(w.dataset, "boxes"),
        images=lambda w: plan.caches.index(w.dataset),
    output:
        PATHS.contact_sheet("{dataset}"),
    params:
        synthetic=lambda w: plan.datasets.is_synthetic(w.dataset),
    log:
        PATHS.log("contact_sheet/{dataset}"),
    threads: LIGHT.threads
    resources:
        **LIGHT.resources,
    conda:
        "../envs/tadect.yaml"
    script:
        "../scripts/contact_sheet.py"


rule data:
    input:
        [PATHS.data_files(dataset, "studies") for dataset in plan.datasets.converted],
        [PATHS.contact_sheet(dataset) for dataset in plan.datasets.usable],
