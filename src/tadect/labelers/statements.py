"""Tells whether a sentence belongs to a chest report, and whether it says that all is well."""

import logging
from collections.abc import Sequence
from functools import lru_cache

from tadect.labelers.ct import extract_ct_observations
from tadect.labelers.language import Sentence, english_sentences
from tadect.labelers.observations import extract_observations
from tadect.labelers.phrases import FILLER, PhraseMatcher, Vocabulary
from tadect.schema.report_text import clean_report

log = logging.getLogger(__name__)

SAMPLE_SIZE = 500

_VOCABULARY = Vocabulary("statements")
_KINDS = _VOCABULARY.kinds("kinds")
_REFUSALS = _KINDS.pop("refusal")
_REFUSAL = PhraseMatcher({"refusal": _REFUSALS})
_REFUSAL_WORDS = frozenset(max(phrase.split(), key=len) for phrase in _REFUSALS)
"""Every refusal has one of these words."""
# Its own matcher, since "no significant" of another kind would hide "no significant finding".
_REASSURING = PhraseMatcher(
    {"reassuring": _KINDS.pop("reassuring")}, _VOCABULARY.words("fillers"), max_fillers=6
)
_STATEMENTS = PhraseMatcher(_KINDS)


def readable_sentences(report: str) -> list[Sentence]:
    """Return the sentences of a clean report that get labels: English, and no model's refusal."""
    sentences = []
    for span, words in english_sentences(report):
        if not _REFUSAL_WORDS.isdisjoint(words) and (refusals := _REFUSAL.find(words)):
            # "I'm not a doctor, but I see an effusion" still reports one.
            if "but" not in words[refusals[-1].end :]:
                continue
            start = words.index("but", refusals[-1].end)
            words[:start] = [FILLER] * start
        sentences.append((span, words))
    return sentences


def says_normal(words: Sequence[str]) -> bool:
    kinds = _kinds_in(words)
    if "not_normal" not in kinds and _REASSURING.find(words):
        return True
    if "normal" not in kinds:
        return False
    # "Impression: Normal." needs no other words, but "That is normal" says nothing of a chest.
    is_alone = len(words) == 1 or words[-2] == ":"
    return is_alone or not kinds.isdisjoint(("anatomy", "examination"))


@lru_cache(maxsize=2**14)
def reads_as_report(report: str) -> bool:
    """Return whether any sentence speaks in English of the chest or of a finding."""
    return any(
        _kinds_in(words) & {"anatomy", "comparing"}
        or says_normal(words)
        or extract_observations(words)
        or extract_ct_observations(words)
        for _, words in readable_sentences(clean_report(report))
    )


def count_unreadable(reports: Sequence[str]) -> int:
    """Count the texts that are not empty, and do not read as an English chest report."""
    verdicts = {report: reads_as_report(report) for report in set(reports) if report.strip()}
    return sum(not verdicts.get(report, True) for report in reports)


def mostly_unreadable(references: Sequence[str]) -> bool:
    """Return whether the labelers can't read these reports, so that no clinical score is given."""
    texts = [report for report in references if report.strip()]
    sample = texts[:: len(texts) // SAMPLE_SIZE + 1]
    return count_unreadable(sample) > len(sample) / 2


def warn_of_unreadable(reports: Sequence[str]) -> None:
    if count := count_unreadable(reports):
        log.warning("%d of the %d texts don't read as English chest reports.", count, len(reports))


def _kinds_in(words: Sequence[str]) -> set[str]:
    return {kind for term in _STATEMENTS.find(words) for kind in term.kinds}
