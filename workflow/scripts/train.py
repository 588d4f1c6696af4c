from pathlib import Path

from tadect.cli.jobs import decoder_of, first_of, logged_to
from tadect.models.hub import fetched
from tadect.training.job import TrainingJob
from tadect.training.launch import launch

with logged_to(snakemake.log[0]):
    job = TrainingJob(
        folder=Path(snakemake.output.checkpoint).parent,
        settings=snakemake.params.settings,
        dataset=snakemake.wildcards.dataset,
        tables=Path(snakemake.input.cohort[0]).parent,
        images=snakemake.input.images[0],
        decoder=decoder_of(snakemake),
        vision=next((fetched(Path(receipt)) for receipt in snakemake.input.vision), None),
        laterals=first_of(snakemake.input.get("laterals", ())),
        semantics=first_of(snakemake.input.get("semantics", ())),
        domains={Path(index).parts[-3]: index for index in snakemake.input.get("domains", ())},
        seed=snakemake.wildcards.seed,
        synthetic=snakemake.params.synthetic,
        modality=snakemake.params.modality,
        # Not params, since they change how a run is trained and not what it is.
        labelers=snakemake.config["labelers"],
        cluster=snakemake.config["cluster"],
        threads=snakemake.threads,
        log=snakemake.log[0],
        config=snakemake.config,
    )
    launch(job)
