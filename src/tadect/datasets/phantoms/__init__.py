"""Drawn chests with findings planted at known places, written in each release's own layout."""

from pathlib import Path

from tadect.config.workflow import PhantomSettings
from tadect.datasets.phantoms.ctrate import write_ctrate
from tadect.datasets.phantoms.mimic import write_mimic, write_mscxr

WRITERS = {"mimic": write_mimic, "mscxr": write_mscxr, "ctrate": write_ctrate}


def write_phantoms(dataset: str, root: Path, settings: PhantomSettings) -> None:
    root.mkdir(parents=True, exist_ok=True)
    WRITERS[dataset](root, settings)
