"""What follows from a config before any job runs: its datasets, caches and analyses."""

from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from tadect.config.analyses import Analyses
from tadect.config.entries import CONSTANT
from tadect.config.run import ImageSettings
from tadect.config.section import Modality, unknown
from tadect.config.workflow import DatasetSettings, WorkflowSettings, validate
from tadect.datasets.cache.naming import LATERAL, cache_name, scaling_note, shard_names
from tadect.datasets.catalog import DATASETS, Fold, base_dataset, describe
from tadect.datasets.raw_tables import edited_digest
from tadect.datasets.sources import check_names, is_set, require
from tadect.methods.registry import Methods
from tadect.schema.errors import InputError
from tadect.schema.paths import ResultsPaths

# Which datasets take part in the workflow, and where each comes from.


class DatasetPlan:
    """The datasets of a config.

    `named` are all that the config mentions, `converted` those that have a source, and `usable`
    those whose images can be read too. The `folds` of a cross-validation are among none of these.
    """

    def __init__(self, settings: WorkflowSettings, paths: ResultsPaths) -> None:
        check_names(settings)
        self.settings, self.paths = settings, paths
        named = {*settings.datasets, *(name for name, methods in settings.runs.items() if methods)}
        self.named = [*(name for name in DATASETS if name in named), *sorted(named - set(DATASETS))]
        # With no dataset at all, everything is planned, so that a dry run shows the whole paper.
        self.converted = [name for name in self.named if is_set(self.source(name))] or self.named
        self.usable = [name for name in self.converted if _image_owner(name) in self.converted]
        count = settings.splits.folds or 0
        self.folds = {
            name: [str(Fold(name, number + 1, count)) for number in range(count)]
            for name in self.converted
            if count and describe(name).reader == "manifest"
        }
        for name in (name for name in settings.scoring.protocols if name not in named):
            message = unknown("dataset", name, self.named)
            raise InputError(f"Invalid config. scoring.protocols: {message}")

    def source(self, dataset: str) -> DatasetSettings:
        known = describe(dataset)
        source = self.settings.datasets.get(base_dataset(dataset)) or DatasetSettings()
        # Stated outright, so that a manifest of volumes is never trained on as radiographs.
        unstated = "modality" in known.keys and not source.modality
        return source.model_copy(update={"modality": known.modality}) if unstated else source

    def modality(self, dataset: str) -> Modality:
        return self.source(dataset).modality or describe(dataset).modality

    def protocol(self, dataset: str) -> str:
        """Return the protocol of the dataset's text metrics. R2Gen's split comes with R2Gen's."""
        default = "r2gen" if self.source(dataset).split_file else "whole"
        return self.settings.scoring.protocols.get(base_dataset(dataset), default)

    def is_synthetic(self, dataset: str) -> bool:
        return self.source(dataset).phantoms is not None

    def phantoms(self, dataset: str) -> list[str]:
        """Return the folder of phantoms that a rule must draw first, if there is one."""
        return [self.paths.phantoms(dataset)] if self.is_synthetic(dataset) else []

    def root(self, dataset: str) -> str:
        return next(iter(self.phantoms(dataset)), str(self.source(dataset).root or ""))

    def image_root(self, dataset: str) -> str:
        return self.root(_image_owner(dataset))

    def image_phantoms(self, dataset: str) -> list[str]:
        return self.phantoms(_image_owner(dataset))

    def edited_tables(self, dataset: str) -> str | None:
        """Return a digest of the download's tables, or None while they are as first converted."""
        source = self.source(dataset)
        if not source.root:
            return None
        return edited_digest(dataset, source.root, source, Path(self.paths.data(dataset)))

    def held_out_files(self, dataset: str) -> list[str]:
        """Return the tables of the studies with boxes, which this dataset must not train on."""
        partner = describe(dataset).held_out
        if partner is None or partner not in self.usable:
            return []
        return self.paths.data_files(partner, "studies", "images")

    def split_settings(self, dataset: str) -> dict[str, Any]:
        """Return only the keys that affect this dataset, so that the others retrain no run."""
        lacks, splits = describe(dataset).lacks, self.settings.splits
        relevant = {
            "deoverlap_by": self.held_out_files(dataset) and splits.deoverlap,
            "validation_share": lacks == "validation" and splits.validation_share,
            "holdout_studies": lacks == "test and validation" and splits.holdout_studies,
            "most_studies": splits.most_studies,
        }
        return {key: value for key, value in relevant.items() if value}

    def require(self, datasets: Iterable[str]) -> None:
        require((name, self.source(name)) for name in sorted(set(datasets)))

    def omissions(self) -> list[str]:
        """Return a note on everything that is left out because a dataset has no root."""
        runs = self.settings.runs
        notes = [
            f"{describe(name).title} is left out, with its runs: `datasets.{name}.root` is not set."
            for name, methods in runs.items()
            if methods and name not in self.converted
        ]
        for name in self.converted:
            dataset = describe(name)
            if runs.get(name) and dataset.held_out and not self.held_out_files(name):
                notes.append(
                    f"`datasets.{dataset.held_out}.root` is not set, so its studies stay in "
                    f"{name}'s training, and its boxes are not tested. Setting it later retrains "
                    f"{name}'s runs."
                )
            if name not in self.usable:
                notes.append(f"{dataset.title} has no images without {dataset.images_of}.")
        return notes


