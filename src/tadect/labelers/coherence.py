"""Detects repetition and self-contradiction in a generated report."""

from tadect.labelers.decisions import READER
from tadect.labelers.interface import Mention
from tadect.schema.concepts import CHEXPERT_CONCEPTS
from tadect.schema.tuples import State
from tadect.schema.words import sentences_of


def repeats_a_sentence(report: str) -> bool:
    """Return whether two sentences have the same words, whatever their case and punctuation."""
    sentences = sentences_of(report)
    return len(set(map(tuple, sentences))) < len(sentences)


def contradicts_itself(report: str) -> bool:
    """Return whether a report asserts and negates one finding, other than on different sides."""
    mentions = [m for m in READER.mentions(report) if m.concept in CHEXPERT_CONCEPTS]
    return any(
        asserted.concept == negated.concept and not _on_different_sides(asserted, negated)
        for asserted in mentions
        if asserted.state == State.POSITIVE
        for negated in mentions
        if negated.state == State.NEGATIVE
    )


def _on_different_sides(first: Mention, second: Mention) -> bool:
    sides = [{side for side, _ in mention.places if side} for mention in (first, second)]
    return all(sides) and sides[0].isdisjoint(sides[1])
