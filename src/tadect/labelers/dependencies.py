"""E2's second step: a dependency graph over the chunks, by the grammar of report sentences.

Every governor stands to the left of its dependent. A subject holds its verbs as `predicates`.
"""

from collections.abc import Sequence

from tadect.labelers.chunks import CONJUNCTIONS, PREPOSITIONS, TRANSITIVE, Chunk

_Ahead = tuple[Chunk | None, Chunk | None]
"""After a noun phrase: the verb that it would be the subject of, and the last item of its list."""


def attach(chunks: Sequence[Chunk]) -> None:
    clause = _Clause()
    for chunk, ahead in zip(chunks, _look_ahead(chunks), strict=True):
        if "clause" in chunk.links:
            # "The effusion is smaller but has not resolved" keeps its subject.
            keeps_subject = chunk.is_verb and "there" not in chunk.links
            clause = _Clause(clause.subject if keeps_subject else None)
        if chunk.is_verb:
            clause.add_verb(chunk)
        elif not clause.add_noun(chunk, ahead):
            clause = _Clause(chunk)
        clause.last = chunk


def _look_ahead(chunks: Sequence[Chunk]) -> list[_Ahead]:
    found: list[_Ahead] = []
    verb = closer = None
    for chunk in reversed(chunks):
        found.append((verb, closer))
        links = chunk.links
        if chunk.is_verb:
            verb, closer = None if links else chunk, None
        elif "clause" in links or "without" in links or "no" in chunk.words:
            verb = closer = None
        elif "or" in links or "and" in links:
            verb, closer = None, closer if closer and "and" in links else chunk
        elif "comma" in links:
            verb = None
    return found[::-1]


class _Clause:
    def __init__(self, subject: Chunk | None = None) -> None:
        self.subject = subject
        self.item = subject
        """The latest noun phrase that is more than a location: what a list would continue."""
        self.first_item = subject
        self.last: Chunk | None = None
        self.is_finite = False
        self.is_denied = subject is not None and "no" in subject.words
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
        self.is_denied = self.is_denied or "not" in verb.words

    def add_noun(self, noun: Chunk, ahead: _Ahead) -> bool:
        """False if the phrase starts a clause of its own."""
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
        elif self.item and self._continues_list(noun, ahead):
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
        denied = "no" in noun.words or "without" in noun.links
        self.is_denied = denied or (self.is_denied and noun.relation != "preposition")

    def _continues_list(self, noun: Chunk, ahead: _Ahead) -> bool:
        links, (verb, closer) = noun.links, ahead
        if "or" in links or "versus" in links:
            return True
        if noun.has("no", "doubted", "gone") or links.keys().isdisjoint(CONJUNCTIONS):
            return False
        or_ahead = closer is not None and "or" in closer.links
        if noun.has("asserting", "steady") and not (verb and verb.has("plural", "gone")):
            serial = closer is not None and or_ahead and "comma" in closer.links
            return serial or (or_ahead and not self.is_denied and self.is_finite)
        if self.last and self.last.is_verb:
            return False
        if or_ahead:
            return True
        if verb and not verb.has(*TRANSITIVE):
            return self._shares_verb(noun, verb)
        if noun.has("grading"):
            return False
        return not noun.has("definite") or not (self.is_denied or "and" not in links)

    def _shares_verb(self, noun: Chunk, verb: Chunk) -> bool:
        """Whether the verb is the whole list's, as in "edema and effusion have resolved"."""
        if self.is_finite and verb.has("auxiliary"):
            return False
        if self.is_denied:
            plain = verb.has("seen") and not verb.has("not", "modal")
            listed = "and" in noun.links or self.items > 1 or not verb.has("auxiliary")
            return plain and listed and not noun.has("grading", "definite")
        if "and" not in noun.links or (self.first_item and self.first_item.has("steady")):
            return False
        return verb.has("plural") or not noun.has("definite", "asserting")
