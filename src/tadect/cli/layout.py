"""What the Snakefile asks of the config about runs: where they go, and what each depends on."""

from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from tadect.cli.data_layout import DataLayout
from tadect.config.run import RunSettings
from tadect.config.workflow import validate
from tadect.schema.errors import InputError, all_of


class Layout(DataLayout):
    def __init__(self, config: Mapping[str, Any]) -> None:
        super().__init__(validate(config))
        for dataset, methods in self.methods.items():
            for method in methods:
                self._check_decoder(dataset, method)

    def run(self, dataset: str, method: str | None) -> RunSettings:
        return self.settings.run(method, self.modality(dataset))

    def pretrained_here(self, dataset: str, method: str) -> list[str]:
        """The decoder that a rule must pretrain first, if the config names none to download."""
        named = self.run(dataset, method).model.decoder.weights
        return [] if named else [f"{self.results}/decoders/{dataset}"]

    def decoder(self, dataset: str, method: str) -> str:
        named = self.run(dataset, method).model.decoder.weights
        return str(Path(named).expanduser()) if named else self.pretrained_here(dataset, method)[0]

    def pretraining(self, dataset: str) -> dict[str, Any]:
        shared = self.run(dataset, None)
        assert shared.model.decoder.shape and self.settings.decoder_pretraining
        return {
            "section": shared.labels.section,
            "shape": shared.model.decoder.shape.record(),
            "loop": self.settings.decoder_pretraining.record(),
        }

    def originals(self, names: Iterable[str]) -> dict[str, Any]:
        """The settings of those labelers that the config swaps for the original tools."""
        swapped = self.settings.labelers.record()
        # A longer timeout changes no label, so it is no param and retrains nothing.
        return {
            name: {key: value for key, value in swapped[name].items() if key != "timeout_seconds"}
            for name in names
            if name in swapped
        }

    def extractors(self, dataset: str, method: str) -> dict[str, Any]:
        return self.originals(self.run(dataset, method).objective.extractors_in_use)

    def require_originals(self) -> None:
        """Their files, that is. `tadect check` also starts them."""
        if names := self.settings.labelers.record():
            from tadect.labelers.choice import chosen_labelers

            chosen = chosen_labelers(names, self.settings.labelers).values()
            all_of(partial(getattr, labeler, "identity") for labeler in chosen)

    def run_files(self, *names: str, boxed_only: bool = False) -> list[str]:
        """The named files of every run that the config lists."""
        return [
            f"{self.results}/runs/{dataset}/{method}/seed{seed}/{name}"
            for dataset, methods in self.methods.items()
            if self.held_out(dataset) or not boxed_only
            for method in methods
            for seed in self.settings.seeds
            for name in names
        ]

    def scored_files(self, *names: str) -> list[str]:
        """What any table reads, and the named files of every run besides."""
        if not self.methods:
            raise InputError("This target needs runs, but no dataset under `runs` has a root.")
        labels = [path for dataset in self.methods for path in self.cohort_files(dataset)]
        return labels + self.run_files("run.json", "probabilities.parquet", *names)

    def scoring(self) -> dict[str, Any]:
        """The arguments of `Results.described_by`."""
        return {
            "folder": self.results,
            "methods": self.methods,
            "boxed": [dataset for dataset in self.methods if self.held_out(dataset)],
            "seeds": list(self.settings.seeds),
            "scoring": self.settings.scoring.record(),
        }

    def _check_decoder(self, dataset: str, method: str) -> None:
        own, shared = (self.run(dataset, name).model.decoder for name in (method, None))
        if own.weights is None and not (self.settings.decoder_pretraining and own == shared):
            raise InputError(
                f"Invalid config. Method '{method}' names no `model.decoder.weights`, so one "
                "decoder is pretrained for all methods: set `decoder_pretraining`, and set "
                "`model.decoder` at the top level only."
            )
