"""What the label before a colon in a report announces, however it is spelt."""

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
# One slip in a word of seven letters. Any looser, and "CONTUSION" would pass for "CONCLUSION".
_LIKENESS = 0.85
_SHORTEST_MISSPELT = 6


@lru_cache(maxsize=4096)
def heading_kind(label: str) -> HeadingKind | None:
    """None for any other label, such as `LUNGS` or `PA AND LATERAL CHEST`."""
    name = " ".join(re.findall(r"[a-z]+", label.lower().replace("&", " and ")))
    if name in _KINDS or len(name) < _SHORTEST_MISSPELT:
        return _KINDS.get(name)
    # The first letter must agree, or "COMPRESSION" would pass for "IMPRESSION".
    alike = [known for known in _KINDS if known[0] == name[0] or known[1:] == name]
    nearest = get_close_matches(name, alike, n=1, cutoff=_LIKENESS)
    return _KINDS[nearest[0]] if nearest else None