def _image_owner(dataset: str) -> str:
    return describe(dataset).images_of or dataset


# Which image caches each dataset needs, and their files.


class CachePlan:
    """The caches of a config. A `method` of None stands for the top-level image settings."""

    def __init__(self, datasets: DatasetPlan, methods: Methods) -> None:
        self.settings, self.paths = datasets.settings, datasets.paths
        self.datasets, self.methods = datasets, methods
        self._cached_images = cache(self._find_images)

    def name(self, dataset: str, method: str | None = None) -> str:
        return cache_name(self._images(dataset, method), self.datasets.modality(dataset))

    def index(self, dataset: str, method: str | None = None) -> str:
        return self.paths.cache_index(dataset, self.name(dataset, method))

    def lateral_index(self, dataset: str, method: str, source: str) -> list[str]:
        """Return the index of the cache of laterals, if the method trained on `source` uses one."""
        names = self._lateral(dataset, method, source)
        return [self.paths.cache_index(dataset, name) for name in names]

    def inputs(self, dataset: str) -> set[str]:
        """Return what any method takes of this dataset's studies, besides their frontals."""
        methods = (self.methods.get(source, method) for source, method in self._readers(dataset))
        return {name for method in methods for name in method.inputs}

    def needed(self, dataset: str) -> list[str]:
        """Return the names of all caches of the dataset that the config needs."""
        readers = self._readers(dataset)
        frontal = (self.name(dataset, method) for method in (None, *(m for _, m in readers)))
        lateral = (name for source, m in readers for name in self._lateral(dataset, m, source))
        return sorted({*frontal, *lateral})

    def image_settings(self, dataset: str, cache: str) -> dict[str, Any]:
        """Return only the keys that affect this cache: the CT window is nothing to a radiograph."""
        keys = ImageSettings.model_fields if self.datasets.modality(dataset) == "ct" else ["size"]
        images = self._cached_images(dataset, cache).record()
        return {key: value for key, value in images.items() if key in keys}

    def pixels(self, dataset: str, cache: str) -> int:
        """Return the number of pixels that a cache stores for one image or volume."""
        images = self._cached_images(dataset, cache)
        return images.size**2 * (images.slices if self.datasets.modality(dataset) == "ct" else 1)

    def examples(self, dataset: str, cache: str) -> str:
        """Return the path of the table that lists a cache's images."""
        kind = "laterals" if cache.endswith(LATERAL) else "splits"
        return self.paths.data_files(dataset, kind)[0]

    def shards(self, dataset: str) -> list[str]:
        return shard_names(self.settings.cache.shards.get(base_dataset(dataset), 1))

    def receipts(self, dataset: str, cache: str) -> list[str]:
        return [self.paths.shard_receipt(dataset, cache, shard) for shard in self.shards(dataset)]

    def rescaling(self, dataset: str, cache: str, shard: str) -> str:
        """Return a param that fills a shard again if an earlier release scaled its images wrongly.

        For any other shard it repeats the root, and so changes nothing.
        """
        root, examples = self.datasets.image_root(dataset), Path(self.examples(dataset, cache))
        receipt = Path(self.paths.shard_receipt(dataset, cache, shard))
        if (note := scaling_note(receipt)).is_file():
            return note.read_text("utf-8") or root
        if not (receipt.is_file() and examples.is_file() and root and Path(root).exists()):
            return root
        # Imported here, since a dry run otherwise needs no library for images.
        from tadect.datasets.cache.building import note_scaling

        settings = self._cached_images(dataset, cache)
        return note_scaling(examples, Path(root), settings, receipt) or root

    def _images(self, dataset: str, method: str | None) -> ImageSettings:
        own = self.methods.get(dataset, method).images if method else None
        return own or self.methods.shared(dataset).images

    def _find_images(self, dataset: str, cache: str) -> ImageSettings:
        methods = (None, *self.methods.listings)
        method = next(m for m in methods if self.name(dataset, m) == cache.removesuffix(LATERAL))
        return self._images(dataset, method)

    def _lateral(self, dataset: str, method: str, source: str) -> list[str]:
        here, trained = (self.methods.get(name, method) for name in (dataset, source))
        uses_laterals = here.uses_laterals or (
            "lateral" in trained.inputs and here.modality == "cxr"
        )
        return [self.name(dataset, method) + LATERAL] if uses_laterals else []

    def _readers(self, dataset: str) -> list[tuple[str, str]]:
        """Return the methods that are trained or tested on this dataset, each after its own."""
        analyses, boxes = self.settings.analyses, self.settings.evidence.boxes
        tests = [(s, analyses.shifts) for s, to in self.settings.shifts.pairs if to == dataset]
        tests += [(s, analyses.evidence + analyses.cases) for s in boxes if dataset in boxes[s]]
        tested = [(s, m) for s, shown in tests for m in shown if m in self.methods.on(s)]
        trained = (m for m in self.methods if dataset in (m.dataset, *m.domains))
        return tested + [(method.dataset, method.name) for method in trained]


