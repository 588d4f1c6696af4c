"""What the Snakefile asks of the config about the methods that only write reports."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from tadect.config.entries import UNSELECTED
from tadect.config.generators import GeneratorSettings, OutputsSettings, ZeroShotSettings
from tadect.config.run import VisionSettings
from tadect.planning.run_layout import RunLayout
from tadect.schema.errors import InputError
from tadect.schema.model_names import repository_of


class GeneratorLayout(RunLayout):
    def __init__(self, config: Mapping[str, Any]) -> None:
        super().__init__(config)
        for dataset, method in self.every(GeneratorSettings):
            own = self.trained(dataset, method)
            if own.decoder and not own.decoder.weights:
                self._check_pretraining(dataset, method, "decoder.weights")
            if own.domains and own.architecture == "nadm":
                raise InputError(f"Invalid config. generators.{method}: nadm takes no `domains`.")
        for dataset, method in self.every(ZeroShotSettings):
            if not self.zero_shot(dataset, method).weights:
                self._check_pretraining(dataset, method, "weights")

    def every(self, kind: type) -> list[tuple[str, str]]:
        """Each dataset and method whose settings are of this kind."""
        pairs = ((dataset, m) for dataset, methods in self.generators.items() for m in methods)
        return [pair for pair in pairs if isinstance(self.generator(*pair), kind)]

    def trained(self, dataset: str, method: str) -> GeneratorSettings:
        found = self.generator(dataset, method)
        assert isinstance(found, GeneratorSettings)
        return found

    def zero_shot(self, dataset: str, method: str) -> ZeroShotSettings:
        found = self.generator(dataset, method)
        assert isinstance(found, ZeroShotSettings)
        return found

    def outputs(self, dataset: str, method: str) -> OutputsSettings:
        found = self.generator(dataset, method)
        assert isinstance(found, OutputsSettings)
        return found

    def method_patterns(self) -> dict[str, str]:
        """For the rules' wildcards, since each kind of method has rules of its own."""
        kinds = {
            "trained": GeneratorSettings,
            "zero_shot": ZeroShotSettings,
            "outputs": OutputsSettings,
        }
        names = {name: [m for _, m in self.every(kind)] for name, kind in kinds.items()}
        names["tadect"] = list(self.settings.methods)
        names["unselected"] = [method + UNSELECTED for method in self.settings.selecting()]
        return {kind: _any_of(methods) for kind, methods in names.items()}

    def language_model(self, dataset: str, method: str) -> tuple[str | None, list[str]]:
        """The name or folder of the method's, if it has one, and what a rule must make first."""
        own = self.generator(dataset, method)
        source = own.decoder if isinstance(own, GeneratorSettings) else own
        return self.model_source(dataset, source.weights) if source else (None, [])  # type: ignore[union-attr]

    def generator_inputs(
        self, dataset: str, method: str, tested_on: str | None = None
    ) -> dict[str, Any]:
        """Those of a rule that runs the method's model."""
        data = tested_on or dataset
        inputs: dict[str, Any] = {
            "cohort": self.cohort_files(data),
            "images": self.cache_index(data, method),
            "decoder": self.language_model(dataset, method)[1],
        }
        return inputs | {
            "laterals": [self.index_of(data, c) for c in self.lateral_caches(data, method)]
        }

    def training_inputs(self, dataset: str, method: str) -> dict[str, Any]:
        own = self.trained(dataset, method)
        semantics = f"{self.results}/semantics/{dataset}/{own.text.section}.parquet"
        return self.generator_inputs(dataset, method) | {
            "vision": self.receipt(own.vision.repository if own.vision else None),
            "semantics": [semantics] * (own.architecture == "nadm"),
            "domains": [self.cache_index(name, method)[0] for name in own.domains],
            "domain_cohorts": [path for name in own.domains for path in self.cohort_files(name)],
        }

    def models(self) -> tuple[list[tuple[str, VisionSettings, int]], dict[str, str]]:
        """Each tower with its key and its images' size; and each language model's key, by name."""
        runs = [self.run(name, m) for name, methods in self.methods.items() for m in methods]
        towers = [("model.vision", run.model.vision, run.images.size) for run in runs]
        decoders = {run.model.decoder.weights: "model.decoder.weights" for run in runs}
        decoders[self.settings.semantics.judge] = "semantics.judge"
        for dataset, method in self.every(ZeroShotSettings):
            decoders[self.zero_shot(dataset, method).weights] = f"generators.{method}.weights"
        for dataset, method in self.every(GeneratorSettings):
            own, key = self.trained(dataset, method), f"generators.{method}"
            decoders.setdefault(
                own.decoder.weights if own.decoder else None, f"{key}.decoder.weights"
            )
            towers += [(f"{key}.vision", own.vision, own.images.seen)] if own.vision else []
        return towers, {name: key for name, key in decoders.items() if name}

    def semantics(self) -> dict[str, Any]:
        given = self.settings.semantics
        radgraph = self.settings.scorers.record().get("radgraph") if given.radgraph else None
        return {"radgraph": radgraph, "judge": given.judge}

    def judge_files(self) -> list[str]:
        return self.receipt(repository_of(self.settings.semantics.judge))

    def output_files(self, dataset: str, method: str) -> list[str]:
        own = self.outputs(dataset, method)
        for path in filter(None, (own.file, own.references)):
            if not path.is_file():
                raise InputError(f"{path} does not exist. Mend `generators.{method}`.")
        return [str(path) for path in (own.file, own.references) if path]

    def _check_pretraining(self, dataset: str, method: str, key: str) -> None:
        if not (self.settings.decoder_pretraining and self.run(dataset, None).model.decoder.shape):
            raise InputError(
                f"Invalid config. generators.{method}.{key} is null, so a decoder is pretrained "
                "for it: set `decoder_pretraining` and `model.decoder.shape`."
            )


def _any_of(names: Iterable[str]) -> str:
    return "|".join(map(re.escape, dict.fromkeys(names))) or "(?!)"
