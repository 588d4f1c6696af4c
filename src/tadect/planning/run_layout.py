"""What the Snakefile asks of the config about runs: where they go, and what each depends on."""

from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from tadect.config.run import TrainingSettings
from tadect.config.workflow import validate
from tadect.planning.data_layout import DataLayout
from tadect.schema.errors import InputError, all_of
from tadect.schema.model_names import repository_of

UNPINNED = "main"


class RunLayout(DataLayout):
    def __init__(self, config: Mapping[str, Any]) -> None:
        super().__init__(validate(config))
        for dataset, methods in self.methods.items():
            for method in methods:
                self._check_decoder(dataset, method)
                self._check_sharding(dataset, method)
                self._check_batch(self.run(dataset, method).training)

    def decoder(self, dataset: str, method: str) -> str:
        return self.model_source(dataset, self.run(dataset, method).model.decoder.weights)[0]

    def decoder_files(self, dataset: str, method: str) -> list[str]:
        return self.model_source(dataset, self.run(dataset, method).model.decoder.weights)[1]

    def model_source(self, dataset: str, weights: str | None) -> tuple[str, list[str]]:
        """Its name or folder, and what a rule must pretrain or fetch first."""
        if weights:
            return str(Path(weights).expanduser()), self.receipt(repository_of(weights))
        return f"{self.results}/decoders/{dataset}", [f"{self.results}/decoders/{dataset}"]

    def vision_files(self, dataset: str, method: str) -> list[str]:
        return self.receipt(self.run(dataset, method).model.vision.repository)

    def receipt(self, repository: str | None) -> list[str]:
        """Named by its revision too, so that another revision is another input."""
        revision = self.settings.revisions.get(repository or "") or UNPINNED
        return [f"{self.results}/models/{repository}@{revision}.json"] if repository else []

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

    def built_in(self, names: Iterable[str]) -> dict[str, list[str]]:
        """Return the param that relabels reports when one of these built-in labelers changes.

        There is none if all are original tools, which would take hours to say the same again.
        """
        from tadect.labelers import LABELERS

        swapped = self.settings.labelers.record()
        identities = [LABELERS[name].identity for name in names if name not in swapped]
        return {"built_in": identities} if identities else {}

    def reader(self) -> str:
        """Return the identity of the labeler that retrieves reports, which is always built in."""
        from tadect.labelers.decisions import READER

        return READER.identity

    def extractors(self, dataset: str, method: str) -> dict[str, Any]:
        return self.originals(self.run(dataset, method).objective.extractors_in_use)

    def require_originals(self) -> None:
        """Their files, that is. `tadect check` also starts them."""
        if names := self.settings.labelers.record():
            from tadect.labelers.choice import chosen_labelers

            chosen = chosen_labelers(names, self.settings.labelers).values()
            all_of(partial(getattr, labeler, "identity") for labeler in chosen)

    def run_files(
        self, methods: Mapping[str, Iterable[str]], *names: str, seeds: Iterable[int] = ()
    ) -> list[str]:
        """The named files of each dataset's methods; by default, of every seed."""
        return [
            f"{self.results}/runs/{dataset}/{method}/seed{seed}/{name}"
            for dataset, trained in methods.items()
            for method in trained
            for seed in seeds or self.seeds_of(method)
            for name in names
        ]

    def batch(self, dataset: str, method: str) -> int:
        """For a run from elsewhere: as many volumes as radiographs would not fit in memory."""
        return self.run(dataset, method).training.micro_batch

    def _check_decoder(self, dataset: str, method: str) -> None:
        own, shared = (self.run(dataset, name).model.decoder for name in (method, None))
        if own.weights is None and not (self.settings.decoder_pretraining and own == shared):
            raise InputError(
                f"Invalid config. Method '{method}' names no `model.decoder.weights`, so one "
                "decoder is pretrained for all methods: set `decoder_pretraining`, and set "
                "`model.decoder` at the top level only."
            )

    def _check_sharding(self, dataset: str, method: str) -> None:
        if self.settings.cluster.shard_decoder and self.run(dataset, method).model.train_decoder:
            raise InputError(
                f"Invalid config. Method '{method}' trains its decoder, and "
                "`cluster.shard_decoder` shards only a frozen one. Turn one of them off."
            )

    def _check_batch(self, training: TrainingSettings) -> None:
        gpus = self.settings.cluster.all_gpus
        if gpus * training.parts(gpus) > training.batch:
            raise InputError(
                f"Invalid config. A batch of {training.batch} leaves one of {gpus} GPUs with an "
                "empty micro-batch. Lower `cluster.gpus`, or raise `training.micro_batch`."
            )
