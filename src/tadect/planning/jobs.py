"""Builds a run's training job, both for its rule and for the commands that plan ahead."""

from pathlib import Path

from tadect.models.hub import fetched_folder
from tadect.planning.inputs import decoder_source, training_inputs
from tadect.planning.plan import Plan
from tadect.schema.paths import RunName
from tadect.training.job import TrainingJob


def training_job(plan: Plan, name: RunName, threads: int = 1) -> TrainingJob:
    """Return a run's job. Its models must be downloaded already, since it names their folders."""
    dataset, method, seed = name
    trained, inputs = plan.methods.trained(dataset, method), training_inputs(plan, dataset, method)
    receipts = [Path(path) for path in inputs["decoder"] if path.endswith(".json")]
    run_dir = plan.paths.run_dir(name)
    return TrainingJob(
        folder=run_dir,
        settings=trained.settings,
        dataset=dataset,
        tables=Path(plan.paths.data(dataset)),
        images=inputs["images"],
        decoder=str(fetched_folder(receipts[0]))
        if receipts
        else decoder_source(plan, dataset, method),
        vision=next((fetched_folder(Path(receipt)) for receipt in inputs["vision"]), None),
        laterals=next(iter(inputs["laterals"]), None),
        semantics=next(iter(inputs["semantics"]), None),
        domains=dict(zip(trained.domains, inputs["domains"], strict=True)),
        seed=seed,
        synthetic=plan.datasets.is_synthetic(dataset),
        modality=trained.modality,
        labelers=plan.settings.labelers,
        cluster=plan.settings.cluster,
        threads=threads,
        log=run_dir / "logs" / "train.log",
        config=dict(plan.config),
    )
