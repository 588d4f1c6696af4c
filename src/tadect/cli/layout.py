"""What the Snakefile asks of the config: where things go, and what each rule depends on."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from tadect.config.run import RunSettings
from tadect.config.workflow import DatasetSettings, validate
from tadect.datasets.catalog import DATASETS, check_names, require
from tadect.schema.errors import InputError


class Layout:
    def __init__(self, config: Mapping[str, Any]) -> None:
        self.settings = validate(config)
        check_names(self.settings)
        self.results = f"results/{self.settings.name}"
        self.methods = {name: list(names) for name, names in self.settings.runs.items() if names}
        for dataset, methods in self.methods.items():
            for method in methods:
                self._check_decoder(dataset, method)

    def source(self, dataset: str) -> DatasetSettings:
        return self.settings.datasets.get(dataset, DatasetSettings())

    def require(self, datasets: Iterable[str]) -> None:
        require((name, self.source(name)) for name in sorted(set(datasets)))

    def phantoms(self, dataset: str) -> list[str]:
        """The folder that a rule must draw first, if any."""
        return [f"{self.results}/phantoms/{dataset}"] if self.source(dataset).phantoms else []

    def root(self, dataset: str) -> str:
        return next(iter(self.phantoms(dataset)), str(self.source(dataset).root or ""))

    def data_files(self, dataset: str | None, *kinds: str) -> list[str]:
        return [f"{self.results}/data/{dataset}/{kind}.parquet" for kind in kinds if dataset]

    def held_out_files(self, dataset: str, *kinds: str) -> list[str]:
        return self.data_files(DATASETS[dataset].held_out, *kinds)

    def split_settings(self, dataset: str) -> dict[str, Any]:
        """Only the keys that act on this dataset, so that the others retrain none of its runs."""
        known, splits = DATASETS[dataset], self.settings.splits
        return {
            "deoverlap_by": splits.deoverlap if known.held_out else None,
            "validation_share": splits.validation_share if known.lacks_validation else None,
        }

    def run(self, dataset: str, method: str) -> RunSettings:
        return self.settings.run(method, DATASETS[dataset].modality)

    def pretrained_here(self, dataset: str, method: str) -> list[str]:
        """The decoder that a rule must pretrain first, if the config names none to download."""
        named = self.run(dataset, method).model.decoder.weights
        return [] if named else [f"{self.results}/decoders/{dataset}"]

    def decoder(self, dataset: str, method: str) -> str:
        named = self.run(dataset, method).model.decoder.weights
        return str(Path(named).expanduser()) if named else self.pretrained_here(dataset, method)[0]

    def pretraining(self, dataset: str) -> dict[str, Any]:
        shared = self.settings.run(None, DATASETS[dataset].modality)
        assert shared.model.decoder.shape and self.settings.decoder_pretraining
        return {
            "section": shared.labels.section,
            "shape": shared.model.decoder.shape.record(),
            "loop": self.settings.decoder_pretraining.record(),
        }

    def run_files(self, *names: str, boxed_only: bool = False) -> list[str]:
        """The named files of every run that the config lists."""
        return [
            f"{self.results}/runs/{dataset}/{method}/seed{seed}/{name}"
            for dataset, methods in self.methods.items()
            if DATASETS[dataset].held_out or not boxed_only
            for method in methods
            for seed in self.settings.seeds
            for name in names
        ]

    def scored_files(self, *names: str) -> list[str]:
        """What any table reads, and the named files of every run besides."""
        labels = [path for d in self.methods for path in self.data_files(d, "splits", "tuples")]
        return labels + self.run_files("run.json", "probabilities.parquet", *names)

    def scoring(self) -> dict[str, Any]:
        """The arguments of `Results.described_by`."""
        return {
            "folder": self.results,
            "methods": self.methods,
            "seeds": list(self.settings.seeds),
            "scoring": self.settings.scoring.record(),
        }

    def _check_decoder(self, dataset: str, method: str) -> None:
        own = self.run(dataset, method).model.decoder
        shared = self.settings.run(None, DATASETS[dataset].modality).model.decoder
        if own.weights is None and not (self.settings.decoder_pretraining and own == shared):
            raise InputError(
                f"Invalid config. Method '{method}' names no `model.decoder.weights`, so one "
                "decoder is pretrained for all methods: set `decoder_pretraining`, and set "
                "`model.decoder` at the top level only."
            )


def results_name(overlays: Iterable[Path], overrides: Mapping[str, Any], default: str) -> str:
    """An overlay without a `name` is named after its file, so it replaces no other results."""
    stems = [Path(path).stem for path in overlays]
    return str(overrides.get("name", stems[-1] if stems else default))
