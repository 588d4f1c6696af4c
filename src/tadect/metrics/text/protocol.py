"""The protocols of the text metrics: how a report and its reference become the words compared."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from tadect.metrics.text import Words
from tadect.schema.report_text import RULE, STOP, clean_report, words_of

UNKNOWN = "<unk>"


@dataclass(frozen=True)
class TextProtocol:
    name: str
    tokenisation: str
    generated: Callable[[str], Words]
    reference: Callable[[str], Words]


def _clean_words(report: str) -> Words:
    return words_of(unicodedata.normalize("NFC", clean_report(report)))


WHOLE = TextProtocol("whole", RULE, _clean_words, _clean_words)
PRETOKENIZED = TextProtocol("pretokenized", "white space", str.split, str.split)


# R2Gen's protocol (Chen et al., EMNLP 2020), as its released code and scripts apply it.


class R2GenLimits(NamedTuple):
    words: int
    """A reference's length. R2Gen's `max_seq_length` is one more, for the start token."""
    min_count: int
    """A word with fewer uses in the training reports is unknown."""
    joins_lines: bool
    """Whether line breaks and runs of spaces become one space before sentences are found."""


R2GEN = {"r2gen": R2GenLimits(59, 3, False), "r2gen_mimic": R2GenLimits(99, 10, True)}
_LIST_NUMBERS = [f"{before} {number}. " for before in (".", "") for number in "2345"]
_DROPPED = re.compile(rf"""({UNKNOWN})|[!"%&'()*+,./:;<=>?@[\\\]^_{{}}]""")


def r2gen_words(report: str, joins_lines: bool = False) -> Words:
    """Clean a report as R2Gen does, but keep `<unk>`, so that a second cleaning changes no word.

    Its quirks are kept: `1. ` is deleted even from `T11. `, only a full stop before a space ends a
    sentence, and an empty sentence keeps its full stop.
    """
    if joins_lines:
        report = re.sub(r"([ .])\1+", r"\1", report.replace("\n", " "))
    text = re.sub(r"\.{2,8}", ".", report).replace("1. ", "")
    for number in _LIST_NUMBERS:
        text = text.replace(number, ". ")
    sentences = text.strip().lower().split(". ")
    return [word for one in sentences for word in (*_DROPPED.sub(r"\1", one).split(), STOP)]


def protocol_named(name: str, training: Iterable[str]) -> TextProtocol:
    """Return `WHOLE`, or one of `R2GEN` with the vocabulary of the training reports."""
    if name == WHOLE.name:
        return WHOLE
    limit, min_count, joins_lines = R2GEN[name]
    counts = Counter(word for report in training for word in r2gen_words(report, joins_lines))

    def reference(report: str) -> Words:
        words = r2gen_words(report, joins_lines)[:limit]
        return [word if counts[word] >= min_count else UNKNOWN for word in words]

    def generated(report: str) -> Words:
        # R2Gen scores what a model wrote. As `<unk>`, a wrong rare word would match any other.
        words = r2gen_words(text := clean_report(report), joins_lines)
        # Tokens that stop in mid-sentence, and an empty report, get no full stop that they lack.
        return words[:-1] if words[:-1] == text.split() else words

    return TextProtocol(name, "R2Gen's cleaning", generated, reference)


def describe_protocol(name: str) -> str:
    """Return the name and its meaning, for the note under a table."""
    if name not in R2GEN:
        return f"{name} (no reference is cut, and no rare word replaced)"
    limit, min_count, _ = R2GEN[name]
    return (
        f"{name} (R2Gen's cleaning, with references cut to {limit} words and {UNKNOWN} for their "
        f"words with under {min_count} uses in training)"
    )