# Which runs each analysis shows, and on which datasets they are tested.

NADM = "nadm"
COMPARED = "compared"
"""The analysis of the methods without a head that Table 3 compares with TA-DECT."""
EVERY_RUN = "runs"
"""The analysis of every run of TA-DECT and its variants."""
NADM_VARIANTS = {
    "nadm_table3": "ablations",
    "nadm_table4": "semantics",
    "nadm_table5": "memory",
    "nadm_table6": "gradients",
    "nadm_figure3": "sizes",
}
"""NADM's analyses of its own variants, each with its key under `nadm_analyses`."""
NADM_COMPARISONS = {
    "nadm_table1": "mimic",
    "nadm_table2": None,
    "nadm_table8": None,
    "nadm_table9": None,
}
"""NADM's analyses of other methods, each with its one dataset, or None for all."""
RETRIEVAL_HEADS = ("guided", "tadect")
"""The row `retrieval` follows the first of these that Table 3 shows, or else its first method."""

MethodsByDataset = dict[str, list[str]]


class Evaluation(NamedTuple):
    """A method that is trained on `source` and tested on `target`."""

    source: str
    method: str
    target: str


class AnalysisPlan:
    def __init__(self, datasets: DatasetPlan, methods: Methods) -> None:
        self.settings, self.datasets, self.methods = datasets.settings, datasets, methods
        self.boxes = {
            source: [name for name in targets if name in datasets.usable]
            for source, targets in self.settings.evidence.boxes.items()
        }
        self.shifts = [
            [source, target]
            for source, target in self.settings.shifts.pairs
            if methods.on(source) and target in datasets.usable
        ]
        self.shown = {name: self._with_head(name) for name in Analyses.model_fields}
        self.shown[EVERY_RUN] = methods.with_evidence
        self.shown[COMPARED] = {
            dataset: methods.with_second_rows(n for n in names if methods.listings[n].compared)
            for dataset, names in methods.without_head.items()
        }
        text = {name: self._nadm_variants(key) for name, key in NADM_VARIANTS.items()}
        text |= {name: self._beside_nadm(only) for name, only in NADM_COMPARISONS.items()}
        text["nadm_table7"] = self._findings_writers("iu")
        text["text_scores"] = self._both_papers()
        self.shown |= {name: self._with_constants(shown) for name, shown in text.items()}
        with_nadm = [dataset for dataset, names in methods.without_head.items() if NADM in names]
        self.shown["nadm_cases"] = {dataset: [NADM] for dataset in with_nadm[:1]}
        self.shown["sweeps"] = methods.where(lambda method: methods.trials(method.name))
        self.shown["cross_validation"] = self._with_constants(
            {name: methods.with_second_rows(methods.on(f[0])) for name, f in datasets.folds.items()}
        )
        self.retrieval = {
            dataset: next((name for name in RETRIEVAL_HEADS if name in names), names[0])
            for dataset, names in self.shown["findings"].items()
        }

    def box_tests(self, analysis: str = "evidence") -> list[Evaluation]:
        pairs = [(source, name) for source, names in self.boxes.items() for name in names]
        return self._evaluations(analysis, pairs)

    def shift_tests(self) -> list[Evaluation]:
        return self._evaluations("shifts", self.shifts)

    def volume_tests(self, analysis: str) -> list[Evaluation]:
        """Return the runs on CT, which has no boxes, so that Figures 3 and 6 show its grid."""
        volumes = [
            name for name in self.methods.with_evidence if self.datasets.modality(name) == "ct"
        ]
        return self._evaluations(analysis, [(name, name) for name in volumes])

    def case_tests(self) -> list[Evaluation]:
        return self.box_tests("cases") + self.volume_tests("cases")

    def report_shifts(self) -> list[tuple[str, str, str, str]]:
        """Return the source, method, run and target of each shift that is scored on its reports."""
        trained = {(m.dataset, m.name) for m in self.methods.all_trained() if not m.has_evidence}
        return [
            (source, method, self.methods.entries.shifted(method, target), target)
            for source, target in self.shifts
            for method in self.settings.analyses.shifts
            if (source, method) in trained
        ]

    def _evaluations(self, analysis: str, pairs: Iterable[Iterable[str]]) -> list[Evaluation]:
        return [
            Evaluation(source, method, target)
            for source, target in pairs
            for method in self.shown[analysis].get(source, ())
        ]

    def _with_head(self, analysis: str) -> MethodsByDataset:
        lists = dict(self.settings.analyses)
        named = list(lists[analysis])
        if analysis == "findings":
            elsewhere = {method for methods in lists.values() for method in methods}
            named += [method for method in self.methods.listings if method not in elsewhere]
        run = self.methods.with_head if analysis == "findings" else self.methods.with_evidence
        # A retraining variant says nothing without a run to compare it with.
        return _among(named, run, fewest=2 if analysis == "retraining" else 1)

    def _nadm_variants(self, key: str) -> MethodsByDataset:
        named = getattr(self.settings.nadm_analyses, key)
        return _among(named, self.methods.without_head, fewest=2)

    def _beside_nadm(self, only: str | None) -> MethodsByDataset:
        """Return the compared methods that generate the same section as NADM."""
        return {
            dataset: [m for m in names if self._section(dataset, m) == self._section(dataset, NADM)]
            for dataset, names in self.shown[COMPARED].items()
            if NADM in names and only in (dataset, None)
        }

    def _findings_writers(self, dataset: str) -> MethodsByDataset:
        methods = self.methods
        names = (*methods.without_head.get(dataset, ()), *methods.with_head.get(dataset, ()))
        writers = methods.writers({dataset: names})[dataset]
        shown = (name for name in writers if self._section(dataset, name) == "findings")
        return {dataset: methods.with_second_rows(shown)}

    def _both_papers(self) -> MethodsByDataset:
        named = self.settings.analyses.text
        return {
            dataset: [
                *self.methods.with_second_rows(
                    name for name in self.methods.with_head.get(dataset, ()) if name in named
                ),
                *self.shown[COMPARED].get(dataset, ()),
            ]
            for dataset in self.datasets.usable
        }

    def _with_constants(self, shown: MethodsByDataset) -> MethodsByDataset:
        """Add a constant report for each section that the methods generate."""
        writers = self.methods.writers(shown)
        return {
            dataset: [
                *names,
                *dict.fromkeys(f"{CONSTANT}_{self._section(dataset, n)}" for n in writers[dataset]),
            ]
            for dataset, names in shown.items()
            if names
        }

    def _section(self, dataset: str, method: str) -> str:
        return self.methods.get(dataset, method).section


