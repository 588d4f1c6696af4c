"""Which side and zone words belong to which finding."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import pairwise, product

from tadect.labelers.observations import NAMES, Name
from tadect.labelers.organs import ORGANS
from tadect.labelers.phrases import Term, Vocabulary
from tadect.schema.regions import SIDES, ZONES, Place

_VOCABULARY = Vocabulary("observations")
_JOINTS, _LOCATING = _VOCABULARY.words("joints"), _VOCABULARY.words("locating")
_EXPLAINING, _PARTING = _VOCABULARY.words("explaining"), _VOCABULARY.words("parting")
_SEPARATORS = _JOINTS | _EXPLAINING | _PARTING
_PLACING = frozenset((*SIDES, *ZONES))


def places_of(words: Sequence[str], names: Sequence[Name]) -> list[tuple[Place, ...]]:
    """Each name's places: those that lead up to it, and those that a preposition hangs on it."""
    spans = sorted({(name.start, name.end) for name in names})
    gaps = [(end, start) for (_, end), (start, _) in pairwise(spans)]
    cuts = [0, *(_cut(words, *gap) for gap in gaps), len(words)]
    placing = [term for term in NAMES.find(words) if not term.kinds.isdisjoint(_PLACING)]
    firsts = [bisect_left(placing, cut, key=lambda term: term.start) for cut in cuts]
    found = [_paired(placing[first:last]) for first, last in pairwise(firsts)]

    between = [set(words[start:end]) for start, end in gaps]
    for index, link in enumerate(between):  # "left basilar opacity may represent atelectasis"
        if not link or (link & _EXPLAINING and not link & {"no", "without", "but"}):
            found[index + 1] = found[index + 1] or found[index]
    for index, link in reversed(list(enumerate(between))):  # "scar or atelectasis at the base"
        trailing = found[index + 1] and "," not in link
        if trailing and link <= _JOINTS:
            found[index] = found[index] or found[index + 1]
    by_span = dict(zip(spans, found, strict=True))
    return [_fitting(name.concept, by_span[name.start, name.end]) for name in names]


def _cut(words: Sequence[str], start: int, end: int) -> int:
    """Where the words between two names stop belonging to the first."""
    separators = [at for at in range(start, end) if words[at] in _SEPARATORS]
    if not separators:
        return start
    # "with right and left effusions" has no preposition, so both sides lead up to the second name.
    hung = not _LOCATING.isdisjoint(words[start : separators[-1]])
    return separators[-1] if hung or words[separators[-1]] != "and" else separators[0]


def _paired(terms: Sequence[Term]) -> tuple[Place, ...]:
    """A zone takes the sides named last, so "right upper and left lower" is two places."""
    places: dict[Place, None] = {}
    sides: set[str] = set()
    unsided: set[str] = set()
    used = False
    for term in terms:
        if named := term.kinds.intersection(SIDES):
            sides, used = set(named) if used else sides | named, False
        if zones := term.kinds.intersection(ZONES):
            places.update(dict.fromkeys(product(sorted(sides), sorted(zones))))
            unsided, used = unsided if sides else unsided | zones, bool(sides)
    if not used:  # "at the base on the left", or a side or a zone alone
        new_sides: list[str | None] = [*sorted(sides - {side for side, _ in places})]
        lone_zones: list[str | None] = [*sorted(unsided)]
        if new_sides or lone_zones:
            places.update(dict.fromkeys(product(new_sides or [None], lone_zones or [None])))
    return tuple(places)


def _fitting(concept: str, places: tuple[Place, ...]) -> tuple[Place, ...]:
    return () if concept in ORGANS.values() else places
