"""The config's sections `methods` and `generators`, resolved to `Method`s."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cache
from typing import Any

from tadect.config.entries import CONSTANT, UNSELECTED
from tadect.config.generators import GeneratorSettings
from tadect.config.overlays import Modality
from tadect.config.run import RunSettings
from tadect.config.workflow import WorkflowSettings
from tadect.methods.base import Method, TrainedMethod
from tadect.methods.constant import ConstantMethod
from tadect.methods.kinds import KINDS
from tadect.methods.unselected import UnselectedMethod
from tadect.schema.paths import RunName


class Methods:
    """The methods that the config runs on `datasets`.

    `with_images` are those of the datasets whose images can be read, and `modality` gives any
    dataset's modality.
    """

    def __init__(
        self,
        settings: WorkflowSettings,
        datasets: Sequence[str],
        with_images: Collection[str],
        modality: Callable[[str], Modality],
    ) -> None:
        self.settings, self.entries = settings, settings.entries()
        self.listings = {name: self.entries.listing(name) for name in self.entries.given}
        self.selecting = settings.selecting()
        self._with_images, self._modality = with_images, modality
        # These are cached, since each of a thousand jobs calls them several times.
        self.get, self._run = cache(self._resolve), cache(settings.run)

        runs = {dataset: list(settings.runs.get(dataset, ())) for dataset in datasets}
        enabled = {name: listing for name, listing in self.listings.items() if listing.enabled}
        listed = {d: [m for m in enabled if d in enabled[m].datasets] for d in datasets}
        self.with_head = {dataset: names for dataset, names in runs.items() if names}
        self.without_head = {dataset: names for dataset, names in listed.items() if names}
        for method in self:
            method.check(settings)

    def __iter__(self) -> Iterator[Method[Any]]:
        for by_dataset in (self.with_head, self.without_head):
            for dataset, names in by_dataset.items():
                yield from (self.get(dataset, name) for name in names)

    def on(self, dataset: str) -> list[str]:
        """Return the names of the methods that the config runs on this dataset."""
        return [*self.with_head.get(dataset, ()), *self.without_head.get(dataset, ())]

    def trained(self, dataset: str, name: str) -> TrainedMethod[Any]:
        method = self.get(dataset, name)
        assert isinstance(method, TrainedMethod)
        return method

    def all_trained(self) -> list[TrainedMethod[Any]]:
        return [method for method in self if isinstance(method, TrainedMethod)]

    def trained_runs(self) -> list[RunName]:
        return [
            RunName(method.dataset, method.name, seed)
            for method in self.all_trained()
            for seed in self.seeds(method.name)
        ]

    def shared(self, dataset: str) -> RunSettings:
        """Return the top-level settings, which all variants of TA-DECT start from."""
        return self._run(None, self._modality(dataset))

    def seeds(self, name: str) -> tuple[int, ...]:
        if name in self.listings:
            return self.listings[name].seeds
        return (1,) if name.startswith(CONSTANT) else self.settings.seeds

    def with_unselected(self, names: Iterable[str]) -> list[str]:
        """Return the names, each followed by its unselected variant if it has one."""
        return [
            variant
            for name in names
            for variant in ([name, name + UNSELECTED] if name in self.selecting else [name])
        ]

    def pattern(self, kind: str) -> str:
        """Return a wildcard constraint that matches the methods of one kind."""
        # A run's file can be asked for by name even where `runs` leaves its method out.
        names = {
            "tadect": list(self.settings.methods),
            "unselected": [name + UNSELECTED for name in self.selecting],
            "constant": [f"{CONSTANT}_findings", f"{CONSTANT}_impression"],
        }.get(kind) or [method.name for method in self if method.kind == kind]
        return "|".join(map(re.escape, dict.fromkeys(names))) or "(?!)"

    def _resolve(self, dataset: str, name: str) -> Method[Any]:
        modality = self._modality(dataset)
        settings: Any
        if name in self.listings:
            settings = self.entries.settings(name, dataset, modality)
        elif name in self.settings.methods:
            settings = self._run(name, modality)
        elif name.startswith(CONSTANT):
            return ConstantMethod(name, dataset, modality, None)
        else:
            selected = self._run(name.removesuffix(UNSELECTED), modality)
            return UnselectedMethod(name, dataset, modality, selected)
        if isinstance(settings, GeneratorSettings):
            others = (d for d in settings.domains if d in self._with_images and d != dataset)
            settings = settings.model_copy(update={"domains": tuple(others)})
        return KINDS[type(settings)](name, dataset, modality, settings)
