"""Loads the vocabulary files, and matches their phrases against a sentence's words.

In a file, phrases are separated by `;` or a line break. `(a|b)` is a choice, `[a|b]` an optional
choice, and `{name}` stands for any phrase under `sets`. Each is expanded into a trie of words when
it is loaded, so matching never backtracks and its cost does not grow with the vocabulary.
"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

import yaml

_NOTATION = re.compile(r"([()\[\]|])")
_KINDS = ""  # No word is empty, so this key can hold what a phrase that ends here means.


@dataclass(slots=True, eq=False)
class Term:
    """A phrase in a sentence, as a range of its words, with every kind that lists it."""

    start: int
    end: int
    kinds: frozenset[str]


class Vocabulary:
    def __init__(self, name: str) -> None:
        self._parts = _read(name)
        self._sets = {
            name: f"({'|'.join(_entries(entries))})"
            for name, entries in self._parts.get("sets", {}).items()
        }

    def words(self, part: str) -> frozenset[str]:
        return frozenset(self._phrases(self._parts[part]))

    def kinds(self, part: str) -> dict[str, frozenset[str]]:
        return {kind: frozenset(self._phrases(text)) for kind, text in self._parts[part].items()}

    def every_word(self) -> set[str]:
        parts = (part for name, part in self._parts.items() if name != "sets")
        texts = (t for part in parts for t in ([part] if isinstance(part, str) else part.values()))
        return {word for text in texts for phrase in self._phrases(text) for word in phrase.split()}

    def _phrases(self, text: str) -> Iterator[str]:
        for entry in _entries(text):
            pieces = iter(_NOTATION.split(entry.format_map(self._sets)))
            yield from (" ".join(phrase.split()) for phrase in _expand(pieces))


@cache
def _read(name: str) -> dict[str, Any]:
    # Every value stays text; the usual loader would read the word "no" as False.
    return yaml.load((files(__package__) / f"{name}.yaml").read_text("utf-8"), yaml.BaseLoader)


def _entries(text: str) -> list[str]:
    return [entry.strip() for entry in re.split(r"[;\n]", text) if entry.strip()]


def _expand(pieces: Iterator[str]) -> list[str]:
    """Return every phrase that the pieces allow, up to the bracket that closes them."""
    finished, current = [], [""]
    for piece in pieces:
        if piece in (")", "]"):
            break
        if piece == "|":
            finished += current
            current = [""]
            continue
        options = _expand(pieces) if piece in ("(", "[") else [piece]
        if piece == "[":
            options.append("")
        current = [phrase + option for phrase in current for option in options]
    return finished + current


class PhraseMatcher:
    """A trie of phrases. `fillers` may occur inside any: "cannot be [entirely] excluded"."""

    def __init__(
        self,
        kinds: Mapping[str, Collection[str]],
        fillers: Collection[str] = (),
        max_fillers: int = 3,
    ) -> None:
        self._fillers, self._max_fillers = fillers, max_fillers
        self.kind_sets: set[frozenset[str]] = set()
        """Every set of kinds that a term can have."""
        self._trie: dict[str, Any] = {}
        for kind, phrases in kinds.items():
            for phrase in phrases:
                node = self._trie
                for word in phrase.split():
                    node = node.setdefault(word, {})
                node[_KINDS] = node.get(_KINDS, frozenset()) | {kind}
                self.kind_sets.add(node[_KINDS])

    def find(self, words: Sequence[str]) -> list[Term]:
        """Return the longest non-overlapping matches, from left to right."""
        terms, matched_until, count = [], 0, len(words)
        for start, node in enumerate(map(self._trie.get, words)):
            if node is None or start < matched_until:
                continue
            kinds, skipped = node.get(_KINDS), 0
            position = end = start + 1
            while position < count:
                word = words[position]
                position += 1
                if word in node:
                    node = node[word]
                    if _KINDS in node:
                        kinds, end = node[_KINDS], position
                elif word in self._fillers and skipped < self._max_fillers:
                    skipped += 1
                else:
                    break
            if kinds:
                terms.append(Term(start, end, kinds))
                matched_until = end
        return terms
