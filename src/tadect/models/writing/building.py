"""Builds, saves and loads generators."""

from importlib import import_module
from pathlib import Path

from tadect.config.generators import GeneratorSettings
from tadect.models.checkpoint import load_strict, read_checkpoint, save_checkpoint
from tadect.models.device import Device
from tadect.models.vision import vision_metadata
from tadect.models.writing.generator import Generator, Sources


def build(settings: GeneratorSettings, sources: Sources) -> Generator:
    """Instantiate the class `Model` of the module that `settings.architecture` names."""
    name = settings.architecture
    module = "nadm.model" if name == "nadm" else f"baselines.{name}"
    return import_module(f"tadect.models.{module}").Model(settings, sources)


def save_generator(model: Generator, sources: Sources, path: Path) -> None:
    description = {"settings": model.settings.model_dump(mode="json"), "words": list(sources.words)}
    save_checkpoint(model.own_weights(), description | vision_metadata(model), path)


def load_generator(path: Path, decoder: str | None, device: Device) -> Generator:
    weights, description = read_checkpoint(path)
    settings = GeneratorSettings.model_validate(description["settings"])
    vision = description.get("vision_config", False)
    model = build(settings, Sources(description["words"], decoder, device.dtype, vision))
    load_strict(model, weights, path, model.own_weights())
    return model.to(device.name).eval()
