"""The built-in NegBio's chunker: it groups words into noun phrases, verb groups and links."""

from collections.abc import Sequence
from dataclasses import dataclass

from tadect.labelers.phrases import PhraseMatcher, Term, Vocabulary

TRANSITIVE = frozenset(("shows", "means", "suggests", "excludes", "asks"))
CONJUNCTIONS = frozenset(("comma", "and", "or", "versus"))
PREPOSITIONS = frozenset(("of", "without", "preposition"))
OUTCOMES = frozenset(("seen", "gone", "excluded"))

PHRASES = Vocabulary("negbio").kinds("classes")
_CLASSES = PhraseMatcher(PHRASES)
_LINKS = CONJUNCTIONS | PREPOSITIONS | {"clause", "relative"}
_PARTICIPLES = OUTCOMES | {"seen_earlier", "steady", "doubted", "partly"}
_VERBAL = TRANSITIVE | {"auxiliary", "infinitive", "copula", "modal", "not"}
_OPENING = frozenset(("asserting", "doubted"))
_WORD = frozenset(["word"])


def _role(kinds: frozenset[str]) -> str:
    roles = (("link", _LINKS), ("verb", _VERBAL), ("participle", _PARTICIPLES))
    return next((role for role, classes in roles if kinds & classes), "noun")


_ROLES = {kinds: _role(kinds) for kinds in (_WORD, *_CLASSES.kind_sets)}


@dataclass(slots=True, eq=False)
class Chunk:
    """A noun phrase or a verb group: a node of the dependency graph."""

    is_verb: bool
    links: dict[str, Term]
    """The conjunctions and prepositions just before it, by class."""
    words: dict[str, Term]
    """Its first word of each class."""
    findings: list[int]
    predicates: list["Chunk"]
    """The verb groups whose subject it is."""
    governor: "Chunk | None" = None
    relation: str = "root"
    complement: "Chunk | None" = None

    def has(self, *classes: str) -> bool:
        return not self.words.keys().isdisjoint(classes)


def chunks_of(tokens: Sequence[Term]) -> list[Chunk]:
    chunks: list[Chunk] = []
    links: dict[str, Term] = {}
    chunk = None
    for token, role in zip(tokens, _roles(tokens), strict=True):
        kinds = token.kinds
        if role == "link":
            for kind in kinds:
                links[kind] = token
            continue
        is_verb = role == "verb"
        if links or not chunk or is_verb != chunk.is_verb or _starts_new_chunk(chunk, kinds):
            chunks.append(chunk := Chunk(is_verb, links, {}, [], []))
            links = {}
        for kind in kinds:
            if kind not in chunk.words:
                chunk.words[kind] = token
        if "finding" in kinds:
            chunk.findings.append(token.start)
    return chunks


def tokenize(words: Sequence[str]) -> list[Term]:
    """Return a token for each known term and each run of other words. Adverbs are dropped."""
    tokens, position = [], 0
    for term in _CLASSES.find(words):
        if term.start > position:
            tokens.append(Term(position, term.start, _WORD))
        position = term.end
        if "finding" in term.kinds:
            while position < len(words) and words[position] == "<name>":
                position += 1
        if "adverb" not in term.kinds:
            tokens.append(term)
    if position < len(words):
        tokens.append(Term(position, len(words), _WORD))
    return tokens


def _roles(tokens: Sequence[Term]) -> list[str]:
    """Tag each token. "resolved" is a verb after "effusion", and an adjective before it."""
    roles = [_ROLES[token.kinds] for token in tokens]
    if "participle" not in roles:
        return roles
    noun_follows = finding_follows = False
    for index in reversed(range(len(tokens))):
        kinds = tokens[index].kinds
        if roles[index] == "participle":
            before = tokens[index - 1].kinds if index else _WORD
            is_adjective = noun_follows and "not" not in before
            if not before.isdisjoint(_VERBAL) and not kinds.isdisjoint(OUTCOMES):
                is_adjective = is_adjective and finding_follows and "perfect" not in before
            roles[index] = "noun" if is_adjective else "verb"
        noun_follows = roles[index] == "noun" and "no" not in kinds
        finding_follows = noun_follows and (finding_follows or "finding" in kinds)
    return roles


def _starts_new_chunk(chunk: Chunk, kinds: frozenset[str]) -> bool:
    if chunk.is_verb:  # "seen previously | has resolved", "is seen | suggesting"
        finite_or_transitive = "auxiliary" in kinds or not kinds.isdisjoint(TRANSITIVE)
        return finite_or_transitive and chunk.has("seen", "seen_earlier", "steady", "gone")
    # Phrases run together where punctuation is missing: "no pneumothorax | small effusion".
    return "no" in kinds or ("finding" in chunk.words and not kinds.isdisjoint(_OPENING))
