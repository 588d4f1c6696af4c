"""Classifies a report's section headings, allowing for misspellings."""

import re
from difflib import get_close_matches
from functools import lru_cache
from typing import Literal

HeadingKind = Literal["findings", "impression", "addendum", "referral", "other"]
"""`referral` is what was known or asked before the image was read; `other` is paperwork."""

_NAMES: dict[HeadingKind, str] = {
    "findings": "findings, finding, report, description, observations, interpretation",
    "impression": (
        "impression, impressions, conclusion, conclusions, opinion, summary, final impression, "
        "findings and impression, findings impression, impression and findings, "
        "findings and conclusion, findings conclusion, impression and plan"
    ),
    "addendum": "addendum, addenda, final addendum, correction",
    "referral": (
        "indication, indications, clinical indication, history, hx, clinical history, "
        "patient history, medical history, clinical information, clinical data, clinical details, "
        "clinical concern, clinical question, clinical statement, information, question, reason, "
        "reason for exam, reason for examination, reason for this examination, reason for study, "
        "reason for the study, reason for consultation, reason for indication, referral, "
        "diagnosis, admitting diagnosis, medical condition, underlying medical condition, "
        "signs and symptoms, symptoms"
    ),
    "other": (
        "exam, examination, study, type of examination, type of exam, procedure, technique, "
        "procedure comments, comparison, comparisons, comparison exam, comparison study, "
        "comparison studies, comparison film, comparison examination, reference exam, "
        "reference examination, prior study, prior studies, notification, communication, "
        "recommendation, recommendations, recommendation s, wet read, wet read version, pfi, "
        "provisional findings impression, provisional findings impression pfi, preliminary report, "
        "date, time, dose, contrast, cc, narrative, accession number, end of impression"
    ),
}
_KINDS = {name: kind for kind, names in _NAMES.items() for name in names.split(", ")}
# This allows one typo in seven letters. Any looser, and "CONTUSION" would match "CONCLUSION".
_MIN_SIMILARITY = 0.85
_MIN_FUZZY_LENGTH = 6


@lru_cache(maxsize=4096)
def heading_kind(label: str) -> HeadingKind | None:
    """Return the kind of section, or None for another label, such as `LUNGS` or `PA CHEST`."""
    name = " ".join(re.findall(r"[a-z]+", label.lower().replace("&", " and ")))
    if name in _KINDS or len(name) < _MIN_FUZZY_LENGTH:
        return _KINDS.get(name)
    # The first letter must agree, or "COMPRESSION" would pass for "IMPRESSION".
    candidates = [known for known in _KINDS if known[0] == name[0] or known[1:] == name]
    nearest = get_close_matches(name, candidates, n=1, cutoff=_MIN_SIMILARITY)
    return _KINDS[nearest[0]] if nearest else None
