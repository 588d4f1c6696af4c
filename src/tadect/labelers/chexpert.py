"""E1, after Irvin et al. (2019): mentions, then three phases of cues over a mention's clause."""

from collections.abc import Iterator

from tadect.labelers.interface import Mention
from tadect.labelers.observations import load_rules, named_in, scanner, sentences, settled
from tadect.schema.concepts import CHEXPERT_CONCEPTS
from tadect.schema.tuples import State

_RULES = load_rules("chexpert")
_CLAUSE_BREAK = scanner({"clause": _RULES["clause_breaks"]})
_CUES = scanner(_RULES["cues"])
# Hedges go first, since "cannot be excluded" would otherwise be read as a negation.
PHASES = (("hedge", State.UNCERTAIN), ("negation", State.NEGATIVE), ("doubt", State.UNCERTAIN))


class ChexpertLabeler:
    concepts = CHEXPERT_CONCEPTS

    def mentions(self, report: str) -> list[Mention]:
        return [
            mention
            for offset, sentence in sentences(report)
            for start, clause in _clauses(sentence)
            for mention in _classify(clause, offset + start)
        ]


def _clauses(sentence: str) -> Iterator[tuple[int, str]]:
    starts = [0, *(match.start() for match in _CLAUSE_BREAK.finditer(sentence))]
    for start, end in zip(starts, [*starts[1:], len(sentence)], strict=True):
        yield start, sentence[start:end]


def _classify(clause: str, offset: int) -> Iterator[Mention]:
    cues = [(cue.lastgroup, cue.start()) for cue in _CUES.finditer(clause)]
    first, last = dict(reversed(cues)), dict(cues)
    for mention in named_in(clause):
        matched = (
            state
            for phase, state in PHASES
            if first.get(f"{phase}_before", len(clause)) < mention.start
            or last.get(f"{phase}_after", -1) >= mention.end
        )
        yield settled(mention, next(matched, State.POSITIVE), offset)
