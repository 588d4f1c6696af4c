"""How a run folder finds its frozen language model, on whichever machine it has been moved to."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tadect.models.hub import downloaded
from tadect.schema.errors import InputError
from tadect.schema.model_names import repository_of

OWN_COPY = "decoder"


def keep_decoder(run: Path, folder: str, weights: str | None) -> dict[str, str | None]:
    """One that the workflow pretrained is copied, since it is small and exists nowhere else.

    A copy is never replaced, because the run's weights fit that decoder alone.
    """
    if weights is None:
        if not (run / OWN_COPY).is_dir():
            with TemporaryDirectory(dir=run) as scratch:
                Path(shutil.copytree(folder, Path(scratch, OWN_COPY))).replace(run / OWN_COPY)
        return {"folder": OWN_COPY, "repository": None}
    return {"folder": str(Path(folder).absolute()), "repository": repository_of(weights)}


def decoder_of_run(run: Path, record: Mapping[str, Any]) -> str | None:
    """One from the hub is fetched again, at its commit, where this machine lacks it."""
    if not (source := record["decoder_source"]):
        return None
    if (folder := run / source["folder"]).is_dir():
        return str(folder)
    if not source["repository"]:
        raise InputError(f"This run's decoder is not in {folder}. Copy it there.")
    return str(downloaded(source["repository"], folder.name))
