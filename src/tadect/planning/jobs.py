"""The job that the workflow would start for a run, for commands that only look ahead."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from tadect.config.generators import GeneratorSettings
from tadect.models.hub import fetched
from tadect.planning.generator_layout import GeneratorLayout
from tadect.training.job import TrainingJob


class RunName(NamedTuple):
    dataset: str
    method: str
    seed: int

    @classmethod
    def of(cls, wildcards: Mapping[str, str]) -> "RunName":
        return cls(wildcards["dataset"], wildcards["method"], int(wildcards["seed"]))

    def __str__(self) -> str:
        return f"{self.dataset}/{self.method}/seed{self.seed}"

    def folder(self, layout: GeneratorLayout) -> Path:
        return Path(layout.results, "runs", str(self))


def trained_runs(layout: GeneratorLayout) -> list[RunName]:
    """Return every run that the config trains."""
    pairs = [(dataset, m) for dataset, methods in layout.methods.items() for m in methods]
    pairs += layout.every(GeneratorSettings)
    return [RunName(*pair, seed) for pair in pairs for seed in layout.seeds_of(pair[1])]


def settings_of(layout: GeneratorLayout, name: RunName) -> Any:
    of_its_kind = layout.trained if name.method in layout.listings else layout.run
    return of_its_kind(name.dataset, name.method)


def training_job(layout: GeneratorLayout, config: Mapping[str, Any], name: RunName) -> TrainingJob:
    """The models must have been fetched, since the job names their folders."""
    dataset, method, seed = name
    if method in layout.listings:
        inputs = layout.training_inputs(dataset, method)
        decoder = layout.language_model(dataset, method)[0]
    else:
        inputs = {"decoder": layout.decoder_files(dataset, method)}
        inputs["vision"] = layout.vision_files(dataset, method)
        decoder = layout.decoder(dataset, method)
    receipts = [Path(path) for path in inputs["decoder"] if path.endswith(".json")]
    return TrainingJob(
        folder=name.folder(layout),
        settings=settings_of(layout, name),
        dataset=dataset,
        tables=Path(layout.cohort_files(dataset)[0]).parent,
        images=Path(layout.cache_index(dataset, method)[0]),
        decoder=str(fetched(receipts[0])) if receipts else decoder,
        vision=next((fetched(Path(receipt)) for receipt in inputs["vision"]), None),
        laterals=next(iter(inputs.get("laterals", ())), None),
        semantics=next(iter(inputs.get("semantics", ())), None),
        domains={Path(index).parts[-3]: index for index in inputs.get("domains", ())},
        seed=seed,
        synthetic=bool(layout.phantoms(dataset)),
        modality=layout.modality(dataset),
        labelers=layout.settings.labelers,
        cluster=layout.settings.cluster,
        threads=1,
        log=name.folder(layout) / "logs" / "train.log",
        config=dict(config),
    )
