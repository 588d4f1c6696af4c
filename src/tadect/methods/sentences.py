"""A report's sentences: which state that an organ is normal, and how one states a finding."""

import re
from collections.abc import Collection, Iterable
from functools import lru_cache

import numpy as np

from tadect.labelers.decisions import ASSERTING, READER
from tadect.schema.concepts import NO_FINDING
from tadect.schema.regions import ZONES
from tadect.schema.tuples import LATERAL_SIDES, SIDE_FIELDS, ZONE_FIELDS, State

# Normal statements, and the organs that they speak for.

NORMAL = re.compile(r"\b(no|not|normal(ly)?|clear|unremarkable|intact|free|negative)\b")
_SWEEPING = re.compile("normal|clear|unremarkable|intact|free")
LEANING = re.compile(r"\b(other|specifically|also|additional)")
"""Words that lean on another sentence, which may be gone."""
UNSUPPORTED = re.compile(
    # An anonymiser's placeholder or a measurement; another study; a view or a history; a place;
    # and a word that leans on another sentence, or that hedges what is normal.
    r"xxx|_|\*|<|\[|\d|\b(prior|previous|compar|stable|unchanged|chang|interval|again|remain|new"
    r"|now\b|longer|persist|resol|improv|redemonstr|view|lateral|frontal|history|age\b|patient"
    rf"|left|right|but\b|upper|top\b|borderline|except)|{LEANING.pattern}"
)
ORGANS = {
    "lungs": (
        *("lung|lobe|granulom", "pulmonar|edema", "air.?space|infiltra|opaci|consolidat|pneumonia"),
        *("atelect", "nodul"),
    ),
    "pleura": ("pleura|effusion|costophrenic", "pneumothora"),
    "heart": ("heart|cardi(?!opulm)", "mediastin", "hil[au]", "aort"),
    "bones": (r"\bbon[ey]|osse|skelet|spine|\bribs?\b|fractur",),
}
"""Each organ's subjects, as patterns. Two normal statements on one subject repeat each other."""
CONCEPT_ORGANS = {
    r"^support_devices$": (),
    r"^(cardio|enlarged_|aortic_|mediastinal_|pericardial_|hiatal_)": ("heart",),
    r"^(lung_|edema|consolidation|pneumonia|atelectasis|emphysema|copd)": ("lungs",),
    r"^(pleural_|pneumothorax)": ("pleura", "lungs"),
    r"fracture$": ("bones",),
}
"""By a pattern of a finding's name: its own organ, and then any that it also rules out as normal.

Any other finding, such as a calcification, may be in any organ. So it vouches for none.
"""


@lru_cache(maxsize=2**16)
def is_normal(sentence: str) -> bool:
    text = sentence.lower()
    asserts = (m.state in ASSERTING and m.concept != NO_FINDING for m in READER.mentions(sentence))
    return bool(NORMAL.search(text)) and not UNSUPPORTED.search(text) and not any(asserts)


@lru_cache(maxsize=4096)
def organs_of_sentence(sentence: str) -> frozenset[str]:
    """A sentence that names no organ, such as "No acute disease", speaks for all."""
    text = sentence.lower()
    named = frozenset(organ for organ, own in ORGANS.items() if re.search("|".join(own), text))
    return named if named and "cardiopulm" not in text else frozenset(ORGANS)


@lru_cache(maxsize=4096)
def subjects_of(sentence: str) -> frozenset[str]:
    return frozenset(s for own in ORGANS.values() for s in own if re.search(s, sentence.lower()))


@lru_cache(maxsize=4096)
def denied_by(sentence: str) -> frozenset[str]:
    return frozenset(m.concept for m in READER.mentions(sentence) if m.state == State.NEGATIVE)


def organs_of_finding(concept: str, default: Iterable[str] = ()) -> tuple[str, ...]:
    found = (own for name, own in CONCEPT_ORGANS.items() if re.search(name, concept))
    return next(found, tuple(default))


def rules_out(sentence: str, findings: Collection[str]) -> bool:
    """Return whether a sentence denies any of these findings, or calls its organ normal."""
    if not NORMAL.search(text := sentence.lower()):
        return False
    abnormal = {organ for finding in findings for organ in organs_of_finding(finding, ORGANS)}
    denied = denied_by(sentence)
    is_specific = denied and denied.isdisjoint(findings) and not _SWEEPING.search(text)
    return not (is_specific or abnormal.isdisjoint(organs_of_sentence(sentence)))


# How a finding is stated.

NAMES = {
    "enlarged_cardiomediastinum": "enlarged cardiomediastinal silhouette",
    "pleural_other": "pleural thickening",
    "support_devices": "support device",
    "arterial_wall_calcification": "aortic wall calcification",
    "copd": "COPD",
}
"""The concepts whose own name is not what a radiologist would write."""


def finding_sentence(concept: str, decision: np.ndarray) -> str:
    """State one [field] decision, such as "Consolidation in the right lower zone."."""
    sides = [side for side, on in zip(LATERAL_SIDES, decision[SIDE_FIELDS], strict=True) if on]
    zones = [zone for zone, on in zip(ZONES, decision[ZONE_FIELDS], strict=True) if on]
    text, is_bilateral = NAMES.get(concept, concept.replace("_", " ")), len(sides) > 1
    if len(zones) == 1 and not is_bilateral:
        text += f" in the {' '.join([*sides, *zones])} zone"
    elif sides:
        text = f"{'bilateral' if is_bilateral else sides[0]} {text}"
    return f"{text[0].upper()}{text[1:]}."
