"""Finding the names of observations in a sentence, before any cue is weighed."""

from collections.abc import Sequence
from dataclasses import dataclass

from tadect.labelers.organs import ORGANS, size_of
from tadect.labelers.phrases import PhraseBook, Term, Vocabulary
from tadect.schema.tuples import State

OTHER_DISEASES = "other_diseases"

_VOCABULARY = Vocabulary("observations")
_FINDINGS = _VOCABULARY.kinds("findings")
_JOINTS = _VOCABULARY.words("joints")
_ALTERNATIVES = _VOCABULARY.words("alternatives")
_KINDS = _FINDINGS | _VOCABULARY.kinds("roles")
_FILLERS = _VOCABULARY.words("fillers")
NAMES = PhraseBook(_KINDS, _FILLERS)
_CONCEPTS = frozenset(_FINDINGS)
_NAMING = _CONCEPTS.union(ORGANS)
_CONCEPTS_OF = {kinds: sorted(kinds & _CONCEPTS) for kinds in NAMES.meanings if kinds & _NAMING}
_LAST_WORDS = frozenset(phrase.split()[-1] for kind in _NAMING for phrase in _KINDS[kind])
_AIRSPACE = frozenset(("lung_opacity", "consolidation", "atelectasis", "lung"))
_OF_THE_CHEST = frozenset(
    ("lung_opacity", "lung_lesion", "edema", "pneumonia", "atelectasis", "pleural_effusion")
)
_SITE_REACH = 7  # words


@dataclass(slots=True)
class Name:
    """Ranges count the sentence's words."""

    concept: str
    start: int
    end: int
    head: Term
    """The words that a cue must reach: in "the heart is not enlarged", the last."""
    at_most: State = State.POSITIVE
    """No cue makes a finding of a normal heart, or a certain one of a borderline heart."""
    is_implied: bool = False
    """Its denial says nothing: a heart that is not failing may still be large."""


def names_in(words: Sequence[str]) -> list[Name]:
    if _LAST_WORDS.isdisjoint(words):
        return []
    names, terms = [], NAMES.find(words)
    is_specific = None
    for index, term in enumerate(terms):
        if (concepts := _CONCEPTS_OF.get(term.kinds)) is None:
            continue
        if concepts:
            if _OF_THE_CHEST.issuperset(concepts) and _lies_elsewhere(words, terms, index):
                concepts = [OTHER_DISEASES]
            elif "unspecific" in term.kinds:
                if is_specific is None:
                    is_specific = _blames_the_lungs(words, terms)
                concepts = concepts if is_specific else [OTHER_DISEASES]
            for concept in concepts:
                names.append(Name(concept, term.start, term.end, term))
            if "heart_failure" in term.kinds:
                names.append(
                    Name("cardiomegaly", term.start, term.end, term, State.UNCERTAIN, True)
                )
        elif sized := size_of(words, terms, index):
            concept, size, at_most = sized
            start, end = min(term.start, size.start), max(term.end, size.end)
            names.append(Name(concept, start, end, size, at_most))
    return _without_labels(words, names) if ":" in words else names


def _blames_the_lungs(words: Sequence[str], terms: Sequence[Term]) -> bool:
    return _ALTERNATIVES.isdisjoint(words) and any(term.kinds & _AIRSPACE for term in terms)


def _lies_elsewhere(words: Sequence[str], terms: Sequence[Term], index: int) -> bool:
    """As in "thyroid nodule" and "nodule in the right thyroid lobe"."""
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
            between = set(words[term.end : min(site.start, term.end + _SITE_REACH)])
            return (
                "elsewhere" in site.kinds
                and site.start - term.end <= _SITE_REACH
                and not between.isdisjoint(("in", "within", "of"))
                and between.isdisjoint(_JOINTS)
            )
    return False


def _without_labels(words: Sequence[str], names: list[Name]) -> list[Name]:
    """In "Effusion: no effusion", the first is a form's label and asserts nothing."""
    last = {name.concept: name for name in names}
    return [n for n in names if n is last[n.concept] or ":" not in words[n.end : n.end + 1]]
