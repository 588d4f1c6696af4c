"""The classes of a sentence's words, by keywords and by what the labelers find in it."""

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
    """Those that are normal although the sentence is not, as in "edema without effusion"."""

    @property
    def text(self) -> str:
        return " ".join(self.words)

    def classes(self) -> list[WordClass]:
        """Of each word, and then of the full stop."""
        plain = WordClass.ABNORMAL_SENTENCE if self.abnormal else WordClass.NORMAL_SENTENCE
        by_concept = {
            word: WordClass.ABNORMAL_CONCEPT
            if self.abnormal and word not in self.normal_concepts
            else WordClass.NORMAL_CONCEPT
            for word in self.concepts
        }
        return [*(by_concept.get(word, plain) for word in self.words), plain]


def built_in_concepts(words: Sequence[str]) -> set[str]:
    return {word for word in words if word not in NO_CONCEPTS and word[:1].isalpha()}


def judged(
    words: Sequence[str], concepts: Collection[str], absent: Collection[str] = ()
) -> Sentence:
    """A finding that a labeler asserts outweighs a keyword: "the enlarged heart is stable".

    `absent` are the concepts that RadGraph found denied.
    """
    text = " ".join(words)
    mentions = [m for labeler in LABELERS.values() for m in labeler.mentions(text)]
    asserted, denied = (
        {
            word
            for m in mentions
            if m.state in states and m.concept != NO_FINDING
            for word in text[m.start : m.end].split()
        }
        for states in ((State.POSITIVE, State.UNCERTAIN), (State.NEGATIVE,))
    )
    described = bool(set(concepts) - denied - set(absent)) and NORMAL.isdisjoint(words)
    return Sentence(words, concepts, bool(asserted) or described, {*denied, *absent} - asserted)
