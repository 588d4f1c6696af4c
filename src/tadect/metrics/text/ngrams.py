"""BLEU (Papineni et al., 2002) and CIDEr-D (Vedantam et al., 2015), on the same n-grams."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd

from tadect.metrics.text import Words

ORDERS = (1, 2, 3, 4)
BLEU_COLUMNS = [*(f"{kind}{n}" for kind in ("matched", "written") for n in ORDERS), "wanted"]
CIDER_SIGMA = 6
# pycocoevalcap's guards against dividing by 0.
TINY, SMALL = 1e-15, 1e-9


class _Counts(NamedTuple):
    """An entry for each study and n-gram that either of its reports has."""

    study: np.ndarray
    gram: np.ndarray
    generated: np.ndarray
    reference: np.ndarray


def ngram_statistics(
    generated: Sequence[Words], references: Sequence[Words]
) -> dict[str, np.ndarray]:
    """For each study, `BLEU_COLUMNS` and its `cider`."""
    studies = len(references)
    written, wanted = (np.array([*map(len, side)], float) for side in (generated, references))
    found, similarity = {"wanted": wanted}, np.zeros(studies)
    for n, counts in zip(ORDERS, _counted(generated, references), strict=True):
        matched = np.minimum(counts.generated, counts.reference)
        found[f"matched{n}"] = np.bincount(counts.study, matched, studies)
        found[f"written{n}"] = (written - n + 1).clip(min=0)
        similarity += _clipped_cosine(counts, studies)
    # The original takes a report's length in bigrams.
    gap = found["written2"] - (wanted - 1).clip(min=0)
    found["cider"] = 10 * similarity / len(ORDERS) * np.exp(-(gap**2) / (2 * CIDER_SIGMA**2))
    return found


def bleu(sums: np.ndarray) -> dict[str, np.ndarray]:
    """From [..., `BLEU_COLUMNS`] sums over a corpus."""
    matched, written, wanted = sums[..., :4], sums[..., 4:8], sums[..., 8]
    means = ((matched + TINY) / (written + SMALL)).cumprod(axis=-1) ** (1 / np.array(ORDERS))
    brevity = np.exp((1 - (wanted + SMALL) / (written[..., 0] + TINY)).clip(max=0))
    return {f"bleu{n}": brevity * means[..., n - 1] for n in ORDERS}


def corpus_bleu4(generated: Sequence[Words], references: Sequence[Words]) -> float:
    found = ngram_statistics(generated, references)
    return float(bleu(np.array([found[name].sum() for name in BLEU_COLUMNS]))["bleu4"])


def _counted(generated: Sequence[Words], references: Sequence[Words]) -> Iterator[_Counts]:
    """For each order. An n-gram is numbered by its first n - 1 words' number and its last's."""
    reports, studies = [*generated, *references], len(references)
    words, vocabulary = pd.factorize(np.array([*chain(*reports)], object))
    owners = np.repeat(np.arange(len(reports)), [*map(len, reports)])
    starts, grams = np.arange(len(words)), np.zeros(len(words), int)
    for n in ORDERS:
        whole = owners[starts] == np.append(owners, [-1] * n)[starts + n - 1]
        starts = starts[whole]
        grams, known = pd.factorize(grams[whole] * len(vocabulary) + words[starts + n - 1])
        side, study = np.divmod(owners[starts], studies)
        entries, keys = pd.factorize(study * len(known) + grams)
        times = (np.bincount(entries[side == which], minlength=len(keys)) for which in (0, 1))
        yield _Counts(*np.divmod(keys, max(len(known), 1)), *times)


def _clipped_cosine(counts: _Counts, studies: int) -> np.ndarray:
    """Of tf-idf vectors, with document frequencies from the references that are being scored."""
    documents = np.bincount(counts.gram, counts.reference > 0)
    rarity = (np.log(studies) - np.log(documents.clip(min=1)))[counts.gram]
    own, other = counts.generated * rarity, counts.reference * rarity
    shared, *squares = (
        np.bincount(counts.study, values, studies)
        for values in (np.minimum(own, other) * other, own**2, other**2)
    )
    norms = np.sqrt(squares[0] * squares[1])
    return shared / np.where(norms, norms, 1)
