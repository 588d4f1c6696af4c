"""E2, after Peng et al. (2018): a mention takes the state of the cue that governs its phrase.

NegBio finds the governor in a dependency parse. We cut the sentence into phrases at verbs,
conjunctions and fresh determiners instead, and a cue reaches no further than its own phrase.
"""

from collections.abc import Iterator

from tadect.labelers.interface import Mention
from tadect.labelers.observations import load_rules, named_in, scanner, sentences, settled
from tadect.schema.concepts import CHEXPERT_CONCEPTS
from tadect.schema.tuples import State

_WORD_CLASSES = scanner(load_rules("negbio"))
_STATES = {"negative": State.NEGATIVE, "uncertain": State.UNCERTAIN}


class NegbioLabeler:
    concepts = CHEXPERT_CONCEPTS

    def mentions(self, report: str) -> list[Mention]:
        found = []
        for offset, sentence in sentences(report):
            phrases = _phrases(sentence)
            end, state = next(phrases)
            for mention in named_in(sentence):
                while mention.start >= end:
                    end, state = next(phrases)
                found.append(settled(mention, state, offset))
        return found


def _phrases(sentence: str) -> Iterator[tuple[int, State]]:
    """Where each phrase ends, and the state that its governor gives it."""
    state = State.POSITIVE
    for word in _WORD_CLASSES.finditer(sentence):
        meaning, _, role = str(word.lastgroup).rpartition("_")
        negated = state == State.NEGATIVE
        if role == "predicate" and not negated:
            state = _STATES.get(meaning, state)
        yield word.start(), state
        if role != "determiner":
            state = State.POSITIVE
        elif not negated:
            state = _STATES[meaning]
    yield len(sentence), state
