"""The built-in NegBio's parser: a rule-based dependency graph over the chunks.

Every governor stands to the left of its dependent. A subject holds its verbs as `predicates`.
"""

from collections.abc import Sequence

from tadect.labelers.chunks import CONJUNCTIONS, PREPOSITIONS, TRANSITIVE, Chunk

_Lookahead = tuple[Chunk | None, Chunk | None]
"""The verb that a noun phrase would be the subject of, and the last item of its list."""


def parse_dependencies(chunks: Sequence[Chunk]) -> None:
    clause = _Clause()
    for chunk, lookahead in zip(chunks, _look_ahead(chunks), strict=True):
        if "clause" in chunk.links:
            # "The effusion is smaller but has not resolved" keeps its subject.
            keeps_subject = chunk.is_verb and "there" not in chunk.links
            clause = _Clause(clause.subject if keeps_subject else None)
        if chunk.is_verb:
            clause.add_verb(chunk)
        elif not clause.add_noun(chunk, lookahead):
            clause = _Clause(chunk)
        clause.last = chunk


def _look_ahead(chunks: Sequence[Chunk]) -> list[_Lookahead]:
    lookaheads: list[_Lookahead] = []
    verb = last_item = None
    for chunk in reversed(chunks):
        lookaheads.append((verb, last_item))
        links = chunk.links
        if chunk.is_verb:
            verb, last_item = None if links else chunk, None
        elif "clause" in links or "without" in links or "no" in chunk.words:
            verb = last_item = None
        elif "or" in links or "and" in links:
            verb, last_item = None, last_item if last_item and "and" in links else chunk
        elif "comma" in links:
            verb = None
    return lookaheads[::-1]


class _Clause:
    def __init__(self, subject: Chunk | None = None) -> None:
        self.subject = subject
        self.item = subject
        """The latest noun phrase that is more than a location: what a list would continue."""
        self.first_item = subject
        self.last: Chunk | None = None
        self.is_finite = False
        self.is_negated = subject is not None and "no" in subject.words
        self.items = 1

    def add_verb(self, verb: Chunk) -> None:
        finite = "auxiliary" in verb.words and "relative" not in verb.links
        if finite and (not self.is_finite or verb.links):
            subject = self.subject or self.first_item
        else:
            subject = self.item if verb.has(*TRANSITIVE) else self.first_item
        if subject:
            subject.predicates.append(verb)
            verb.governor, verb.relation = subject, "predicate"
        self.is_finite = self.is_finite or finite
        self.is_negated = self.is_negated or "not" in verb.words

    def add_noun(self, noun: Chunk, lookahead: _Lookahead) -> bool:
        """Attach the noun phrase, or return False if it starts a new clause."""
        last, links = self.last, noun.links
        if last is None:
            self.subject = noun if PREPOSITIONS.isdisjoint(links) else None
            self._start_list(noun)
        elif not PREPOSITIONS.isdisjoint(links):
            if "of" in links and self.item and self.item.has("evidence"):
                last = self.item  # "no evidence on this study of ..."
            noun.governor, noun.relation = last, "of" if "of" in links else "preposition"
            if noun.findings or "preposition" not in links:
                self._start_list(noun)
        elif last.is_verb and not links:
            noun.governor, noun.relation, last.complement = last, "object", noun
            self._start_list(noun)
        elif self.item and self._continues_list(noun, lookahead):
            noun.governor, noun.relation = self.item, "conjunct"
            self.items += 1
            if noun.findings or last is self.item:
                self.item = noun
        else:
            return False
        return True

    def _start_list(self, noun: Chunk) -> None:
        self.item = self.first_item = noun
        self.items = 1
        negated = "no" in noun.words or "without" in noun.links
        self.is_negated = negated or (self.is_negated and noun.relation != "preposition")

    def _continues_list(self, noun: Chunk, lookahead: _Lookahead) -> bool:
        links, (verb, last_item) = noun.links, lookahead
        if "or" in links or "versus" in links:
            return True
        if noun.has("no", "doubted", "gone") or links.keys().isdisjoint(CONJUNCTIONS):
            return False
        or_ahead = last_item is not None and "or" in last_item.links
        if noun.has("asserting", "steady") and not (verb and verb.has("plural", "gone")):
            serial = last_item is not None and or_ahead and "comma" in last_item.links
            return serial or (or_ahead and not self.is_negated and self.is_finite)
        if self.last and self.last.is_verb:
            return False
        if or_ahead:
            return True
        if verb and not verb.has(*TRANSITIVE):
            return self._shares_verb(noun, verb)
        if noun.has("grading"):
            return False
        return not noun.has("definite") or not (self.is_negated or "and" not in links)

    def _shares_verb(self, noun: Chunk, verb: Chunk) -> bool:
        """Return whether the verb is the whole list's, as in "edema and effusion have resolved"."""
        if self.is_finite and verb.has("auxiliary"):
            return False
        if self.is_negated:
            plain = verb.has("seen") and not verb.has("not", "modal")
            listed = "and" in noun.links or self.items > 1 or not verb.has("auxiliary")
            return plain and listed and not noun.has("grading", "definite")
        if "and" not in noun.links or (self.first_item and self.first_item.has("steady")):
            return False
        return verb.has("plural") or not noun.has("definite", "asserting")
