"""Two faults by which generated text stops reading as a report."""

from tadect.labelers.decisions import READER
from tadect.labelers.interface import Mention
from tadect.schema.concepts import CHEXPERT_CONCEPTS
from tadect.schema.tuples import State
from tadect.schema.words import sentences_of


def repeats_a_sentence(report: str) -> bool:
    """Say whether two sentences have the same words, whatever their case and punctuation."""
    sentences = sentences_of(report)
    return len(set(map(tuple, sentences))) < len(sentences)


def contradicts_itself(report: str) -> bool:
    """Say whether it both states and denies a finding, other than on different sides."""
    mentions = [m for m in READER.mentions(report) if m.concept in CHEXPERT_CONCEPTS]
    return any(
        stated.concept == denied.concept and not _on_different_sides(stated, denied)
        for stated in mentions
        if stated.state == State.POSITIVE
        for denied in mentions
        if denied.state == State.NEGATIVE
    )


def _on_different_sides(first: Mention, second: Mention) -> bool:
    sides = [{side for side, _ in mention.places if side} for mention in (first, second)]
    return all(sides) and sides[0].isdisjoint(sides[1])
