"""Whether each model can be built and its weights had. Nothing large is downloaded."""

import logging
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from huggingface_hub import get_hf_file_metadata, hf_hub_url, try_to_load_from_cache

from tadect.config.run import VisionSettings
from tadect.models.hub import BIOVIL_FILE
from tadect.schema.errors import InputError, all_of
from tadect.schema.model_names import in_transformers_format, is_folder

log = logging.getLogger(__name__)

Revisions = Mapping[str, str | None]
Towers = Sequence[tuple[str, VisionSettings, int]]
"""Each with the key that names it, and the size of its images."""
HUB_SECONDS = 8
CLIP_WEIGHTS = ("open_clip_model.safetensors", "open_clip_pytorch_model.bin")
DECODER_WEIGHTS = tuple(
    name + index
    for name in ("model.safetensors", "pytorch_model.bin")
    for index in ("", ".index.json")
)
TOKENIZERS = ("tokenizer.json", "tokenizer.model", "vocab.json")


def check_weights(towers: Towers, decoders: Mapping[str, str], revisions: Revisions) -> str:
    """`decoders` has each language model's name, and the key that named it."""
    named = {tower.weights: key for key, tower, _ in reversed(towers) if tower.weights}
    steps = [
        *(
            partial(_tower, name, f"{key}.weights", revisions)
            for name, key in sorted(named.items())
        ),
        *(partial(_decoder, name, key, revisions) for name, key in sorted(decoders.items())),
    ]
    return "; ".join(all_of(steps)) or "none to download"


def check_towers(named: Towers) -> str:
    """Builds each tower without weights, and so also tries the installed torch."""
    import torch

    towers = {repr(one[1:]): one[1:] for one in named}
    all_of(partial(_build, *tower) for tower in towers.values())
    if not torch.cuda.is_available():
        log.warning("This machine has no GPU. That is fine for a login node, or for small models.")
    return f"torch {torch.__version__} builds {len(towers)}; {torch.cuda.device_count()} GPUs here"


def _build(settings: VisionSettings, size: int) -> None:
    import torch

    from tadect.models.vision import VisionTower

    stored: Any = False
    if in_transformers_format(settings.weights):
        from tadect.models.transformers_encoder import encoder_config

        try:
            source = str(Path(str(settings.weights)).expanduser())
            stored = encoder_config(source, settings.layers).to_dict()
        except (OSError, ValueError) as error:
            raise InputError(
                f"The config of {settings.weights} can't be read ({str(error).splitlines()[0]}). "
                "Check `model.vision.weights`."
            ) from error
    try:
        with torch.device("meta"):
            VisionTower(settings, size, stored)(torch.zeros(1, size, size))
    except (TypeError, RuntimeError, AssertionError) as error:
        name = settings.weights if stored else settings.architecture
        raise InputError(
            f"{name} can't read {size} px images ({str(error).splitlines()[0]}). "
            "Check `model.vision.options` and `images.size`."
        ) from error


def _tower(name: str, key: str, revisions: Revisions) -> str:
    if in_transformers_format(name):
        if is_folder(name):
            needs = [("config.json",), ("preprocessor_config.json",), DECODER_WEIGHTS]
            return _in_folder(Path(name).expanduser(), needs, key)
        return _on_hub(name, DECODER_WEIGHTS, key, revisions.get(name))
    scheme, place = name.split(":", 1)
    if scheme == "biovil":
        if is_folder(place):
            return _in_folder(Path(place).expanduser(), [(BIOVIL_FILE,)], key)
        return _on_hub(place, [BIOVIL_FILE], key, revisions.get(place))
    if scheme == "local-dir":
        return _in_folder(Path(place).expanduser(), [("open_clip_config.json",), CLIP_WEIGHTS], key)
    if scheme == "hf-hub":
        return _on_hub(place, CLIP_WEIGHTS, key, revisions.get(place))
    import timm

    try:
        repository = getattr(timm.get_pretrained_cfg(place), "hf_hub_id", None)
    except RuntimeError:
        repository = None
    if repository is None:
        raise InputError(f"{key}: timm has no weights named '{place}'. Check the name.")
    return _on_hub(repository, DECODER_WEIGHTS, key, revisions.get(f"timm/{place}"))


def _decoder(name: str, key: str, revisions: Revisions) -> str:
    if is_folder(name):
        return _in_folder(
            Path(name).expanduser(), [("config.json",), DECODER_WEIGHTS, TOKENIZERS], key
        )
    return _on_hub(name, DECODER_WEIGHTS, key, revisions.get(name))


def _in_folder(folder: Path, needs: Sequence[Sequence[str]], key: str) -> str:
    if absent := [n[0] for n in needs if not any((folder / name).is_file() for name in n)]:
        raise InputError(f"{folder} has no {' or '.join(absent)}. Set `{key}` to a whole download.")
    return f"{folder} is on disk"


def _on_hub(repository: str, files: Sequence[str], key: str, revision: str | None) -> str:
    """Asks for a weights file's size, since a gated model shows anyone its page."""
    for name in files:
        if "/" in repository and isinstance(
            try_to_load_from_cache(repository, name, revision=revision), str
        ):
            return f"{repository} is downloaded"
    for name in files:
        try:
            get_hf_file_metadata(
                hf_hub_url(repository, name, revision=revision), timeout=HUB_SECONDS
            )
            return f"{repository} can be downloaded"
        except Exception as error:  # The hub's client raises errors of two libraries.
            cause = type(error).__name__
            if "EntryNotFound" not in cause:
                break
    raise InputError(
        f"{repository} is not downloaded, and can't be ({cause}). Check `{key}`. For a gated "
        "model, accept its terms on huggingface.co and run `hf auth login`. Without internet, "
        "download it elsewhere and name its folder."
    )
