"""The one tokenisation of reports, for every text metric and every word-level model."""

import re

RULE = "tadect words 1"
STOP = "."
_SENTENCE_END = re.compile(r"\.+[\"')\]]*(?=\s|$)")
_ITEM_NUMBER = re.compile(r"(?:^|(?<=\.)\s)\s*\d\.(?=\s)", re.MULTILINE)
_DROPPED = re.compile(r"[^\w\s-]|_")


def sentences_of(report: str) -> list[list[str]]:
    """Return lower-case words, without list numbers or punctuation but hyphens: `1.5` is `15`."""
    sentences = _SENTENCE_END.split(_ITEM_NUMBER.sub(" ", report.lower()))
    return [words for sentence in sentences if (words := _DROPPED.sub("", sentence).split())]


def words_of(report: str) -> list[str]:
    """Tokenise a report, with a full stop token after each sentence. It is idempotent."""
    return [word for sentence in sentences_of(report) for word in (*sentence, STOP)]
