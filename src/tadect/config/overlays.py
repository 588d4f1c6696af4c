"""Merging of config overlays, and selection of per-modality values."""

from collections.abc import Mapping
from typing import Any, Literal, get_args

Modality = Literal["cxr", "ct"]
MODALITIES: tuple[Modality, ...] = get_args(Modality)


def merge(base: Mapping[str, Any], overlay: Mapping[str, Any]) -> dict[str, Any]:
    """Merge mappings key by key and replace any other value, as Snakemake does."""
    merged = dict(base)
    for key, value in overlay.items():
        both_are_mappings = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        merged[key] = merge(base[key], value) if both_are_mappings else value
    return merged


def for_modality(settings: Mapping[str, Any], modality: Modality) -> dict[str, Any]:
    """Replace each `{cxr: a, ct: b}` by the modality's value. Without one, the key is left out."""
    chosen = {}
    for key, value in settings.items():
        if not isinstance(value, Mapping):
            chosen[key] = value
        elif not value or not set(value) <= set(MODALITIES):
            chosen[key] = for_modality(value, modality)
        elif modality in value:
            chosen[key] = value[modality]
    return chosen
