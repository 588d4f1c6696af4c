"""What a run was made from and on, and the fingerprint of all that decides its weights."""

import json
import os
import platform
import subprocess
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from hashlib import file_digest, sha256
from importlib.metadata import distributions, version
from pathlib import Path
from typing import Any

import torch

from tadect.schema.model_names import in_transformers_format
from tadect.schema.storage import read_json, read_parquet, write_json
from tadect.training.job import TrainingJob

PACKAGE = Path(__file__).parents[1]
TABLES = ("splits", "tuples", "exclusions")
TRAINING_CODE = ("schema", "datasets", "labelers", "models", "decoding", "objective", "training")
SAMPLED_BYTES = 2**20


def inputs_of(job: TrainingJob, extractors: Sequence[str]) -> dict[str, Any]:
    """A checkpoint is resumed only by a job for which all of this is the same."""
    weights = (job.tower and job.tower.weights) or ""
    scheme, _, place = weights.partition(":")
    vision = job.vision or (scheme in ("local-dir", "biovil") and Path(place))
    vision = vision or (in_transformers_format(weights) and Path(weights))
    further = {
        "laterals": job.laterals and _pixels_hash(job.laterals),
        "semantics": job.semantics and _file_hash(job.semantics),
        "domains": {
            name: [_file_hash(job.tables.with_name(name) / "splits.parquet"), _pixels_hash(index)]
            for name, index in job.domains.items()
        },
    }
    return {
        "settings": job.settings.deciding(),
        "seed": job.seed,
        "tables": {name: _file_hash(job.tables / f"{name}.parquet") for name in TABLES},
        "images": _pixels_hash(job.images),
        "decoder": job.decoder and _model_hash(Path(job.decoder)),
        "vision": vision and _model_hash(vision.expanduser()),
        "extractors": list(extractors),
        **{name: value for name, value in further.items() if value},
    }


def fingerprint(inputs: dict[str, Any]) -> str:
    return sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()[:16]


def code_hash() -> str:
    paths = (path for part in TRAINING_CODE for path in sorted((PACKAGE / part).rglob("*")))
    return _hash_of(path.read_bytes() for path in paths if path.suffix in (".py", ".yaml", ".csv"))


def trained_by_this_code(job: TrainingJob) -> bool:
    """In every one of the run's jobs, each of which noted the code as it began."""
    path = job.folder / "provenance.json"
    jobs = read_json(path, "provenance")["jobs"] if path.is_file() else []
    return {earlier["code"]["hash"] for earlier in jobs} == {code_hash()}


def record_job(job: TrainingJob, inputs: dict[str, Any], hardware: list[dict[str, Any]]) -> None:
    """Add this job to `provenance.json`, which starts afresh when the inputs change."""
    path, mark = job.folder / "provenance.json", fingerprint(inputs)
    earlier = read_json(path, "provenance") if path.is_file() else {}
    this = {
        "started": datetime.now(UTC).isoformat(timespec="seconds"),
        "slurm_job": os.environ.get("SLURM_JOB_ID"),
        "code": {"version": version("tadect"), "commit": _commit(), "hash": code_hash()},
        "hardware": hardware,
        "python": platform.python_version(),
        "packages": dict(sorted((found.name, found.version) for found in distributions())),
        "models": {"decoder": job.decoder, "vision": job.vision and str(job.vision)},
        "settings": job.settings.model_dump(mode="json"),
        "config": job.config,
    }
    jobs = earlier["jobs"] if earlier.get("fingerprint") == mark else []
    write_json({"fingerprint": mark, **inputs, "jobs": [*jobs, this]}, path, "provenance")


def own_hardware() -> dict[str, Any]:
    return {
        "host": platform.node(),
        "system": platform.platform(),
        "threads": torch.get_num_threads(),
        "gpu": torch.cuda.get_device_name() if torch.cuda.is_available() else None,
    }


def _commit() -> str | None:
    """Of the checkout that the package runs from, with `-dirty` if that was edited."""
    if not (PACKAGE.parents[1] / ".git").exists():
        return None
    command = ["git", "-C", str(PACKAGE), "describe", "--always", "--dirty", "--abbrev=40"]
    try:
        return subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL).strip()
    except (OSError, subprocess.CalledProcessError):
        return None


def _pixels_hash(index: Path) -> str:
    checksums = read_parquet(index, "cache_index").sort_values("image_id")["checksum"]
    return sha256(checksums.to_numpy("int64").tobytes()).hexdigest()


def _file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()


def _model_hash(folder: Path) -> str:
    """Of each file's start and end, since reading 14 GB would hold up every job."""
    samples = []
    for path in sorted(path for path in folder.glob("*") if path.is_file()):
        with path.open("rb") as file:
            samples += [path.name.encode(), file.read(SAMPLED_BYTES)]
            file.seek(max(path.stat().st_size - SAMPLED_BYTES, 0))
            samples.append(file.read())
    return _hash_of(samples)


def _hash_of(parts: Iterable[bytes]) -> str:
    return sha256(b"".join(sha256(part).digest() for part in parts)).hexdigest()
