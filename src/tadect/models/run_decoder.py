"""How a run folder finds its frozen language model, on whichever machine it has been moved to."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tadect.models.hub import download_snapshot
from tadect.schema.checksums import CHECKSUMS_FILE, check_folder, seal_folder
from tadect.schema.errors import InputError
from tadect.schema.model_names import repository_of
from tadect.schema.storage import DamageError, atomic, read_json

DECODER_COPY = "decoder"


def store_decoder(run_dir: Path, folder: str, weights: str | None) -> dict[str, str | None]:
    """Return where the run's decoder is, after copying one that the workflow pretrained.

    Such a decoder is small and exists nowhere else. A copy is never replaced, because the run's
    weights fit only that decoder.
    """
    if weights is None:
        if not (run_dir / DECODER_COPY).is_dir():
            with TemporaryDirectory(dir=run_dir) as scratch:
                seal_folder(draft := Path(shutil.copytree(folder, Path(scratch, DECODER_COPY))))
                draft.replace(run_dir / DECODER_COPY)
        return {"folder": DECODER_COPY, "repository": None}
    return {"folder": str(Path(folder).absolute()), "repository": repository_of(weights)}


def restore_decoder(run_dir: Path, original: Path) -> None:
    """Mend a damaged copy from the decoder that it was made of. Its checksums judge the result."""
    copy = run_dir / DECODER_COPY
    for path in original.iterdir():
        if path.name != CHECKSUMS_FILE:
            with atomic(copy / path.name) as draft:
                shutil.copyfile(path, draft)
    try:
        read_json(copy / CHECKSUMS_FILE, "checksums")
    except (DamageError, FileNotFoundError):
        seal_folder(copy)


def decoder_of_run(run_dir: Path, record: Mapping[str, Any]) -> str | None:
    """Return the folder of a run's decoder. A missing hub model is downloaded at its commit."""
    if not (source := record["decoder_source"]):
        return None
    if (folder := run_dir / source["folder"]).is_dir():
        check_folder(run_dir / DECODER_COPY)
        return str(folder)
    if not source["repository"]:
        raise InputError(f"This run's decoder is not in {folder}. Copy it there.")
    return str(download_snapshot(source["repository"], folder.name))
