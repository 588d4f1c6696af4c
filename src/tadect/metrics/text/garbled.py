"""Finds an anonymiser's placeholders, and words that are neither English nor medical."""

import re
from collections.abc import Collection, Iterable
from functools import cache, lru_cache
from pathlib import Path

import yaml

from tadect.schema.report_text import clean_report

_FIELD = r"((patient|doctor|first|last)[ _]?)?(name|date|time|age|id|person|location|hospital|phi)"
_PLACEHOLDER = re.compile(
    rf"""xxx+ | (?<!_)_{{3,12}}(?!_) | \[\ ?\*\*.{{0,80}}?\*\*\ ?\] | \bunk\b | \bredacted\b
    | [\[<{{]\ ?({_FIELD}|removed|anonymi[sz]ed|mask|oov)[\w -]{{0,20}}[\]>}}]""",
    re.I | re.X,
)
_WORD = re.compile(r"\b[^\W\d_]{3,}+\b(?!['\u2019]t)")
# A capital inside a sentence marks a name, as in "a Bochdalek hernia", or an acronym.
_NAME = re.compile(r"(?:(?<=[A-Za-z] )|(?<=Dr\. ))[A-Z][a-z][\w-]*|\b[A-Z]{2,5}s?\b")
_BRITISH = {"ae": "e", "oe": "e", "our": "or", "is(?=e|ing|ation)": "iz", "(?<=[bt])re": "er"}
_INFLECTION = re.compile(r"(s|es|ed|ing|ive|ly|ually|ally|al|ity|ities|i?ness|like|ward)$")
_MIN_STEM, _MAX_LETTERS = 4, 40

_PARTS = {
    name: frozenset(text.split())
    for name, text in yaml.safe_load(
        Path(__file__).with_name("medical_words.yaml").read_text("utf-8")
    ).items()
}
_COMBINING = {root + vowel for root in _PARTS["roots"] for vowel in "oi"}
_LEADING = _PARTS["prefixes"] | _COMBINING


def vocabulary_of(reports: Iterable[str]) -> frozenset[str]:
    return frozenset(_WORD.findall(" ".join(map(clean_report, set(reports))).lower()))


def garbled_words(report: str, vocabulary: Collection[str] = ()) -> list[str]:
    """Return the placeholders, or else the non-words. `vocabulary` has a dataset's own words."""
    # Before cleaning, which takes the stars of "[**Name**]" for Markdown.
    if placeholders := [match[0] for match in _PLACEHOLDER.finditer(report)]:
        return placeholders
    text = clean_report(report)
    words = _WORD.findall((text if text.isupper() else _NAME.sub(" ", text)).lower())
    return [word for word in words if word not in vocabulary and not is_word(word)]


@lru_cache(maxsize=2**16)
def is_word(word: str) -> bool:
    american = (re.sub(ours, theirs, word) for ours, theirs in _BRITISH.items())
    return len(word) <= _MAX_LETTERS and (
        word in _dictionary() or word in _LEADING or any(map(_is_compound, {word, *american}))
    )


@lru_cache(maxsize=2**16)
def _is_compound(word: str) -> bool:
    """Return whether it is built as medicine builds words: cardi-o-mediastin-al, non-calcified."""
    if any(len(form) >= _MIN_STEM and form in _dictionary() for form in _forms(word)):
        return True
    for head, tail in ((word[:cut], word[cut:]) for cut in range(2, len(word))):
        if head in _PARTS["roots"] and _forms(tail) & _PARTS["endings"]:
            return True
        elides = head in _PARTS["roots"] and tail[0] in "aeiou"
        # A short tail is too often a chance word, as "thor" is in a cut-off "pneumothorax".
        leads = head in _PARTS["prefixes"] or len(tail) > _MIN_STEM
        if leads and (elides or head in _LEADING) and _is_compound(tail):
            return True
    return False


def _forms(word: str) -> set[str]:
    stem = _INFLECTION.sub("", word)
    return {word} if stem == word else {word, stem, stem + "e"}


@cache
def _dictionary() -> frozenset[str]:
    # Imported here, since prediction imports this module and the self-test runs without it.
    from spellchecker import SpellChecker

    return _PARTS["words"].union(SpellChecker(language="en").word_frequency.keys())
