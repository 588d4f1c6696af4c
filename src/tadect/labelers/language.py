"""Finds the sentences of a report that are in English, which is all that the labelers can read.

A language identifier misjudges terse reports: py3langid refuses 4% of Open-i's impressions.
So a text is English if enough of its words are known, which needs no list of the other languages.
"""

import re
from collections.abc import Sequence
from functools import cache, lru_cache

from tadect.labelers.phrases import PhraseMatcher, Span, Vocabulary, words_of
from tadect.labelers.sections import finding_sentences
from tadect.schema.report_text import clean_report

MIN_ENGLISH_SHARE = 0.4
ENGLISH_PER_FOREIGN_WORD = 4
"""A sentence needs this many known words for each little word of another language."""

Sentence = tuple[Span, list[str]]

_VOCABULARY = Vocabulary("language")
_SHARED = _VOCABULARY.words("shared")
_CLUES = PhraseMatcher(_VOCABULARY.kinds("clues"))
_RULE_FILES = ("observations", "ct", "chexpert", "negbio", "layout", "wording", "statements")
_ENGLISH_ENDINGS = (
    "ed",
    "ing",
    "ly",
    "ous",
    "ity",
    "ness",
    "omy",
    "athy",
    "ic",
    "ary",
    "ory",
    "sis",
    "itis",
)
# One Greek letter is a symbol, as in a unit.
_OTHER_SCRIPT = re.compile("[\u0400-\u1dff\u2e80-\ud7ff]|[\u0370-\u03ff]{2}")


def english_sentences(report: str) -> list[Sentence]:
    """Return a clean report's English sentences about the image, or none if it is not English."""
    return _read(report) or []


@lru_cache(maxsize=2**14)
def is_english(report: str) -> bool:
    """Return whether the labelers can read the text. One without words is in no other language."""
    return _read(clean_report(report)) is not None


def _read(report: str) -> list[Sentence] | None:
    sentences, english, total = [], 0, 0
    for span in finding_sentences(report):
        words = words_of(text := report[slice(*span)])
        telling = [verdict for verdict in map(_is_known, words) if verdict is not None]
        known = sum(telling)
        if _is_foreign(text, words, known):
            total += len(telling) or 1
        elif words:
            sentences.append((span, words))
            english, total = english + known, total + len(telling)
    return sentences if english >= MIN_ENGLISH_SHARE * total else None


@lru_cache(maxsize=2**16)
def _is_known(word: str) -> bool | None:
    """Return whether a word is English, or None if it says nothing of the language."""
    if len(word) < 2 or word[0].isdigit() or word in _SHARED:
        return None
    return word in _english_words() or word.endswith(_ENGLISH_ENDINGS)


def _is_foreign(text: str, words: Sequence[str], known: int) -> bool:
    if not text.isascii() and _OTHER_SCRIPT.search(text):
        return True
    if not (clues := [kind for term in _CLUES.find(words) for kind in term.kinds]):
        return False
    return "foreign" in clues or known < ENGLISH_PER_FOREIGN_WORD * clues.count("often_foreign")


@cache
def _english_words() -> frozenset[str]:
    rules = (Vocabulary(name).every_word() for name in _RULE_FILES)
    return _VOCABULARY.words("english").union(*rules)
