"""Whether a model's name stands for a folder, or for a repository on the Hugging Face hub."""

import re
from pathlib import Path

VISION_SCHEMES = ("hf-hub:", "local-dir:", "timm:", "biovil:")


def in_transformers_format(weights: str | None) -> bool:
    """A vision encoder's name without a scheme is a `transformers` repository or folder."""
    return bool(weights) and not str(weights).startswith(VISION_SCHEMES)


def is_folder(name: str) -> bool:
    return name.startswith(("/", ".", "~")) or Path(name).exists()


def repository_of(name: str | None) -> str | None:
    return None if name is None or is_folder(name) else name


def is_hub_run(name: str) -> bool:
    """Tell whether a run's name is `owner/name`. A mistyped longer path never reaches the hub."""
    return bool(re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name)) and not Path(name).exists()
