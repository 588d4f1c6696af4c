"""E1, after Irvin et al. (2019): cues in three phases, each reaching along the line of words.

A cue acts on every finding between itself and the next break in its direction. Where cues of
several phases reach a finding, the earliest phase decides.
"""

from collections.abc import Iterator, Sequence

from tadect.labelers.phrases import PhraseBook, Term, Vocabulary
from tadect.labelers.rule_based import RuleBasedLabeler, Verdict
from tadect.schema.tuples import State

# Hedges go before denials, since "cannot be excluded" would otherwise be read as one.
_PHASES = {
    "aside": State.BLANK,
    "hedge": State.UNCERTAIN,
    "denial": State.NEGATIVE,
    "removal": State.NEGATIVE,
    "doubt": State.UNCERTAIN,
    "steady": State.POSITIVE,
    "choice": State.UNCERTAIN,
}
_RANKS = {phase: rank for rank, phase in enumerate(_PHASES)}

_VOCABULARY = Vocabulary("chexpert")
_CUES = PhraseBook(_VOCABULARY.kinds("cues"), _VOCABULARY.words("fillers"))
_PHRASE_ENDS = _VOCABULARY.words("phrase_ends")
_PHASE_OF = {f"{phase}_{side}": phase for phase in _PHASES for side in ("before", "after")}
_BEFORE = frozenset(f"{phase}_before" for phase in _PHASES)
_AFTER = frozenset(f"{phase}_after" for phase in _PHASES)
_EITHER = {
    f"{phase}_either": (frozenset([f"{phase}_before"]), frozenset([f"{phase}_after"]))
    for phase in _PHASES
}
_TWO_WAY = frozenset(_EITHER)
_FINDING = frozenset(["finding"])
_JOINTS = frozenset(("comma", "and"))
_MODIFIERS = frozenset(("opener", "weak_opener", "pointer", "stating"))
_LIST_PARTS = _FINDING | _JOINTS | _MODIFIERS
_PREDICATES = frozenset(("own_verb", *_AFTER))
_CHOICE = frozenset(("or", "choice_before", "choice_after"))
_NEAR_ONLY = ("doubt_after", "choice_after")

Reach = Iterator[tuple[int, str, Term]]
"""A finding's first word, with the phase and the words of a cue that reaches it."""


class ChexpertLabeler(RuleBasedLabeler):
    identity = "built-in chexpert 2"

    def judge(self, words: Sequence[str]) -> dict[int, Verdict]:
        marks = _CUES.find(words)
        present = _settle_directions(words, marks)
        reached = [] if present.isdisjoint(_BEFORE) else list(_forwards(marks))
        reached += [] if present.isdisjoint(_AFTER) else _backwards(marks)
        reached.sort(key=lambda reach: -_RANKS[reach[1]])
        return {finding: Verdict(_PHASES[phase], cue) for finding, phase, cue in reached}


def _settle_directions(words: Sequence[str], marks: Sequence[Term]) -> set[str]:
    """Give each two-way cue the kind that its place calls for, and return all kinds present."""
    present: set[str] = set()
    for index, mark in enumerate(marks):
        if not mark.kinds.isdisjoint(_TWO_WAY):
            ends_phrase = mark.end == len(words) or words[mark.end] in _PHRASE_ENDS
            mark.kinds = _EITHER[min(mark.kinds & _TWO_WAY)][ends_phrase]
        elif "or" in mark.kinds and _offers_a_choice(marks, index):
            mark.kinds = _CHOICE
        present |= mark.kinds
    return present


def _offers_a_choice(marks: Sequence[Term], index: int) -> bool:
    """As in "atelectasis or early pneumonia", and not "small or moderate effusion"."""
    later = (mark for mark in marks[index + 1 : index + 4] if not mark.kinds <= _MODIFIERS)
    return index > 0 and marks[index - 1].kinds == _FINDING == next(later, marks[index]).kinds


def _forwards(marks: Sequence[Term]) -> Reach:
    active: dict[str, Term] = {}
    finished = False
    list_ends = _list_ends(marks)
    for index, mark in enumerate(marks):
        kinds = mark.kinds
        if kinds == _FINDING:
            for phase, cue in active.items():
                yield mark.start, phase, cue
            continue
        if "stop" in kinds or "denial_before" in kinds:
            active = {}
        elif active and not kinds.isdisjoint(_JOINTS):
            if _opens_statement(marks, index, list_ends[index], finished, "denial" in active):
                active = {}
        elif "verb" in kinds:
            finished = finished or marks[index - 1].kinds == _FINDING
        for kind in kinds & _BEFORE:
            active.setdefault(_PHASE_OF[kind], mark)
            finished = False


def _list_ends(marks: Sequence[Term]) -> list[frozenset[str]]:
    """For each mark, the kinds of the next one that is not part of a list."""
    ends: list[frozenset[str]] = []
    ahead: frozenset[str] = frozenset()
    for mark in reversed(marks):
        ends.append(ahead)
        if not mark.kinds <= _LIST_PARTS:
            ahead = mark.kinds
    return ends[::-1]


def _opens_statement(
    marks: Sequence[Term], joint: int, list_end: frozenset[str], finished: bool, denied: bool
) -> bool:
    """Whether a comma or "and" starts something new, or only adds to the list under a cue."""
    if "last_or" in list_end or joint + 1 == len(marks):
        return False
    following = marks[joint + 1]
    first = following.kinds if following.start == marks[joint].end else frozenset()
    comma = "comma" in marks[joint].kinds
    if not first.isdisjoint(_BEFORE) or ("opener" in first and (denied or "or" not in list_end)):
        return True
    if "or" in list_end:
        return False
    return (
        finished
        or "weak_opener" in first
        or ("pointer" in first and (denied or comma or "verb" in list_end))
        or not list_end.isdisjoint(_PREDICATES)
    )


def _backwards(marks: Sequence[Term]) -> Reach:
    for index, cue in enumerate(marks):
        for kind in cue.kinds & _AFTER:
            for finding in _list_before(marks, index, joins_and=kind not in _NEAR_ONLY):
                yield finding, _PHASE_OF[kind], cue


def _list_before(marks: Sequence[Term], cue: int, joins_and: bool) -> list[int]:
    """The nearest finding before a cue, and the rest of the list that it ends."""
    found: list[int] = []
    before_and = None
    in_list = in_aside = False
    edge = marks[cue].start  # where the cue starts, with any ", which" that leads into it
    for index in range(cue - 1, -1, -1):
        mark, later = marks[index], marks[index + 1]
        kinds = mark.kinds
        if kinds == _FINDING:
            found.append(mark.start)
        elif "stating" in kinds or "denial_before" in kinds:
            return found[:before_and]
        elif "or" in kinds or "last_or" in kinds:
            if "or" in marks[cue].kinds:  # an earlier "or" has reached the rest
                break
            in_list = True
        elif not kinds.isdisjoint(_AFTER):
            break
        elif mark.end == edge and not found and kinds.isdisjoint(_BEFORE):
            edge, in_aside = mark.start, in_aside or "comma" in kinds
        elif "comma" in kinds:
            if not (in_list if found else in_aside):
                break
        elif "and" in kinds:
            if not (found and joins_and) or ("opener" in later.kinds and later.start == mark.end):
                break
            in_list, before_and = True, before_and or len(found)
        elif "stop" in kinds or (found and not kinds <= _MODIFIERS):
            break
    return found
