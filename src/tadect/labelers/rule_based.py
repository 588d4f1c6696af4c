"""The base of the two built-in labelers, which differ only in how they scope a cue."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, NamedTuple

from tadect.labelers.ct import extract_ct_observations
from tadect.labelers.interface import Mention
from tadect.labelers.masking import mask
from tadect.labelers.observations import OTHER_DISEASES, Observation, extract_observations
from tadect.labelers.phrases import Term
from tadect.labelers.places import locate
from tadect.labelers.sentences import word_spans
from tadect.labelers.statements import readable_sentences, says_normal
from tadect.schema.concepts import (
    CHEXPERT_CONCEPTS,
    CTRATE_CONCEPTS,
    NO_FINDING,
    ConceptSet,
    in_inventory_order,
)
from tadect.schema.report_text import clean_report, source_offsets
from tadect.schema.tuples import State

STRENGTH = {State.BLANK: 0, State.NEGATIVE: 1, State.UNCERTAIN: 2, State.POSITIVE: 3}
VERSION = 4
"""Raise it with any change to a rule or a vocabulary, so that stored reports are labelled again."""


class Assertion(NamedTuple):
    state: State
    cue: Term | None


AFFIRMED = Assertion(State.POSITIVE, None)


class RuleBasedLabeler(ABC):
    name: ClassVar[str]

    def __init__(self, concept_set: ConceptSet = "chexpert") -> None:
        is_ct = concept_set == "ctrate"
        self.identity = f"built-in {self.name}{' for CT' * is_ct} {VERSION}"
        self.concepts = in_inventory_order([*CHEXPERT_CONCEPTS, *CTRATE_CONCEPTS * is_ct])
        self._extract = extract_ct_observations if is_ct else extract_observations

    @abstractmethod
    def classify(self, words: Sequence[str]) -> dict[int, Assertion]:
        """Return the assertion of each `<finding>` token in a cue's scope, by its index."""

    def states(self, reports: Sequence[str]) -> list[dict[str, State]]:
        return [self._aggregate(clean_report(report)) for report in reports]

    def mentions(self, report: str) -> list[Mention]:
        """Return the mentions, whose spans are in `report` as it was before cleaning."""
        mentions, cleaned = [], clean_report(report)
        offsets = range(len(report)) if cleaned == report else source_offsets(report)
        for sentence, words in readable_sentences(cleaned):
            if not (observations := self._extract(words)):
                continue
            spans = [(offsets[a], offsets[b - 1] + 1) for a, b in word_spans(cleaned, sentence)]
            for item, (state, cue), places in zip(
                observations,
                self._assertions(words, observations),
                locate(words, observations),
                strict=True,
            ):
                start, end = spans[item.start][0], spans[item.end - 1][1]
                cue_text = report[spans[cue.start][0] : spans[cue.end - 1][1]] if cue else None
                mentions.append(Mention(item.concept, state, start, end, cue_text, places))
        return sorted(mentions, key=lambda mention: mention.start)

    def _assertions(
        self, words: Sequence[str], observations: Sequence[Observation]
    ) -> list[Assertion]:
        masked = mask(words, observations)
        classified = self.classify(masked.words) if masked.starts else {}
        for index, answer in masked.answers.items():
            classified[index] = Assertion(*answer)
        assertions = []
        for item in observations:
            assertion = classified.get(masked.starts.get(item.head.start, -1), AFFIRMED)
            if STRENGTH[assertion.state] > STRENGTH[item.max_state]:
                assertion = Assertion(item.max_state, item.head)
            elif item.is_implied and assertion.state == State.NEGATIVE:
                assertion = Assertion(State.BLANK, assertion.cue)
            elif item.is_presupposed and assertion.state == State.NEGATIVE:
                assertion = AFFIRMED
            assertions.append(assertion)
        return assertions

    def _aggregate(self, report: str) -> dict[str, State]:
        """Aggregate as CheXpert does: positive over uncertain over negative, then No Finding."""
        states: dict[str, State] = {}
        sentences = [words for _, words in readable_sentences(report)]
        for words in sentences:
            if not (observations := self._extract(words)):
                continue
            for item, (state, _) in zip(
                observations, self._assertions(words, observations), strict=True
            ):
                if STRENGTH[state] > STRENGTH[states.get(item.concept, State.BLANK)]:
                    states[item.concept] = state
        asserted = {concept for concept, state in states.items() if state != State.NEGATIVE}
        denied = states.keys() - asserted - {"support_devices"}
        # No Finding needs evidence, or a refusal and nonsense would earn it.
        if asserted <= {"support_devices"} and (denied or any(map(says_normal, sentences))):
            states[NO_FINDING] = State.POSITIVE
        states.pop(OTHER_DISEASES, None)
        return states
