"""Limits on the work for one sentence. A sentence that exceeds one counts as unparsed."""

import logging
import re
import signal
from typing import Any

MAX_TOKENS = 120
"""Parsing time grows steeply with length, and the parser refuses 398 tokens outright."""

RULE_SECONDS = 5.0
"""The CPU time limit. On "no effusion, no effusion, ..." the rules would match for minutes."""


def keep_parsable_mentions(document: Any) -> "list[Any]":
    """Return the sentences with a mention, and leave in the document those safe to parse.

    A sentence without a mention changes no label. One that is too long stays without a graph, as
    it does when the parser fails.
    """
    mentioning = []
    for passage in document.passages:
        starts = [mention.locations[0].offset for mention in passage.annotations]
        with_mention = [
            sentence
            for sentence in passage.sentences
            if any(0 <= start - sentence.offset < len(sentence.text) for start in starts)
        ]
        passage.sentences[:] = [s for s in with_mention if _token_count(s.text) <= MAX_TOKENS]
        mentioning += with_mention
    return mentioning


def _token_count(sentence: str) -> int:
    return len(re.findall(r"\w+|\S", sentence))


def limit_rule_time(detector: Any) -> None:
    """Time out the detector on each sentence, and keep the decisions that it has made by then."""
    unlimited = detector.detect

    def detect(sentence: Any, spans: Any) -> "list[Any]":
        decisions = []
        try:
            # It repeats, because the rules have a bare `except` that can swallow one interrupt.
            signal.setitimer(signal.ITIMER_VIRTUAL, RULE_SECONDS, 0.1)
            try:
                for decision in unlimited(sentence, spans):
                    decisions.append(decision)
            finally:
                signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        except TimeoutError:
            logging.error("The rules ran out of time at offset %d", sentence.offset)
        return decisions

    signal.signal(signal.SIGVTALRM, _interrupt)
    detector.detect = detect


def _interrupt(*_: Any) -> None:
    raise TimeoutError
