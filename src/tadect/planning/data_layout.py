"""What the Snakefile asks of the config about datasets: which take part, and where they go."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from tadect.config.entries import CONSTANT
from tadect.config.generators import AnySettings, GeneratorSettings
from tadect.config.overlays import Modality
from tadect.config.run import ImageSettings, RunSettings
from tadect.config.workflow import DatasetSettings, WorkflowSettings
from tadect.datasets.cache.naming import LATERAL, cache_name, shard_names
from tadect.datasets.catalog import DATASETS, describe
from tadect.datasets.raw_tables import edited_digest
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
        self.entries = settings.entries()
        self.listings = {name: self.entries.listing(name) for name in self.entries.given}
        listed = (
            (name, [m for m, own in self.listings.items() if own.enabled and name in own.datasets])
            for name in given
        )
        self.generators = {name: methods for name, methods in listed if methods}
        # Each of a thousand jobs asks several times.
        self._run, self.generator = cache(settings.run), cache(self._generator)

    def source(self, dataset: str) -> DatasetSettings:
        source, known = self.settings.datasets.get(dataset, DatasetSettings()), describe(dataset)
        # Stated outright, so that a manifest of volumes is never trained on as radiographs.
        unstated = "modality" in known.keys and not source.modality
        return source.model_copy(update={"modality": known.modality}) if unstated else source

    def modality(self, dataset: str) -> Modality:
        return self.source(dataset).modality or describe(dataset).modality

    def run(self, dataset: str, method: str | None) -> RunSettings:
        return self._run(method, self.modality(dataset))

    def _generator(self, dataset: str, method: str) -> AnySettings:
        """Its `domains` become those to train on first: the others that have a root."""
        found = self.entries.settings(method, dataset, self.modality(dataset))
        if not isinstance(found, GeneratorSettings):
            return found
        domains = tuple(name for name in found.domains if name in self.datasets and name != dataset)
        return found.model_copy(update={"domains": domains})

    def images(self, dataset: str, method: str | None) -> ImageSettings:
        """A method's or, for None, those that all methods start from."""
        if method not in self.listings:
            return self.run(dataset, method).images
        return getattr(self.generator(dataset, method), "images", None) or self.images(
            dataset, None
        )

    def seeds_of(self, method: str) -> tuple[int, ...]:
        if method in self.listings:
            return self.listings[method].seeds
        return (1,) if method.startswith(CONSTANT) else self.settings.seeds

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

    def edited_tables(self, dataset: str) -> str | None:
        """Return a digest of the download's tables, or None while they are as first converted."""
        source = self.source(dataset)
        if not source.root:
            return None
        return edited_digest(dataset, source.root, source, Path(self.results, "data", dataset))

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
        return cache_name(self.images(dataset, method), self.modality(dataset))

    def caches(self, dataset: str) -> list[str]:
        """Every cache of the dataset that the config needs."""
        methods = [None, *self.methods.get(dataset, []), *self.visitors(dataset)]
        methods += self.generators.get(dataset, [])
        laterals = (name for method in methods for name in self.lateral_caches(dataset, method))
        return sorted({*(self.cache(dataset, method) for method in methods), *laterals})

    def lateral_caches(self, dataset: str, method: str | None) -> list[str]:
        views = getattr(self.images(dataset, method), "views", "frontal")
        wanted = views != "frontal" and self.modality(dataset) == "cxr"
        return [self.cache(dataset, method) + LATERAL] * wanted

    def visitors(self, dataset: str) -> list[str]:
        """The methods that are trained elsewhere and tested on this dataset."""
        analyses, boxes = self.settings.analyses, self.settings.evidence.boxes
        visits = [(s, analyses.shifts) for s, to in self.settings.shifts.pairs if to == dataset]
        visits += [(s, analyses.evidence + analyses.cases) for s in boxes if dataset in boxes[s]]
        found = [m for source, shown in visits for m in shown if m in self.trained_on(source)]
        for source, methods in self.generators.items():
            found += [
                m for m in methods if dataset in getattr(self.generator(source, m), "domains", ())
            ]
        return found

    def trained_on(self, dataset: str) -> list[str]:
        return [*self.methods.get(dataset, ()), *self.generators.get(dataset, ())]

    def cache_settings(self, dataset: str, cache: str) -> dict[str, Any]:
        """As for the splits: a change of the CT window is nothing to a radiograph."""
        modality = self.modality(dataset)
        every = (self.images(dataset, m) for m in (None, *self.settings.methods, *self.listings))
        found = next(
            one for one in every if cache_name(one, modality) == cache.removesuffix(LATERAL)
        )
        keys = ImageSettings.model_fields if modality == "ct" else ["size"]
        return {key: value for key, value in found.record().items() if key in keys}

    def cached_examples(self, dataset: str, cache: str) -> str:
        """Return the path of the table that lists a cache's images."""
        return self.data_files(dataset, "laterals" if cache.endswith(LATERAL) else "splits")[0]

    def cache_index(self, dataset: str | None, method: str | None = None) -> list[str]:
        if dataset is None:
            return []
        return [self.index_of(dataset, self.cache(dataset, method))]

    def index_of(self, dataset: str, cache: str) -> str:
        return f"{self.results}/cache/{dataset}/{cache}/index.parquet"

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
                "methods": self.trained_on(name),
                "set": is_set(self.source(name)),
                "synthetic": bool(self.phantoms(name)),
            }
            for name in self.named
        }
