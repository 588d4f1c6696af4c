"""What the two built-in labelers share: all but the scope of a cue."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from tadect.labelers.interface import Mention
from tadect.labelers.observations import OTHER_DISEASES, Name, names_in
from tadect.labelers.phrases import Term
from tadect.labelers.places import places_of
from tadect.labelers.sections import described
from tadect.labelers.sentences import word_spans, words_of
from tadect.schema.concepts import CHEXPERT_CONCEPTS, NO_FINDING
from tadect.schema.tuples import State

STRENGTH = {State.BLANK: 0, State.NEGATIVE: 1, State.UNCERTAIN: 2, State.POSITIVE: 3}


class Verdict(NamedTuple):
    state: State
    cue: Term | None


STATED = Verdict(State.POSITIVE, None)


class RuleBasedLabeler(ABC):
    concepts: tuple[str, ...] = CHEXPERT_CONCEPTS
    identity: str

    @abstractmethod
    def judge(self, words: Sequence[str]) -> dict[int, Verdict]:
        """The verdict on each `<finding>` among the words that a cue reaches, by its index."""

    def states(self, reports: Sequence[str]) -> list[dict[str, State]]:
        return [self._aggregate(report) for report in reports]

    def mentions(self, report: str) -> list[Mention]:
        mentions = []
        for sentence in described(report):
            words = words_of(report[slice(*sentence)])
            if not (names := names_in(words)):
                continue
            spans = word_spans(report, sentence)
            for name, (state, cue), places in zip(
                names, self._verdicts(words, names), places_of(words, names), strict=True
            ):
                start, end = spans[name.start][0], spans[name.end - 1][1]
                quoted = report[spans[cue.start][0] : spans[cue.end - 1][1]] if cue else None
                mentions.append(Mention(name.concept, state, start, end, quoted, places))
        return sorted(mentions, key=lambda mention: mention.start)

    def _verdicts(self, words: Sequence[str], names: Sequence[Name]) -> list[Verdict]:
        masked = list(words)
        for name in names:
            if name.at_most != State.NEGATIVE:
                start, end = name.head.start, name.head.end
                masked[start:end] = ["<finding>", *["<name>"] * (end - start - 1)]
        judged = self.judge(masked) if "<finding>" in masked else {}
        verdicts = []
        for name in names:
            verdict = judged.get(name.head.start, STATED)
            if STRENGTH[verdict.state] > STRENGTH[name.at_most]:
                verdict = Verdict(name.at_most, name.head)
            elif name.is_implied and verdict.state == State.NEGATIVE:
                verdict = Verdict(State.BLANK, verdict.cue)
            verdicts.append(verdict)
        return verdicts

    def _aggregate(self, report: str) -> dict[str, State]:
        """As in the CheXpert labels: positive over uncertain over negative, then No Finding."""
        states: dict[str, State] = {}
        has_words = False
        for start, end in described(report):
            words = words_of(report[start:end])
            has_words = has_words or any(word.isalpha() and word.isascii() for word in words)
            if not (names := names_in(words)):
                continue
            for name, (state, _) in zip(names, self._verdicts(words, names), strict=True):
                if STRENGTH[state] > STRENGTH[states.get(name.concept, State.BLANK)]:
                    states[name.concept] = state
        asserted = {concept for concept, state in states.items() if state != State.NEGATIVE}
        # A text with no word that we could read says nothing, so a silent model earns no credit.
        if has_words and asserted <= {"support_devices"}:
            states[NO_FINDING] = State.POSITIVE
        states.pop(OTHER_DISEASES, None)
        return states