def _among(named: Iterable[str], run: Mapping[str, list[str]], fewest: int) -> MethodsByDataset:
    """Return the named methods that are run, for the datasets that have enough of them."""
    shown = {dataset: [m for m in named if m in names] for dataset, names in run.items()}
    return {dataset: names for dataset, names in shown.items() if len(names) >= fewest}


# Everything that the Snakefile and the commands work out from a config, before any job runs.


class Plan:
    def __init__(self, config: Mapping[str, Any], is_stored: bool = False) -> None:
        """A config that a run has stored may have idle entries, since nobody can correct it."""
        self.config, self.settings = config, validate(config)
        self.paths = ResultsPaths.named(self.settings.name)
        self.datasets = datasets = DatasetPlan(self.settings, self.paths)
        self.methods = Methods(
            self.settings, datasets.converted, datasets.usable, datasets.modality, datasets.folds
        )
        if not is_stored:
            self.methods.refuse_idle_entries()
        self.caches = CachePlan(datasets, self.methods)
        self.analyses = AnalysisPlan(datasets, self.methods)

    def run_files(
        self, methods: Mapping[str, Iterable[str]], *names: str, seeds: Iterable[int] = ()
    ) -> list[str]:
        """Return the named files of each dataset's methods, by default for every seed."""
        return [
            f"{self.paths.run(dataset, method, seed)}/{name}"
            for dataset, listed in methods.items()
            for method in listed
            for seed in seeds or self.methods.seeds(method)
            for name in names
        ]
