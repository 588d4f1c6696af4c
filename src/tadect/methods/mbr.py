"""Minimum-Bayes-risk decoding: the report with the best expected score under a model's samples.

The likeliest report is the normal one, even where a fifth of the samples name a finding. So the
samples first decide the findings, at a threshold from validation. Of the coherent reports that
state just those, a search then finds the one with the best BLEU-4 against the samples.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from itertools import chain, compress
from statistics import fmean

import numpy as np

from tadect.labelers.decisions import contradicts_itself, repeats_a_sentence, report_decisions
from tadect.labelers.language import is_english
from tadect.labelers.phrases import split_sentences
from tadect.methods.sentences import (
    LEANING,
    NORMAL,
    finding_sentence,
    is_normal,
    rules_out,
    subjects_of,
)
from tadect.metrics.text.garbled import garbled_words
from tadect.metrics.text.invented import referred_inputs
from tadect.metrics.text.ngrams import bleu4_against
from tadect.schema.concepts import CHEXPERT_CONCEPTS, NO_FINDING
from tadect.schema.report_text import words_of
from tadect.schema.tuples import ASSERTED, FIELDS, SIDE_FIELDS

Sentences = tuple[str, ...]
FINDINGS = tuple(concept for concept in CHEXPERT_CONCEPTS if concept != NO_FINDING)
"""Decisions are [finding, field] arrays over these, which the labeler can read."""
MIN_SAMPLES = 2
"""A sentence that only one sample has is often garbled, and so is never used."""
NORMAL_SENTENCES = 40
"""How many of the commonest normal statements are tried."""


def finding_shares(samples: Sequence[str]) -> np.ndarray:
    """Return the share of the samples that assert each finding."""
    by_sentence = ([_sentence_decisions(one) for one in ("", *_sentences(s))] for s in samples)
    return np.mean([np.any(own, axis=0)[:, ASSERTED] for own in by_sentence], axis=0)


def decide(samples: Sequence[str], threshold: float) -> np.ndarray:
    """Assert each finding that reaches the threshold, without a place, which nothing validates."""
    decisions = np.zeros((len(FINDINGS), len(FIELDS)), bool)
    decisions[:, ASSERTED] = finding_shares(samples) >= threshold
    return decisions


def faults(report: str, decisions: np.ndarray) -> tuple[int, ...]:
    """Count incoherence, findings that differ from the decisions, and those on the wrong side."""
    reported = report_decisions([report], FINDINGS)[0]
    sided = decisions[:, SIDE_FIELDS].any(axis=1) & reported[:, ASSERTED]
    return (
        int(not report or repeats_a_sentence(report) or contradicts_itself(report)),
        int((reported[:, ASSERTED] != decisions[:, ASSERTED]).sum()),
        int((sided & (reported[:, SIDE_FIELDS] != decisions[:, SIDE_FIELDS]).any(axis=1)).sum()),
    )


def select(searched: str, samples: Sequence[str], decisions: np.ndarray) -> str:
    """Return the best report that can be made of the sentences of the samples and the search.

    A whole sample that names just the decided findings is rare, and a well-written one rarer.
    """
    if not (any(samples) and is_english(searched)):
        return searched
    own, sampled = _sentences(searched), [*map(_sentences, samples)]
    places: dict[str, list[float]] = defaultdict(list)
    for sentences in (own, *sampled):
        for number, sentence in enumerate(sentences):
            places[sentence].append((number + 0.5) / len(sentences))
    found = set(compress(FINDINGS, decisions[:, ASSERTED]))
    usable = {
        sentence: fmean(places[sentence])
        for sentence in sorted(places, key=lambda one: -len(places[one]))
        if (sentence in own or len(places[sentence]) >= MIN_SAMPLES)
        and _is_sound(sentence)
        and (_asserts(sentence) or not rules_out(sentence, found))
    }
    # What the labeler can't read, such as a hernia, can't be decided, and so stays as it was.
    unread = (one for one in own if one in usable and not (_asserts(one) or _is_optional(one)))
    stated = [*_finding_sentences([*usable], decisions), *unread]
    bleu4 = bleu4_against([*map(_words, sampled)])
    best = " ".join(_with_normal_statements(stated, usable, lambda one: bleu4(_words(one))))
    # A word-level model's report has no capitals, and a finding's name must not stand out in it.
    if searched.split() == words_of(searched):
        best = " ".join(words_of(best))
    return min(best, searched, key=lambda report: faults(report, decisions))


def _with_normal_statements(
    stated: Sequence[str], places: Mapping[str, float], score: Callable[[Sentences], float]
) -> Sentences:
    """Add and swap normal statements while the score rises. No two have the same subject.

    `places` has the usable sentences, the commonest first, with where they usually stand.
    """
    taken = set(chain(*(subjects_of(one) for one in stated if not _asserts(one))))
    normal = [*filter(_is_optional, places)][:NORMAL_SENTENCES]
    normal = [one for one in normal if taken.isdisjoint(subjects_of(one))]

    def with_added(report: Sentences, new: str) -> Sentences:
        kept = (one for one in report if one in stated or not subjects_of(one) & subjects_of(new))
        return tuple(sorted([*kept, new], key=lambda one: places.get(one, 0)))

    best = tuple(dict.fromkeys(stated))
    while (step := max([best, *(with_added(best, one) for one in normal)], key=score)) != best:
        best = step
    return best


def _finding_sentences(usable: Sequence[str], decisions: np.ndarray) -> list[str]:
    """State each finding in the commonest sentence that says just that, or else by its name."""
    sentences, unsaid = [], decisions.copy()

    def fits(sentence: str, index: int) -> bool:
        said = _sentence_decisions(sentence)
        named = said[:, ASSERTED]
        return bool(named[index] and (said[named] == unsaid[named]).all())

    for index, finding in enumerate(FINDINGS):
        if unsaid[index, ASSERTED]:
            fitting = (sentence for sentence in usable if fits(sentence, index))
            sentences.append(next(fitting, finding_sentence(finding, decisions[index])))
            unsaid[_sentence_decisions(sentences[-1])[:, ASSERTED]] = False
    return sentences


def _is_optional(sentence: str) -> bool:
    return is_normal(sentence) and bool(subjects_of(sentence))


def _asserts(sentence: str) -> bool:
    return bool(_sentence_decisions(sentence).any())


# Samples share most of their sentences, so each is read once.


@lru_cache(maxsize=2**12)
def _sentences(report: str) -> Sentences:
    return tuple(one.strip() for one in split_sentences(report) if _sentence_words(one))


def _words(sentences: Sentences) -> list[str]:
    return [*chain(*map(_sentence_words, sentences))]


_sentence_words = lru_cache(maxsize=2**16)(words_of)


@lru_cache(maxsize=2**16)
def _sentence_decisions(sentence: str) -> np.ndarray:
    return report_decisions([sentence], FINDINGS)[0]


@lru_cache(maxsize=2**16)
def _is_sound(sentence: str) -> bool:
    """Return whether it stands alone, is not garbled, and cites no prior, history or view."""
    leans = NORMAL.search(text := sentence.lower()) and LEANING.search(text)
    return not (leans or referred_inputs(sentence) or garbled_words(sentence))
