"""Which datasets take part in the workflow, and where each comes from."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from tadect.config.overlays import Modality
from tadect.config.workflow import DatasetSettings, WorkflowSettings
from tadect.datasets.catalog import DATASETS, describe
from tadect.datasets.raw_tables import edited_digest
from tadect.datasets.sources import check_names, is_set, require
from tadect.schema.paths import ResultsPaths


class DatasetPlan:
    """The datasets of a config.

    `named` are all that the config mentions, `converted` those that have a source, and `usable`
    those whose images can be read too.
    """

    def __init__(self, settings: WorkflowSettings, paths: ResultsPaths) -> None:
        check_names(settings)
        self.settings, self.paths = settings, paths
        named = {*settings.datasets, *(name for name, methods in settings.runs.items() if methods)}
        self.named = [*(name for name in DATASETS if name in named), *sorted(named - set(DATASETS))]
        # With no dataset at all, everything is planned, so that a dry run shows the whole paper.
        self.converted = [name for name in self.named if is_set(self.source(name))] or self.named
        self.usable = [name for name in self.converted if _image_owner(name) in self.converted]

    def source(self, dataset: str) -> DatasetSettings:
        source, known = self.settings.datasets.get(dataset) or DatasetSettings(), describe(dataset)
        # Stated outright, so that a manifest of volumes is never trained on as radiographs.
        unstated = "modality" in known.keys and not source.modality
        return source.model_copy(update={"modality": known.modality}) if unstated else source

    def modality(self, dataset: str) -> Modality:
        return self.source(dataset).modality or describe(dataset).modality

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
