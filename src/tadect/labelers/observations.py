"""Mention extraction: finds the observations in a sentence, before negation is considered."""

from collections.abc import Sequence
from dataclasses import dataclass

from tadect.labelers.organs import ORGANS, size_of
from tadect.labelers.phrases import PhraseMatcher, Term, Vocabulary
from tadect.schema.tuples import State

OTHER_DISEASES = "other_diseases"

_VOCABULARY = Vocabulary("observations")
_FINDINGS = _VOCABULARY.kinds("findings")
_CONJUNCTIONS = _VOCABULARY.words("joints")
_ALTERNATIVES = _VOCABULARY.words("alternatives")
_KINDS = _FINDINGS | _VOCABULARY.kinds("roles")
_FILLERS = _VOCABULARY.words("fillers")
OBSERVATION_PHRASES = PhraseMatcher(_KINDS, _FILLERS)
_CONCEPTS = frozenset(_FINDINGS)
_NAMING = _CONCEPTS.union(ORGANS)
_CONCEPTS_OF = {
    kinds: sorted(kinds & _CONCEPTS) for kinds in OBSERVATION_PHRASES.kind_sets if kinds & _NAMING
}
_LAST_WORDS = frozenset(phrase.split()[-1] for kind in _NAMING for phrase in _KINDS[kind])
_AIRSPACE = frozenset(("lung_opacity", "consolidation", "atelectasis", "lung"))
_THORACIC = frozenset(
    ("lung_opacity", "lung_lesion", "edema", "pneumonia", "atelectasis", "pleural_effusion")
)
_SITE_WINDOW = 7  # words


@dataclass(slots=True)
class Observation:
    """A mentioned observation. `start` and `end` index the sentence's words."""

    concept: str
    start: int
    end: int
    head: Term
    """The term that a cue's scope must cover: "enlarged" in "the heart is not enlarged"."""
    max_state: State = State.POSITIVE
    """The strongest possible state: a normal heart is negative, a borderline one uncertain."""
    is_implied: bool = False
    """If so, negating it gives a blank: a heart that is not failing may still be large."""


def extract_observations(words: Sequence[str]) -> list[Observation]:
    if _LAST_WORDS.isdisjoint(words):
        return []
    observations, terms = [], OBSERVATION_PHRASES.find(words)
    is_specific = None
    for index, term in enumerate(terms):
        if (concepts := _CONCEPTS_OF.get(term.kinds)) is None:
            continue
        if concepts:
            if _THORACIC.issuperset(concepts) and _is_extrathoracic(words, terms, index):
                concepts = [OTHER_DISEASES]
            elif "unspecific" in term.kinds:
                if is_specific is None:
                    is_specific = _has_airspace_context(words, terms)
                concepts = concepts if is_specific else [OTHER_DISEASES]
            for concept in concepts:
                observations.append(Observation(concept, term.start, term.end, term))
            if "heart_failure" in term.kinds:
                observations.append(
                    Observation("cardiomegaly", term.start, term.end, term, State.UNCERTAIN, True)
                )
        elif sized := size_of(words, terms, index):
            concept, size, max_state = sized
            start, end = min(term.start, size.start), max(term.end, size.end)
            observations.append(Observation(concept, start, end, size, max_state))
    return _drop_form_labels(words, observations) if ":" in words else observations


def _has_airspace_context(words: Sequence[str], terms: Sequence[Term]) -> bool:
    return _ALTERNATIVES.isdisjoint(words) and any(term.kinds & _AIRSPACE for term in terms)


def _is_extrathoracic(words: Sequence[str], terms: Sequence[Term], index: int) -> bool:
    """Return True for "thyroid nodule" and for "nodule in the right thyroid lobe"."""
    term = terms[index]
    if term.end - term.start > 1:
        return False
    if index and (before := terms[index - 1]).end == term.start:
        if "elsewhere" in before.kinds:
            return True
        if "lung" in before.kinds:
            return False
    for site in terms[index + 1 : index + 4]:
        if not site.kinds <= {"left", "right"}:
            between = set(words[term.end : min(site.start, term.end + _SITE_WINDOW)])
            return (
                "elsewhere" in site.kinds
                and site.start - term.end <= _SITE_WINDOW
                and not between.isdisjoint(("in", "within", "of"))
                and between.isdisjoint(_CONJUNCTIONS)
            )
    return False


def _drop_form_labels(words: Sequence[str], observations: list[Observation]) -> list[Observation]:
    """Drop a form's labels, such as the first word of "Effusion: no effusion"."""
    last = {observation.concept: observation for observation in observations}
    return [n for n in observations if n is last[n.concept] or ":" not in words[n.end : n.end + 1]]
