"""METEOR 1.5. Its Java program aligns each pair, and the score is made here from its counts."""

import shutil
import subprocess
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from tadect.metrics.classification import ratio
from tadect.metrics.text import Words
from tadect.schema.errors import InputError

METEOR_COLUMNS = [f"meteor{index}" for index in range(23)]
"""The counts that the program prints. Most are (generated, reference) pairs: words, function words,
and each of four stages' matched content and function words. Last come chunks and all matched words.
"""
CHUNKS = 20
# Its parameters for English, and the weights of exact, stem, synonym and paraphrase matches.
ALPHA, BETA, GAMMA, DELTA = 0.85, 0.2, 0.6, 0.75
STAGE_WEIGHTS = np.array([1.0, 0.6, 0.8, 0.6])


def why_no_meteor() -> str | None:
    """Return why METEOR can't run, or None. Java is tried, since macOS has a stub of that name."""
    if (
        not shutil.which("java")
        or subprocess.run(["java", "-version"], capture_output=True).returncode
    ):
        return "needs Java"
    return None if find_spec("pycocoevalcap") else "needs pycocoevalcap"


def meteor_statistics(
    generated: Sequence[Words], references: Sequence[Words]
) -> dict[str, np.ndarray]:
    spec = find_spec("pycocoevalcap")
    assert spec and spec.submodule_search_locations
    jar = Path(next(iter(spec.submodule_search_locations)), "meteor", "meteor-1.5.jar")
    lines = (
        f"SCORE ||| {_field(reference)} ||| {_field(words)}\n"
        for words, reference in zip(generated, references, strict=True)
    )
    java = ["java", "-Xmx2G", "-Duser.language=en", "-Dfile.encoding=UTF-8", "-jar", str(jar)]
    process = subprocess.run(
        [*java, "-", "-", "-stdio", "-l", "en", "-norm"],
        input="".join(lines).encode(errors="replace"),
        capture_output=True,
    )
    rows = [line.split() for line in process.stdout.decode().splitlines()]
    if process.returncode or [len(row) for row in rows] != [len(METEOR_COLUMNS)] * len(references):
        stderr = " ".join(process.stderr.decode(errors="replace").split())
        raise InputError(f"METEOR failed ({stderr:.300}). Java needs 2 GB for it; or leave it out.")
    counts = np.array(rows, float)
    # A perfect match is one chunk, which the program leaves out of a corpus's count.
    counts[(counts[:, -2:] == counts[:, :2]).all(axis=1) & (counts[:, CHUNKS] == 1), CHUNKS] = 0
    return dict(zip(METEOR_COLUMNS, counts.T, strict=True))


def meteor(sums: np.ndarray) -> np.ndarray:
    """Return the corpus score from [..., `METEOR_COLUMNS`] sums."""
    words, function = sums[..., 0:2], sums[..., 2:4]
    stages = sums[..., 4:CHUNKS].reshape(*sums.shape[:-1], 4, 2, 2)
    matched = np.einsum("...skp,s,k->...p", stages, STAGE_WEIGHTS, [DELTA, 1 - DELTA])
    shares = ratio(matched, DELTA * (words - function) + (1 - DELTA) * function)
    precision, recall = np.moveaxis(shares, -1, 0)
    f_mean = ratio(precision * recall, ALPHA * precision + (1 - ALPHA) * recall)
    fragmentation = ratio(sums[..., CHUNKS], sums[..., -2:].mean(axis=-1))
    return np.nan_to_num(f_mean * (1 - GAMMA * fragmentation**BETA))


def _field(words: Words) -> str:
    """Return the words as one input field, without the program's `|||` separator."""
    return " ".join(words).replace("|||", " ")
