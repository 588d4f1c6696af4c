"""Synthetic chests with findings at known locations, saved in each release's own layout."""

from importlib import import_module
from pathlib import Path

from tadect.config.workflow import PhantomSettings


def write_phantoms(dataset: str, root: Path, settings: PhantomSettings) -> None:
    root.mkdir(parents=True, exist_ok=True)
    import_module(f"{__package__}.{dataset}").write(root, settings)
