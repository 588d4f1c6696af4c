"""Fetching a model once, on a machine with internet, for jobs that then load it from disk."""

import logging
from collections.abc import Sequence
from pathlib import Path

from tadect.schema.errors import InputError
from tadect.schema.paths import RECORD_FILE, RUN_FILES, TRAINING_SET_FILE
from tadect.schema.storage import read_json, write_json

log = logging.getLogger(__name__)

HUB_SECONDS = 8
"""How long a check waits for the hub."""
SMALL_FILES = (".json", ".txt", ".model", ".jinja")
BIOVIL_FILE = "biovil_image_resnet50_proj_size_128.pt"


def fetch(repository: str, revision: str, receipt: Path) -> None:
    """Download a model, and record its folder and commit in `receipt`."""
    folder = download_snapshot(repository := _with_timm_tag(repository), revision)
    record = {"repository": repository, "commit": folder.name, "folder": str(folder)}
    write_json(record, receipt, "model")


def download_snapshot(repository: str, revision: str) -> Path:
    """Download a model into the hub's cache, and return its folder."""
    from huggingface_hub import list_repo_files, snapshot_download
    from huggingface_hub.errors import GatedRepoError

    try:
        wanted = needed_files(list_repo_files(repository, revision=revision))
        folder = Path(snapshot_download(repository, revision=revision, allow_patterns=wanted))
    except GatedRepoError as error:
        raise InputError(
            f"{repository} is gated. Accept its terms at https://huggingface.co/{repository}, run "
            "`hf auth login` on this machine, and run again."
        ) from error
    except Exception as error:  # The hub's client raises errors of two libraries.
        folder = _cached_snapshot(repository, revision, error)
    return folder


def fetched_folder(receipt: Path) -> Path:
    folder = Path(read_json(receipt, "model")["folder"])
    if not folder.is_dir():
        raise InputError(
            f"{folder} is gone, or this node can't see it. Set HF_HOME to a folder that all nodes "
            "share, and run again with `--forcerun fetch_model`."
        )
    return folder


def needed_files(listed: Sequence[str]) -> list[str]:
    """Return the config and tokenizer files, and the weights in one format."""
    if BIOVIL_FILE in listed:
        return [BIOVIL_FILE]
    if RECORD_FILE in listed:
        own = (*RUN_FILES, TRAINING_SET_FILE)
        return [name for name in listed if name in own or name.startswith("decoder/")]
    top_level = [name for name in listed if "/" not in name]
    suffix = ".safetensors" if any(name.endswith(".safetensors") for name in top_level) else ".bin"
    weights = [name for name in top_level if name.endswith(suffix) and "model" in name]
    return [name for name in top_level if name.endswith(SMALL_FILES)] + weights


def _with_timm_tag(repository: str) -> str:
    """Return the repository's full name, since a timm name may omit its pretrained tag."""
    if not repository.startswith("timm/") or "." in repository:
        return repository
    import timm

    config = timm.get_pretrained_cfg(repository.removeprefix("timm/"))
    return getattr(config, "hf_hub_id", None) or repository


def _cached_snapshot(repository: str, revision: str, cause: Exception) -> Path:
    """Return a complete cached copy, which a machine without internet may have been given."""
    if folder := _complete_snapshot(repository, revision):
        log.warning("%s can't be reached, so the copy in %s is used.", repository, folder)
        return folder
    raise InputError(
        f"{repository} can't be fetched ({' '.join(str(cause).split()):.200}), and the cache has "
        "no complete copy. Check its name and its entry in `revisions`. For a private or gated "
        "model, accept its terms on huggingface.co and run `hf auth login`."
    ) from cause


def _complete_snapshot(repository: str, revision: str) -> Path | None:
    """Return the cached snapshot if it has all of `needed_files`, whatever else it lacks."""
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    try:
        biovil = try_to_load_from_cache(repository, BIOVIL_FILE, revision=revision)
        if isinstance(biovil, str):
            return Path(biovil).parent
        # The client refuses a snapshot that lacks a listed file, unless the patterns exclude it.
        folder = snapshot_download(
            repository,
            revision=revision,
            local_files_only=True,
            allow_patterns=[f"*{suffix}" for suffix in SMALL_FILES],
            ignore_patterns="*/*",
        )
    except OSError:
        return None
    return Path(folder) if _has_all_weights(Path(folder)) else None


def _has_all_weights(folder: Path) -> bool:
    """Shards are named like `model-00001-of-00002.safetensors`."""
    names = [
        path.stem for suffix in ("safetensors", "bin") for path in folder.glob(f"*model*.{suffix}")
    ]
    counts = [name.rpartition("-of-")[2] for name in names if "-of-" in name]
    return bool(names) and all(counts.count(count) >= int(count) for count in counts)
