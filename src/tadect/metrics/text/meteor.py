"""METEOR 1.5. Its Java program aligns each pair, and the score is made here from its counts."""

import atexit
import os
import shutil
import subprocess
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import cache
from importlib.util import find_spec
from itertools import chain, islice, pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock, Thread

import numpy as np
import pyarrow as pa

from tadect.metrics.classification import ratio
from tadect.metrics.text import Words
from tadect.metrics.text.paraphrases import write_usable
from tadect.schema.errors import InputError

METEOR_COLUMNS = [f"meteor{index}" for index in range(23)]
"""The counts that the program prints. Most are (generated, reference) pairs: words, function words,
and each of four stages' matched content and function words. Last come chunks and all matched words.
"""
CHUNKS = 20
# Its parameters for English, and the weights of exact, stem, synonym and paraphrase matches.
ALPHA, BETA, GAMMA, DELTA = 0.85, 0.2, 0.6, 0.75
STAGE_WEIGHTS = np.array([1.0, 0.6, 0.8, 0.6])
TABLE = "data/paraphrase-en.gz"
# The serial collector halves its memory.
JAVA_OPTIONS = ("-Xmx2G", "-XX:+UseSerialGC", "-Duser.language=en", "-Dfile.encoding=UTF-8")
PAIRS_PER_COPY, MAX_COPIES = 1500, 4
"""A copy of Java takes as long to start as to align 700 pairs, and needs 0.2 GB."""


def why_no_meteor() -> str | None:
    """Return why METEOR can't run, or None."""
    if not ((java := shutil.which("java")) and _runs(java)):
        return "needs Java"
    return None if find_spec("pycocoevalcap") else "needs pycocoevalcap"


@cache
def _runs(java: str) -> bool:
    """macOS has a stub of this name."""
    return not subprocess.run([java, "-version"], capture_output=True).returncode


def _shipped(name: str) -> Path:
    spec = find_spec("pycocoevalcap")
    assert spec and spec.submodule_search_locations
    return Path(next(iter(spec.submodule_search_locations)), "meteor", name)


class Aligner:
    """The Java program. It starts when it is first needed, and ends when its input is closed."""

    def __init__(self, paraphrases: Path, *java_options: str) -> None:
        self._paraphrases, self._options, self._lock = paraphrases, java_options, Lock()
        self._java: subprocess.Popen[bytes] | None = None

    def counts(self, pairs: Sequence[tuple[str, str]]) -> np.ndarray:
        """Return the `METEOR_COLUMNS` of each generated report and its reference."""
        lines = "".join(f"SCORE ||| {reference} ||| {report}\n" for report, reference in pairs)
        with self._lock:
            if not self._java or self._java.poll() is not None:
                self.close()
                self._java = self._start()
            try:
                return self._exchange(self._java, lines.encode(errors="replace"), len(pairs))
            except BaseException:
                # After an interrupt, the unread answers would be taken for the next call's.
                self.close()
                raise

    def close(self) -> None:
        java, self._java = self._java, None
        if java:
            with suppress(BrokenPipeError), java:
                java.kill()

    def _start(self) -> subprocess.Popen[bytes]:
        program = ["-jar", str(_shipped("meteor-1.5.jar")), "-", "-", "-stdio", "-l", "en", "-norm"]
        command = ["java", *JAVA_OPTIONS, *self._options, *program, "-a", str(self._paraphrases)]
        pipe = subprocess.PIPE
        return subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe)

    @staticmethod
    def _exchange(java: subprocess.Popen[bytes], lines: bytes, count: int) -> np.ndarray:
        def send() -> None:
            assert java.stdin
            with suppress(OSError, ValueError):  # It has ended, which the reader reports.
                java.stdin.write(lines)
                java.stdin.flush()

        assert java.stdout and java.stderr
        Thread(target=send, daemon=True).start()
        rows = [line.split() for line in islice(java.stdout, count)]
        if [*map(len, rows)] != [len(METEOR_COLUMNS)] * count:
            java.kill()
            cause = " ".join(java.stderr.read().decode(errors="replace").split())
            raise InputError(f"METEOR failed ({cause:.300}). Java needs 2 GB; or leave it out.")
        return np.array(rows, float).reshape(count, len(METEOR_COLUMNS))


@cache
def _resident(process_id: int) -> Aligner:
    """A forked process gets one of its own, or it would read its parent's answers."""
    aligner = Aligner(_shipped(TABLE))
    atexit.register(aligner.close)
    return aligner


def _counts_once(pairs: Sequence[tuple[str, str]]) -> np.ndarray:
    """Give Java only the paraphrases that it can use, and many pairs to several copies of it."""
    with TemporaryDirectory() as folder:
        table = Path(folder, "usable.gz")
        write_usable(_shipped(TABLE), {*chain(*pairs)}, table)

        def counts(share: Sequence[tuple[str, str]]) -> np.ndarray:
            # Java's optimising compiler costs more than it saves in one pass.
            with closing(Aligner(table, "-XX:TieredStopAtLevel=1")) as aligner:
                return aligner.counts(share)

        # Arrow's count follows OMP_NUM_THREADS, which Snakemake sets to a job's threads.
        copies = min(len(pairs) // PAIRS_PER_COPY, pa.cpu_count(), MAX_COPIES) or 1
        edges = np.linspace(0, len(pairs), copies + 1).astype(int)
        with ThreadPoolExecutor(copies) as pool:
            return np.vstack([*pool.map(counts, (pairs[a:b] for a, b in pairwise(edges)))])


def meteor_statistics(
    generated: Sequence[Words], references: Sequence[Words], keep_java: bool = False
) -> dict[str, np.ndarray]:
    """With `keep_java`, Java reads its whole table and stays, so that later calls need no start."""
    distinct: dict[tuple[str, str], int] = {}
    pairs = zip(map(_field, generated), map(_field, references), strict=True)
    rows = [distinct.setdefault(pair, len(distinct)) for pair in pairs]
    align = _resident(os.getpid()).counts if keep_java else _counts_once
    counts = align([*distinct])[rows]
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
