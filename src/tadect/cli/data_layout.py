"""What the Snakefile asks of the config about datasets: which take part, and where they go."""

from collections.abc import Iterable
from functools import cache
from typing import Any

from tadect.config.overlays import Modality
from tadect.config.run import RunSettings
from tadect.config.workflow import DatasetSettings, WorkflowSettings
from tadect.datasets.cache.naming import cache_name, shard_names
from tadect.datasets.catalog import DATASETS, describe
from tadect.datasets.sources import check_names, is_set, require


class DataLayout:
    def __init__(self, settings: WorkflowSettings) -> None:
        check_names(settings)
        self.settings, self.results = settings, f"results/{settings.name}"
        trained = [name for name, methods in settings.runs.items() if methods]
        named = {*settings.datasets, *trained}
        self.named = [*(name for name in DATASETS if name in named), *sorted(named - set(DATASETS))]
        # With no dataset at all, everything is planned, so that a dry run shows the whole paper.
        given = [name for name in self.named if is_set(self.source(name))] or self.named
        self.converted = given
        self.datasets = [name for name in given if (describe(name).images_of or name) in given]
        self.methods = {name: list(settings.runs[name]) for name in given if name in trained}
        # Each of a thousand jobs asks several times.
        self._run = cache(settings.run)

    def source(self, dataset: str) -> DatasetSettings:
        source, known = self.settings.datasets.get(dataset, DatasetSettings()), describe(dataset)
        # Stated outright, so that a manifest of volumes is never trained on as radiographs.
        unstated = "modality" in known.keys and not source.modality
        return source.model_copy(update={"modality": known.modality}) if unstated else source

    def modality(self, dataset: str) -> Modality:
        return self.source(dataset).modality or describe(dataset).modality

    def run(self, dataset: str, method: str | None) -> RunSettings:
        return self._run(method, self.modality(dataset))

    def require(self, datasets: Iterable[str]) -> None:
        require((name, self.source(name)) for name in sorted(set(datasets)))

    def omissions(self) -> list[str]:
        """What a user who has only some of the datasets goes without."""
        notes = [
            f"{describe(name).title} is left out, with its runs: `datasets.{name}.root` is not set."
            for name, methods in self.settings.runs.items()
            if methods and name not in self.methods
        ]
        for name in self.converted:
            dataset = describe(name)
            if name in self.methods and dataset.held_out and not self.held_out(name):
                notes.append(
                    f"`datasets.{dataset.held_out}.root` is not set, so its studies stay in "
                    f"{name}'s training, and its boxes are not tested. Setting it later retrains "
                    f"{name}'s runs."
                )
            if name not in self.datasets:
                notes.append(f"{dataset.title} has no images without {dataset.images_of}.")
        return notes

    def phantoms(self, dataset: str) -> list[str]:
        """The folder that a rule must draw first, if any."""
        return [f"{self.results}/phantoms/{dataset}"] if self.source(dataset).phantoms else []

    def root(self, dataset: str) -> str:
        return next(iter(self.phantoms(dataset)), str(self.source(dataset).root or ""))

    def image_root(self, dataset: str) -> str:
        return self.root(describe(dataset).images_of or dataset)

    def image_phantoms(self, dataset: str) -> list[str]:
        return self.phantoms(describe(dataset).images_of or dataset)

    def held_out(self, dataset: str) -> str | None:
        partner = describe(dataset).held_out
        return partner if partner in self.datasets else None

    def data_files(self, dataset: str | None, *kinds: str) -> list[str]:
        return [f"{self.results}/data/{dataset}/{kind}.parquet" for kind in kinds if dataset]

    def cohort_files(self, dataset: str) -> list[str]:
        return self.data_files(dataset, "splits", "tuples", "exclusions")

    def split_settings(self, dataset: str) -> dict[str, Any]:
        """Only the keys that act on this dataset, so that the others retrain none of its runs."""
        lacks, splits = describe(dataset).lacks, self.settings.splits
        acting = {
            "deoverlap_by": self.held_out(dataset) and splits.deoverlap,
            "validation_share": lacks == "validation" and splits.validation_share,
            "holdout_studies": lacks == "test and validation" and splits.holdout_studies,
            "most_studies": splits.most_studies,
        }
        return {key: value for key, value in acting.items() if value}

    def cache(self, dataset: str, method: str | None = None) -> str:
        """The name of a method's cache or, for None, of the one that all methods start from."""
        return cache_name(self.run(dataset, method).images, self.modality(dataset))

    def caches(self, dataset: str) -> list[str]:
        """Every cache of the dataset that the config needs."""
        methods = [None, *self.methods.get(dataset, []), *self.visitors(dataset)]
        return sorted({self.cache(dataset, method) for method in methods})

    def visitors(self, dataset: str) -> list[str]:
        """The methods that are trained elsewhere and tested on this dataset."""
        analyses, boxes = self.settings.analyses, self.settings.evidence.boxes
        visits = [(s, analyses.shifts) for s, to in self.settings.shifts.pairs if to == dataset]
        visits += [(s, analyses.evidence + analyses.cases) for s in boxes if dataset in boxes[s]]
        return [m for source, shown in visits for m in shown if m in self.methods.get(source, ())]

    def cache_settings(self, dataset: str, cache: str) -> dict[str, Any]:
        """As for the splits: a change of the CT window is nothing to a radiograph."""
        modality = self.modality(dataset)
        every = (self.run(dataset, m).images for m in (None, *self.settings.methods))
        settings = next(images for images in every if cache_name(images, modality) == cache)
        return settings.record() if modality == "ct" else {"size": settings.size}

    def cache_index(self, dataset: str | None, method: str | None = None) -> list[str]:
        if dataset is None:
            return []
        return [f"{self.results}/cache/{dataset}/{self.cache(dataset, method)}/index.parquet"]

    def shards(self, dataset: str) -> list[str]:
        return shard_names(self.settings.cache.shards.get(dataset, 1))

    def receipts(self, dataset: str, cache: str, shards: Iterable[str] | None = None) -> list[str]:
        folder = f"{self.results}/cache/{dataset}/{cache}"
        return [f"{folder}/{shard}.receipt.parquet" for shard in shards or self.shards(dataset)]

    def uses(self) -> dict[str, dict[str, Any]]:
        """Table 2's view of the config."""
        return {
            name: {
                "modality": self.modality(name),
                "methods": self.methods.get(name, []),
                "set": is_set(self.source(name)),
                "synthetic": bool(self.phantoms(name)),
            }
            for name in self.named
        }
