"""BLEU (Papineni et al., 2002) and CIDEr-D (Vedantam et al., 2015), on the same n-grams."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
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
    generated: Sequence[Words], references: Sequence[Words], others: Sequence[Words] = ()
) -> dict[str, np.ndarray]:
    """Return each study's `BLEU_COLUMNS` and `cider`, whose idf counts `others` as references."""
    scored, studies = len(references), len(references) + len(others)
    generated, references = [*generated, *([] for _ in others)], [*references, *others]
    hyp_len, ref_len = (np.array([*map(len, side)], float) for side in (generated, references))
    stats, similarity = {"wanted": ref_len}, np.zeros(studies)
    for n, counts in zip(ORDERS, _count_ngrams(generated, references), strict=True):
        matched = np.minimum(counts.generated, counts.reference)
        stats[f"matched{n}"] = np.bincount(counts.study, matched, studies)
        stats[f"written{n}"] = (hyp_len - n + 1).clip(min=0)
        similarity += _clipped_cosine(counts, studies)
    # The original takes a report's length in bigrams.
    length_gap = stats["written2"] - (ref_len - 1).clip(min=0)
    stats["cider"] = 10 * similarity / len(ORDERS) * np.exp(-(length_gap**2) / (2 * CIDER_SIGMA**2))
    return {name: column[:scored] for name, column in stats.items()}


def bleu(sums: np.ndarray) -> dict[str, np.ndarray]:
    """Return corpus BLEU-1 to BLEU-4 from [..., `BLEU_COLUMNS`] sums."""
    matched, total, ref_len = sums[..., :4], sums[..., 4:8], sums[..., 8]
    means = ((matched + TINY) / (total + SMALL)).cumprod(axis=-1) ** (1 / np.array(ORDERS))
    brevity_penalty = np.exp((1 - (ref_len + SMALL) / (total[..., 0] + TINY)).clip(max=0))
    return {f"bleu{n}": brevity_penalty * means[..., n - 1] for n in ORDERS}


def corpus_bleu4(generated: Sequence[Words], references: Sequence[Words]) -> float:
    stats = ngram_statistics(generated, references)
    return float(bleu(np.array([stats[name].sum() for name in BLEU_COLUMNS]))["bleu4"])


def bleu4_against(references: Sequence[Words]) -> Callable[[Words], float]:
    """Return the function that gives the corpus BLEU-4 of one report for all these references."""
    # An n-gram's kth use in the report matches in every reference that has k or more of it.
    matches = [Counter(chain(*(_uses(words, n) for words in references))) for n in ORDERS]
    wanted = sum(map(len, references))

    def bleu4(words: Words) -> float:
        matched = [sum(map(matches[n - 1].__getitem__, _uses(words, n))) for n in ORDERS]
        written = [max(len(words) - n + 1, 0) * len(references) for n in ORDERS]
        return float(bleu(np.array([*matched, *written, wanted], float))["bleu4"])

    return bleu4


def _uses(words: Words, n: int) -> Iterator[tuple[tuple[str, ...], int]]:
    """Yield each use of an n-gram in the words, with the number of its uses so far."""
    counts: dict[tuple[str, ...], int] = {}
    for gram in zip(*(words[start:] for start in range(n)), strict=False):
        counts[gram] = count = counts.get(gram, 0) + 1
        yield gram, count


def _count_ngrams(generated: Sequence[Words], references: Sequence[Words]) -> Iterator[_Counts]:
    """Yield the counts of each order. An n-gram's id comes from its prefix's id and last word."""
    reports, studies = [*generated, *references], len(references)
    words, vocabulary = pd.factorize(np.array([*chain(*reports)], object))
    report_index = np.repeat(np.arange(len(reports)), [*map(len, reports)])
    starts, grams = np.arange(len(words)), np.zeros(len(words), int)
    for n in ORDERS:
        in_one_report = report_index[starts] == np.append(report_index, [-1] * n)[starts + n - 1]
        starts = starts[in_one_report]
        grams, uniques = pd.factorize(
            grams[in_one_report] * len(vocabulary) + words[starts + n - 1]
        )
        side, study = np.divmod(report_index[starts], studies)
        entries, keys = pd.factorize(study * len(uniques) + grams)
        counts = (np.bincount(entries[side == which], minlength=len(keys)) for which in (0, 1))
        yield _Counts(*np.divmod(keys, max(len(uniques), 1)), *counts)


def _clipped_cosine(counts: _Counts, studies: int) -> np.ndarray:
    """Return the clipped cosine of tf-idf vectors, with the references' document frequencies."""
    document_frequency = np.bincount(counts.gram, counts.reference > 0)
    idf = (np.log(studies) - np.log(document_frequency.clip(min=1)))[counts.gram]
    hypothesis, reference = counts.generated * idf, counts.reference * idf
    dot, *squares = (
        np.bincount(counts.study, values, studies)
        for values in (np.minimum(hypothesis, reference) * reference, hypothesis**2, reference**2)
    )
    norms = np.sqrt(squares[0] * squares[1])
    return dot / np.where(norms, norms, 1)
