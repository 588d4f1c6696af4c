"""E2, after Peng et al. (2018): a cue's scope is a path in the sentence's dependency graph.

A finding takes its state from its own modifiers, from a verb whose subject it is, or from the
phrase that governs it. Distance plays no part. As in NegBio, a negation outranks a doubt.
"""

from collections.abc import Sequence

from tadect.labelers.chunks import OUTCOMES, PHRASES, TRANSITIVE, Chunk, chunks_of, tokens_of
from tadect.labelers.dependencies import attach
from tadect.labelers.phrases import Term
from tadect.labelers.rule_based import STRENGTH, RuleBasedLabeler, Verdict
from tadect.schema.tuples import State

_CUES = frozenset(
    ("no", "not", "without", "gone", "ending", "excluded", "excludes", "asks", "aside")
) | {"modal", "doubted", "doubt", "suggests", "or", "versus"}
_CUE_WORDS = frozenset(max(phrase.split(), key=len) for kind in _CUES for phrase in PHRASES[kind])
"""Every cue has one of these words."""
_VERB_CUES = ("not", "modal", "doubted", "seen", "gone", "excluded", *TRANSITIVE)


class NegbioLabeler(RuleBasedLabeler):
    identity = "built-in negbio 2"

    def judge(self, words: Sequence[str]) -> dict[int, Verdict]:
        # Where nothing could govern a finding, the graph need not be built.
        tokens = () if _CUE_WORDS.isdisjoint(words) else tokens_of(words)
        if all(map(_CUES.isdisjoint, [token.kinds for token in tokens])):
            return {}
        chunks = chunks_of(tokens)
        attach(chunks)
        verdicts: dict[Chunk | None, Verdict] = {}
        for noun in chunks:
            if noun.is_verb:
                continue
            verdict = _from_modifiers(noun)
            if noun.governor:
                verdict = _stronger(verdict, _from_governor(noun, noun.governor, verdicts))
            for verb in noun.predicates:
                verdict = _stronger(verdict, _as_subject(verb))
            if verdict:
                verdicts[noun] = verdict
            elif choice := _choice(noun):
                verdicts[noun] = choice
                verdicts.setdefault(noun.governor, choice)
        return {at: verdict for noun, verdict in verdicts.items() if noun for at in noun.findings}


def _stronger(one: Verdict | None, other: Verdict | None) -> Verdict | None:
    if one and other:
        return other if STRENGTH[other.state] < STRENGTH[one.state] else one
    return one or other


def _cued(state: State, chunk: Chunk, *classes: str) -> Verdict:
    terms = [chunk.words[kind] for kind in classes if kind in chunk.words]
    start, end = min(term.start for term in terms), max(term.end for term in terms)
    return Verdict(state, Term(start, end, frozenset(classes)))


def _denied(verdict: Verdict | None) -> Verdict | None:
    return verdict if verdict and verdict.state == State.NEGATIVE else None


def _from_modifiers(noun: Chunk) -> Verdict | None:
    words = noun.words
    if "no" in words:
        return Verdict(State.NEGATIVE, words["no"])
    if "without" in noun.links:
        return Verdict(State.NEGATIVE, noun.links["without"])
    if "gone" in words and "partly" not in words:
        return Verdict(State.NEGATIVE, words["gone"])
    if "ending" in words and noun.findings and "partly" not in words:  # "chest tube removal"
        return Verdict(State.NEGATIVE, words["ending"])
    return Verdict(State.UNCERTAIN, words["doubted"]) if "doubted" in words else None


def _from_governor(
    noun: Chunk, governor: Chunk, verdicts: dict[Chunk | None, Verdict]
) -> Verdict | None:
    if noun.relation == "conjunct":
        return verdicts.get(governor)
    if "change" in governor.words and "no" in governor.words:  # it is the change that is denied
        return _cued(State.POSITIVE, governor, "no", "change")
    if noun.relation == "preposition" or "change" in governor.words:
        return None
    if governor.is_verb:
        return _as_object(governor, verdicts.get(governor.governor))
    above = verdicts.get(governor)
    if "aside" in governor.words:
        return _cued(State.BLANK, governor, "aside")
    if "ending" in governor.words:
        # An ending that is denied, partial or only hoped for leaves the finding there.
        if governor.has("partly") or (above and above.state != State.UNCERTAIN):
            return None
        return above or _cued(State.NEGATIVE, governor, "ending")
    return above or (_cued(State.UNCERTAIN, governor, "doubt") if governor.has("doubt") else None)


def _as_object(verb: Chunk, subject: Verdict | None) -> Verdict | None:
    if not subject and verb.words.keys().isdisjoint(_CUES):
        return None
    if verb.has("asks"):
        return _cued(State.BLANK, verb, "asks")
    if verb.has("excludes"):  # "excludes" denies; "cannot exclude" and "rule out" leave it open
        certain = verb.governor and not verb.has("not", "modal") and not verb.links
        return _cued(State.NEGATIVE if certain else State.UNCERTAIN, verb, *_VERB_CUES)
    if verb.has("not") and not verb.has("steady", "modal", "seen_earlier", *OUTCOMES):
        return _cued(State.NEGATIVE, verb, *_VERB_CUES)
    if verb.has(*TRANSITIVE) and "comma" not in verb.links and _denied(subject):
        return subject  # "no opacity to suggest pneumonia"
    if verb.has("suggests", "modal", "doubted"):
        return _cued(State.UNCERTAIN, verb, *_VERB_CUES)
    return None


def _as_subject(verb: Chunk) -> Verdict | None:
    if verb.complement and not verb.has(*OUTCOMES):  # "pneumothorax: none"
        bare = verb.complement.words.keys() == {"no"}
        return _cued(State.NEGATIVE, verb.complement, "no") if bare else None
    if verb.words.keys().isdisjoint(_CUES):
        return None
    negated, doubted = verb.has("not"), verb.has("modal", "doubted")
    if verb.has("excluded", "excludes"):
        settled = not (negated or doubted or verb.has("infinitive"))  # "should be excluded"
        state = State.NEGATIVE if settled else State.UNCERTAIN
    elif verb.has("steady", "seen_earlier", "partly", *TRANSITIVE):
        return None
    elif verb.has("gone"):
        if negated or verb.has("infinitive"):
            return None
        state = State.UNCERTAIN if doubted else State.NEGATIVE
    elif negated and verb.has("seen"):
        state = State.NEGATIVE
    elif doubted and (verb.has("seen") or _doubts_on_its_own(verb)):
        state = State.UNCERTAIN
    else:
        return None
    return _cued(state, verb, *_VERB_CUES)


def _doubts_on_its_own(verb: Chunk) -> bool:
    """As in "pneumonia is likely", and not "a nodule, likely in the lingula"."""
    return verb.has("doubted") and not ("comma" in verb.links and verb.has("adverbial"))


def _choice(noun: Chunk) -> Verdict | None:
    """Two findings offered as alternatives are both in doubt."""
    if "versus" in noun.links:
        return Verdict(State.UNCERTAIN, noun.links["versus"])
    if "or" in noun.links and noun.findings and noun.governor and noun.governor.findings:
        return Verdict(State.UNCERTAIN, noun.links["or"])
    return None
