"""The entries under `generators`, each of which can inherit from another through `like`."""

from collections.abc import Iterable, Mapping
from functools import reduce
from typing import Any

from tadect.config.generators import UNTRAINED, AnySettings, GeneratorSettings, Listing
from tadect.config.overlays import Modality, for_modality, merge
from tadect.config.section import unknown

Raw = Mapping[str, Any]
CONSTANT = "constant"
UNSELECTED = "_unselected"
"""The suffix of a method's name for its reports before candidate selection."""


class Entries:
    def __init__(self, defaults: Raw, entries: Mapping[str, Raw]) -> None:
        self.defaults, self.given = defaults, dict(entries)

    def add_shifted(self, methods: Iterable[str], pairs: Iterable[tuple[str, str]]) -> None:
        """Give each method that is fine-tuned on a shift's target a variant that is not."""
        for method in (name for name in methods if name in self.given):
            for target in self._resolved(method).get("domains", ()):
                trained = self.listing(method).datasets
                if sources := [s for s, to in pairs if to == target and s in trained]:
                    domains = [name for name in self._resolved(method)["domains"] if name != target]
                    variant = {"like": method, "domains": domains, "datasets": sources}
                    self.given[f"{method}_without_{target}"] = variant | {"compared": False}

    def shifted(self, method: str, target: str) -> str:
        return variant if (variant := f"{method}_without_{target}") in self.given else method

    def listing(self, name: str) -> Listing:
        resolved = self._resolved(name)
        merged = merge(self.defaults, resolved)
        if (kind := resolved.get("architecture")) in UNTRAINED:
            origin = "zero-shot" if kind == "zero_shot" else "outputs as given"
            merged |= {"seeds": [1], "origin": resolved.get("origin", origin)}
        return Listing.model_validate(
            {k: v for k, v in merged.items() if k in Listing.model_fields}
        )

    def settings(self, name: str, dataset: str, modality: Modality) -> AnySettings:
        resolved = self._resolved(name)
        kind = UNTRAINED.get(resolved.get("architecture", ""), GeneratorSettings)
        inapplicable = set(GeneratorSettings.model_fields) - set(kind.model_fields)
        merged = {k: v for k, v in self.defaults.items() if k not in inapplicable}
        # A parent's `by_dataset` is applied first, so that a child's own keys override it.
        for entry in self._lineage(name):
            merged = merge(merged, entry)
            merged = merge(merged, merged.pop("by_dataset", {}).get(dataset, {}))
        listing_keys = {"like", "by_dataset", *Listing.model_fields}
        kept = {key: value for key, value in merged.items() if key not in listing_keys}
        settings = kind.model_validate(for_modality(kept, modality))
        settings.check_architecture()
        return settings

    def named_datasets(self, name: str) -> list[str]:
        resolved = self._resolved(name)
        return [
            *self.listing(name).datasets,
            *resolved.get("domains", ()),
            *resolved.get("by_dataset", ()),
        ]

    def _resolved(self, name: str) -> dict[str, Any]:
        return reduce(merge, self._lineage(name), {})

    def _lineage(self, name: str, seen: tuple[str, ...] = ()) -> list[Raw]:
        """Return the entry's ancestors, the oldest first, and then the entry itself."""
        if name not in self.given:
            raise ValueError(f"like: {unknown('generator', name, self.given)}")
        if name in seen:
            raise ValueError(f"like: it leads back to {name}. Remove one of the links")
        parent = self.given[name].get("like")
        return [*(self._lineage(parent, (*seen, name)) if parent else ()), self.given[name]]
