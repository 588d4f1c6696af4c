"""METEOR's paraphrase table, cut to the words at hand, since Java takes 5 s to read all of it."""

import gzip
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa
from platformdirs import user_cache_path
from pyarrow import compute, csv
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from tadect.schema.storage import FORMAT_VERSIONS, atomic, stamp

_SINGLE_STOP = re.compile(r"(?<!\.)\.(?!\.)")


def write_usable(table: Path, texts: Iterable[str], path: Path) -> None:
    """Write, in their order, all of the table's entries that could match in these texts.

    METEOR splits a word at its punctuation, and drops the stops of an acronym. Any word of the
    table that is not plain letters and digits is taken to be present.
    """
    text = " ".join(texts)
    found = re.findall("[A-Za-z0-9]+", f"{text} {text.lower()} {_SINGLE_STOP.sub('', text)}")
    present = {word.lower() for word in found}

    index = _index(table)
    vocabulary = index["vocabulary"].tobytes().decode().split("\n")
    is_present = np.array([w in present or not (w.isascii() and w.isalnum()) for w in vocabulary])
    is_usable = np.logical_and.reduceat(is_present[index["words"]], index["starts"][:-1])
    entries = np.flatnonzero(is_usable[index["phrase"]] & is_usable[index["paraphrase"]])
    phrases = pa.ListArray.from_arrays(index["starts"], index["words"])

    def spelled(side: str) -> list[str]:
        chosen = phrases.take(index[side][entries])
        split = pa.ListArray.from_arrays(chosen.offsets, compute.take(vocabulary, chosen.values))
        return compute.binary_join(split, " ").to_pylist()

    # An entry's first line is a probability, which METEOR ignores.
    lines = map("1\n{}\n{}\n".format, spelled("phrase"), spelled("paraphrase"))
    path.write_bytes(gzip.compress("".join(lines).encode(), compresslevel=0))


def _index(table: Path) -> dict[str, np.ndarray]:
    """Return the table as numbers: each entry's two phrases, and each distinct phrase's words."""
    name = f"{table.stem}-{table.stat().st_size}-v{FORMAT_VERSIONS['paraphrases']}.safetensors"
    path = user_cache_path("tadect") / name
    with suppress(OSError, SafetensorError):
        return load_file(path)
    lines = csv.read_csv(
        table,
        csv.ReadOptions(column_names=["line"]),
        csv.ParseOptions(delimiter="\t", quote_char=False),
        csv.ConvertOptions(column_types={"line": pa.string()}),
    )["line"]
    lines = lines.filter(np.tile([False, True, True], len(lines) // 3))
    phrases = lines.dictionary_encode().combine_chunks()
    split = compute.split_pattern(phrases.dictionary, " ")
    words = split.values.dictionary_encode()
    index = {
        "phrase": phrases.indices.to_numpy()[0::2].copy(),
        "paraphrase": phrases.indices.to_numpy()[1::2].copy(),
        "starts": split.offsets.to_numpy(),
        "words": words.indices.to_numpy(),
        "vocabulary": np.frombuffer("\n".join(words.dictionary.to_pylist()).encode(), np.uint8),
    }
    # A compute node's home folder may be read-only.
    with suppress(OSError, SafetensorError), atomic(path) as draft:
        save_file(index, draft, stamp("paraphrases"))
    return index
