"""Whether a model's name stands for a folder, or for a repository on the Hugging Face hub."""

from pathlib import Path


def is_folder(name: str) -> bool:
    return name.startswith(("/", ".", "~")) or Path(name).exists()


def repository_of(name: str | None) -> str | None:
    return None if name is None or is_folder(name) else name
