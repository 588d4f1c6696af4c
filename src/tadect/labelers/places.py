"""Assigns laterality and zone words to the findings that they describe."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import pairwise, product

from tadect.labelers.observations import OBSERVATION_PHRASES, Observation
from tadect.labelers.organs import ORGANS
from tadect.labelers.phrases import Term, Vocabulary
from tadect.schema.regions import SIDES, ZONES, Location

_VOCABULARY = Vocabulary("observations")
_CONJUNCTIONS, _LOCATING = _VOCABULARY.words("joints"), _VOCABULARY.words("locating")
_EXPLAINING, _PARTING = _VOCABULARY.words("explaining"), _VOCABULARY.words("parting")
_SEPARATORS = _CONJUNCTIONS | _EXPLAINING | _PARTING
_LOCATION_KINDS = frozenset((*SIDES, *ZONES))


def locate(words: Sequence[str], observations: Sequence[Observation]) -> list[tuple[Location, ...]]:
    """Return each observation's locations, from its modifiers and its prepositional phrases."""
    spans = sorted({(observation.start, observation.end) for observation in observations})
    gaps = [(end, start) for (_, end), (start, _) in pairwise(spans)]
    splits = [0, *(_boundary(words, *gap) for gap in gaps), len(words)]
    terms = [
        term
        for term in OBSERVATION_PHRASES.find(words)
        if not term.kinds.isdisjoint(_LOCATION_KINDS)
    ]
    firsts = [bisect_left(terms, split, key=lambda term: term.start) for split in splits]
    located = [_pair_sides_and_zones(terms[first:last]) for first, last in pairwise(firsts)]

    between = [set(words[start:end]) for start, end in gaps]
    for index, link in enumerate(between):  # "left basilar opacity may represent atelectasis"
        if not link or (link & _EXPLAINING and not link & {"no", "without", "but"}):
            located[index + 1] = located[index + 1] or located[index]
    for index, link in reversed(list(enumerate(between))):  # "scar or atelectasis at the base"
        trailing = located[index + 1] and "," not in link
        if trailing and link <= _CONJUNCTIONS:
            located[index] = located[index] or located[index + 1]
    by_span = dict(zip(spans, located, strict=True))
    return [
        _unless_organ(observation.concept, by_span[observation.start, observation.end])
        for observation in observations
    ]


def _boundary(words: Sequence[str], start: int, end: int) -> int:
    """Return the index at which the words between two observations stop describing the first."""
    separators = [i for i in range(start, end) if words[i] in _SEPARATORS]
    if not separators:
        return start
    # "with right and left effusions" has no preposition, so both sides lead up to the second name.
    has_preposition = not _LOCATING.isdisjoint(words[start : separators[-1]])
    return separators[-1] if has_preposition or words[separators[-1]] != "and" else separators[0]


def _pair_sides_and_zones(terms: Sequence[Term]) -> tuple[Location, ...]:
    """Pair each zone with the latest sides: "right upper and left lower" is two locations."""
    locations: dict[Location, None] = {}
    sides: set[str] = set()
    unsided: set[str] = set()
    used = False
    for term in terms:
        if named := term.kinds.intersection(SIDES):
            sides, used = set(named) if used else sides | named, False
        if zones := term.kinds.intersection(ZONES):
            locations.update(dict.fromkeys(product(sorted(sides), sorted(zones))))
            unsided, used = unsided if sides else unsided | zones, bool(sides)
    if not used:  # "at the base on the left", or a side or a zone alone
        new_sides: list[str | None] = [*sorted(sides - {side for side, _ in locations})]
        lone_zones: list[str | None] = [*sorted(unsided)]
        if new_sides or lone_zones:
            locations.update(dict.fromkeys(product(new_sides or [None], lone_zones or [None])))
    return tuple(locations)


def _unless_organ(concept: str, locations: tuple[Location, ...]) -> tuple[Location, ...]:
    return () if concept in ORGANS.values() else locations
