"""Reports that say only what a model has evidence for.

Such a report has one plain sentence for each finding that the head asserts. Its other sentences
are normal statements which many training reports share, about organs without a finding. The decoder
learns such reports, and its output is corrected into one, so nothing else can get through.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress

import numpy as np
import scipy  # It loads `stats` on first use, which prediction never needs.
import torch
from torch import nn

from tadect.labelers.phrases import split_sentences
from tadect.methods.sentences import (
    ORGANS,
    denied_by,
    finding_sentence,
    is_normal,
    organs_of_finding,
    organs_of_sentence,
)
from tadect.schema.concepts import NO_FINDING
from tadect.schema.report_text import words_of
from tadect.schema.tuples import ASSERTED, SIDE_FIELDS, ZONE_FIELDS, State

# Which normal statements a report may make.

MIN_REPORTS, MIN_SHARE = 3, 0.005
"""A rarer sentence may be misspelt, or have lost a word to an anonymiser."""
NOTHING_SEEN = "No abnormality is seen."
NOTHING_SURE = "No finding can be stated with confidence."


def common_normal_sentences(reports: Iterable[str | None]) -> list[str]:
    """Return the normal statements that many reports share, the commonest first."""
    spellings: dict[str, Counter[str]] = {}
    written = [report for report in reports if report]
    for report in written:
        for key, sentence in {_key(one): one for one in _sentences(report)}.items():
            spellings.setdefault(key, Counter())[sentence] += 1
    least = max(MIN_REPORTS, MIN_SHARE * len(written))
    common = sorted(spellings.values(), key=Counter.total, reverse=True)
    sentences = (counts.most_common(1)[0][0] for counts in common if counts.total() >= least)
    return [f"{one[0].upper()}{one[1:].rstrip('. ')}." for one in sentences if is_normal(one)]


def _sentences(report: str) -> Iterator[str]:
    return (" ".join(sentence.split()) for sentence in split_sentences(report))


def _key(sentence: str) -> str:
    return " ".join(words_of(sentence))


# What validation must show before a report may say it.

MIN_PRECISION, SIGNIFICANCE = 0.25, 0.05
"""A finding must be right this often where it is asserted, and more often than by chance."""
MIN_PLACE_ACCURACY, PLACE_CONFIDENCE = 0.75, 0.8
"""The lower confidence bound that the accuracy of a finding's side, or zone, must reach."""


def reliability(decided: np.ndarray, labels: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Return [concept, 3]: whether the head gets a finding right, its side, and its zone.

    `decided` are the head's [study, concept, field] decisions, and `reference` the reports'.
    """
    positive, known = labels == State.POSITIVE, labels >= State.NEGATIVE
    asserted = decided[..., ASSERTED] & known
    hits, claims = (asserted & positive).sum(axis=0), asserted.sum(axis=0)
    by_chance = scipy.stats.hypergeom.sf(hits - 1, known.sum(axis=0), positive.sum(axis=0), claims)
    # Labels without negatives leave nothing to beat by chance, and nothing shown either.
    columns = [(hits >= MIN_PRECISION * claims) & (by_chance < SIGNIFICANCE)]
    for fields in (SIDE_FIELDS, ZONE_FIELDS):
        judged = decided[..., ASSERTED] & reference[..., fields].any(axis=-1)
        right = (judged & (decided == reference)[..., fields].all(axis=-1)).sum(axis=0)
        bound = scipy.stats.beta.ppf(1 - PLACE_CONFIDENCE, right, judged.sum(axis=0) - right + 1)
        columns.append(np.nan_to_num(bound) >= MIN_PLACE_ACCURACY)
    return np.stack(columns, axis=1)


class SupportedReports(nn.Module):
    reliable: torch.Tensor
    """The `reliability` that the last validation found. It is saved with the weights."""

    def __init__(self, concepts: Sequence[str], normal_sentences: Sequence[str]) -> None:
        super().__init__()
        self.concepts, self.normal = concepts, {_key(one): one for one in normal_sentences}
        self.register_buffer("reliable", torch.zeros(len(concepts), 3, dtype=torch.bool))

    def target(self, report: str, decisions: np.ndarray) -> str:
        """Return a training report as its [concept, field] decisions and its normal statements."""
        stated, abnormal = self._findings(decisions)
        own = (one for one in self._normal(report) if abnormal.isdisjoint(organs_of_sentence(one)))
        return " ".join([*stated, *own]) or next(iter(self.normal.values()))

    def corrected(self, report: str, decisions: np.ndarray, suspected: Iterable[str] = ()) -> str:
        """Return a generated report with only what validation supports, and no organ left out.

        The head asserts the `suspected` findings, whether or not it is shown to get them right.
        """
        stated, abnormal = self._findings(decisions)
        validated = set(compress(self.concepts, self.reliable[:, 0].tolist()))
        checked = {organ for concept in validated for organ in organs_of_finding(concept)[:1]}
        doubtful = {organ for concept in suspected for organ in organs_of_finding(concept)}
        sound = checked - abnormal - doubtful
        # A statement of the whole study speaks for the organs that the head can judge.
        whole = bool(validated) and not (abnormal or doubtful)

        def is_supported(sentence: str) -> bool:
            organs = organs_of_sentence(sentence)
            is_sound = whole if organs == ORGANS.keys() else organs <= sound
            return is_sound and denied_by(sentence) <= validated

        kept = [*filter(is_supported, self._normal(report))]
        for sentence in filter(is_supported, self.normal.values()):
            if all(organs_of_sentence(sentence).isdisjoint(organs_of_sentence(k)) for k in kept):
                kept.append(sentence)
        return " ".join([*stated, *kept]) or NOTHING_SURE

    def _findings(self, decisions: np.ndarray) -> tuple[list[str], set[str]]:
        """Return the sentences of the asserted findings, and the organs that they may lie in."""
        found = [
            (concept, decision)
            for concept, decision in zip(self.concepts, decisions, strict=True)
            if decision[ASSERTED] and concept != NO_FINDING
        ]
        organs = {organ for concept, _ in found for organ in organs_of_finding(concept, ORGANS)}
        return [finding_sentence(*finding) for finding in found], organs

    def _normal(self, report: str) -> list[str]:
        own = dict.fromkeys(self.normal.get(_key(sentence)) for sentence in _sentences(report))
        return [*filter(None, own)]
