"""Classifies a sentence's words as normal or abnormal, by keywords and by the labelers."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from importlib.resources import files

import yaml

from tadect.labelers import LABELERS
from tadect.schema.concepts import NO_FINDING
from tadect.schema.semantics import WordClass
from tadect.schema.tuples import State

_LISTS = yaml.safe_load((files(__package__) / "words.yaml").read_text("utf-8"))
NORMAL = frozenset(f"{_LISTS['normal']} {_LISTS['denying']}".split())
NO_CONCEPTS = frozenset(
    " ".join(_LISTS[name] for name in ("denying", "grammar", "reporting", "technique")).split()
)


@dataclass(frozen=True)
class Sentence:
    words: Sequence[str]
    concepts: Collection[str]
    abnormal: bool
    normal_concepts: Collection[str]
    """The normal concepts of an abnormal sentence: "effusion" in "edema without effusion"."""

    @property
    def text(self) -> str:
        return " ".join(self.words)

    def classes(self) -> list[WordClass]:
        """Return the class of each word, and then of the full stop."""
        sentence_class = WordClass.ABNORMAL_SENTENCE if self.abnormal else WordClass.NORMAL_SENTENCE
        by_concept = {
            word: WordClass.ABNORMAL_CONCEPT
            if self.abnormal and word not in self.normal_concepts
            else WordClass.NORMAL_CONCEPT
            for word in self.concepts
        }
        return [*(by_concept.get(word, sentence_class) for word in self.words), sentence_class]


def built_in_concepts(words: Sequence[str]) -> set[str]:
    return {word for word in words if word not in NO_CONCEPTS and word[:1].isalpha()}


def judged(
    words: Sequence[str], concepts: Collection[str], absent: Collection[str] = ()
) -> Sentence:
    """Classify a sentence. `absent` holds the concepts that RadGraph found negated.

    A finding that a labeler asserts outweighs a keyword, as in "the enlarged heart is stable".
    """
    text = " ".join(words)
    mentions = [m for labeler in LABELERS.values() for m in labeler.mentions(text)]
    asserted, negated = (
        {
            word
            for m in mentions
            if m.state in states and m.concept != NO_FINDING
            for word in text[m.start : m.end].split()
        }
        for states in ((State.POSITIVE, State.UNCERTAIN), (State.NEGATIVE,))
    )
    has_abnormal_concept = bool(set(concepts) - negated - set(absent)) and NORMAL.isdisjoint(words)
    return Sentence(
        words, concepts, bool(asserted) or has_abnormal_concept, {*negated, *absent} - asserted
    )
