"""The entries under `generators`, with what each takes from the one that it is `like`."""

from collections.abc import Iterable, Mapping
from functools import reduce
from typing import Any

from tadect.config.architectures import NEEDS
from tadect.config.generators import UNTRAINED, AnySettings, GeneratorSettings, Listing
from tadect.config.overlays import Modality, for_modality, merge
from tadect.config.section import unknown

Raw = Mapping[str, Any]
CONSTANT = "constant"
UNSELECTED = "_unselected"
"""Added to a method's name for its reports as they were before selection."""


class Entries:
    def __init__(self, defaults: Raw, given: Mapping[str, Raw]) -> None:
        self.defaults, self.given = defaults, dict(given)

    def add_shifted(self, methods: Iterable[str], pairs: Iterable[tuple[str, str]]) -> None:
        """A method that is tuned on a shift's target gets a twin that is not."""
        for method in (name for name in methods if name in self.given):
            for target in self._own(method).get("domains", ()):
                trained = self.listing(method).datasets
                if sources := [s for s, to in pairs if to == target and s in trained]:
                    domains = [name for name in self._own(method)["domains"] if name != target]
                    twin = {"like": method, "domains": domains, "datasets": sources}
                    self.given[f"{method}_without_{target}"] = twin | {"compared": False}

    def shifted(self, method: str, target: str) -> str:
        return twin if (twin := f"{method}_without_{target}") in self.given else method

    def listing(self, name: str) -> Listing:
        own = self._own(name)
        whole = merge(self.defaults, own)
        if (kind := own.get("architecture")) in UNTRAINED:
            origin = "zero-shot" if kind == "zero_shot" else "outputs as given"
            whole |= {"seeds": [1], "origin": own.get("origin", origin)}
        return Listing.model_validate({k: v for k, v in whole.items() if k in Listing.model_fields})

    def settings(self, name: str, dataset: str, modality: Modality) -> AnySettings:
        own = self._own(name)
        kind = UNTRAINED.get(own.get("architecture", ""), GeneratorSettings)
        foreign = set(GeneratorSettings.model_fields) - set(kind.model_fields)
        whole = {k: v for k, v in self.defaults.items() if k not in foreign}
        # Each entry's `by_dataset` is applied before the keys of the entry that is like it.
        for entry in self._lineage(name):
            whole = merge(whole, entry)
            whole = merge(whole, whole.pop("by_dataset", {}).get(dataset, {}))
        apart = {"like", "by_dataset", *Listing.model_fields}
        kept = {key: value for key, value in whole.items() if key not in apart}
        settings = kind.model_validate(for_modality(kept, modality))
        if isinstance(settings, GeneratorSettings):
            _ = settings.options
            for key in NEEDS.get(settings.architecture, ()):
                if getattr(settings, key) is None:
                    raise ValueError(f"{settings.architecture} needs `{key}`")
        return settings

    def named_datasets(self, name: str) -> list[str]:
        own = self._own(name)
        return [*self.listing(name).datasets, *own.get("domains", ()), *own.get("by_dataset", ())]

    def _own(self, name: str) -> dict[str, Any]:
        return reduce(merge, self._lineage(name), {})

    def _lineage(self, name: str, seen: tuple[str, ...] = ()) -> list[Raw]:
        """Return the entries that it descends from, the oldest first, and then its own."""
        if name not in self.given:
            raise ValueError(f"like: {unknown('generator', name, self.given)}")
        if name in seen:
            raise ValueError(f"like: it leads back to {name}. Remove one of the links")
        parent = self.given[name].get("like")
        return [*(self._lineage(parent, (*seen, name)) if parent else ()), self.given[name]]
