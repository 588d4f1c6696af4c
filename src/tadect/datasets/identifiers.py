"""Takes identifiers, dates and communication lines out of the reports that a model trains on.

A decoder recites what it was trained on, and none of this can be read from an image. No set of
rules finds everything, so `tadect export` also keeps the decoder back.
"""

import re
from collections.abc import Set
from itertools import pairwise

import pandas as pd

MIN_PATIENTS = 5
"""A word that the reports of this many patients use is taken for vocabulary."""

_MONTH = r"""(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?
    |sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b\.?"""
_DAY, _YEAR = r"\d\d?(?:st|nd|rd|th)?\b", r"(?:19|20)\d\d\b"
_UNIT = r"\s*(?:[cm]m|m?l|cc|hu|m?g|%|ribs?|vertebra\w*)(?!\w)"
_DATE = rf"""(?:
      \d{{1,4}}(?P<mark>[/.-])\d\d?(?P=mark)\d{{2,4}}\b | \d\d?/{_YEAR}
    | \d\d?[ /-]?{_MONTH}[ /-]?\d{{2,4}}\b
    | {_DAY}\ (?:of\ )?(?!may\ [a-z]){_MONTH}(?:,?\ {_YEAR})?
    | {_MONTH}(?:,?\ (?:of\ )?{_YEAR}|\ {_DAY}(?:,?\ {_YEAR})?)
    | (?:(?<=\bon\ )|(?<=since\ )|(?<=from\ )|(?<=dated\ ))\d\d?/\d\d?\b | {_YEAR}
    | \d\d?:\d\d(?::\d\d)?\b(?:\ ?[ap]\.?m\b\.?|\ h(?:ou)?rs)? | \d\d?\ ?[ap]\.?m\b\.?
    | \d{{4}}\ h(?:ou)?rs\b
)(?!{_UNIT})"""
DATE = re.compile(
    rf"(?P<lead>\b(?:on|dated|from|of|at|in)\ )?(?<![\w./-]){_DATE}", re.X | re.IGNORECASE
)
IDENTIFIER = re.compile(
    r"""\S+@\S+\w | (?:https?://|www\.)\S+\w
    | (?:\+\d\d?\ )?(?:\(\d{3}\)\ ?|\b\d{3}[ .-])?\b\d{3}[.-]\d{4}\b
    | \#?(?<![\w.])(?![\d-]+x\d)(?=(?:[a-z-]*\d){5})[\w-]+
    | \b(?:an?\ )?\d+[ -](?:years?[ -]old|y/?o)\b""",
    re.X | re.IGNORECASE,
)
ADMINISTRATION = re.compile(
    r"""\b(?:
      (?:discussed|reviewed|shared)\ with
    | (?:called|paged|reported|relayed|conveyed|given)\ (?:in\ )?to
    | made\ aware | signed | communicated | notified | informed
    | telephoned? | phoned? | pager | faxed | read\ ?back
    | acknowledged | (?:electronically|digitally)\ \w+ | dictat(?:ed|ion) | transcribed
    | (?:report|reported|read|interpreted|approved|verified|reviewed|referred|ordered)\ by
    | personally\ reviewed | drs?\b | doctor | prof(?:essor)? | nurse
    | (?:radiologist|physician|attending|resident|technologist|name|patient|id|address)\ ?:
    | mrn | dob | date\ of\ birth | accession | ssn | (?:medical\ )?record\ (?:number|no)
    | (?:patient|hospital|nhs|account)\ (?:id|name|number|no)
    | (?-i:MD|M\.D|D\.O|RN|FRCR|MBBS)
    )(?:\b|(?<=:))""",
    re.X | re.IGNORECASE,
)
_NAME = r"[A-Z][\w'\u2019-]+"
PATIENT = re.compile(rf"\b(?:Mr|Mrs|Ms|Miss|MRS?\.|MS\.)\.?(?: [A-Z]\.)*(?: {_NAME}){{1,2}}")
TITLED = re.compile(r"\b(?i:dr|mr|mrs|ms|prof)\.(?: [A-Z]\.)*((?: [A-Z][a-z'\u2019-]+){1,2})")
# A full stop ends no sentence after a title, an initial or a month.
SENTENCE_END = re.compile(
    r"(?<=[.?!])(?<!\b[A-Z]\.)(?<!\b(?i:dr|mr|ms|no)\.)(?<!\b(?i:prof|sept)\.)"
    r"(?<!\b(?i:mrs|drs|jan|feb|mar|apr|jun|jul|aug|sep|oct|nov|dec)\.)\s+"
)
CLAUSE_START = re.compile(r"[,;(]| - |\b(?:which|as)\b")
OPENING = re.compile(r'(?:[:;"]|(?<!\b[A-Z])\.)\s*$')
"""Punctuation after which any word may be capitalised. The full stop of an initial is excluded."""
WORD = re.compile(r"[^\W\d_]+(?:['\u2019-][^\W\d_]+)*")
NAME_PARTS = re.compile(r"['\u2019]s$|^[OD]['\u2019]|^Ma?c(?=[A-Z])")
EPONYMS = frozenset(
    """bochdalek broviac chilaiditi cobb dobbhoff dobhoff fleischner foley ganz ghon groshong
    hampton harrington hickman hodgkin hounsfield impella kerley mediport morgagni paget pancoast
    pleurx port-a-cath quinton sachs scheuermann schmorl swan swan-ganz westermark""".split()  # noqa: SIM905
)


def without_identifiers(texts: pd.DataFrame, patients: pd.Series) -> pd.DataFrame:
    """Return each section without them, or as missing if nothing else is left of it."""
    reports = texts.fillna("").agg(" ".join, axis=1)
    words = reports.str.findall(WORD).explode().dropna()
    used = pd.DataFrame({"word": words, "patient": patients[words.index].array})
    counts = used.drop_duplicates()["word"].value_counts()
    ordinary = EPONYMS | {word for word in counts.index if word.islower()}
    rare = {word for word in counts.index[counts < MIN_PATIENTS] if _is_capitalised(word)}
    titled = set(" ".join(reports.str.findall(TITLED).explode().dropna()).split())
    titled, rare = (
        {word for word in names if word.lower().removesuffix("'s") not in ordinary}
        for names in (titled, rare)
    )
    distinct = pd.unique(texts.stack().dropna())
    scrubbed = {text: _scrubbed(text, titled, rare) for text in distinct}
    return texts.apply(lambda section: section.map(scrubbed).astype("str"))


def _scrubbed(text: str, titled: Set[str], rare: Set[str]) -> str | None:
    """`titled` words follow a title in some report. `rare` ones are never in lower case."""
    kept = []
    for sentence in SENTENCE_END.split(text):
        cut = _without_administration(sentence)
        cut = IDENTIFIER.sub("", DATE.sub(lambda date: "" if date["lead"] else "prior", cut))
        cut = _without_names(PATIENT.sub("the patient", cut), titled, rare)
        kept.append(sentence if cut == sentence else _tidied(cut))
    return " ".join(filter(None, kept)) or None


def _without_administration(sentence: str) -> str:
    """Cut from the clause that names a person or a record, which keeps a finding before it."""
    if not (found := ADMINISTRATION.search(sentence)):
        return sentence
    starts = [clause.start() for clause in CLAUSE_START.finditer(sentence, 0, found.start())]
    if found[0][0].isupper() and found[0].endswith(("by", "ed", "ion")):
        # A sign-off had a line of its own, and the line before it had no full stop.
        return sentence[: found.start()]
    # What stands before "MD" or "MRN" is a name, and no finding.
    return sentence[: starts[-1]] if starts and not found[0].isupper() else ""


def _without_names(sentence: str, titled: Set[str], rare: Set[str]) -> str:
    """A rare word that opens a sentence or may be an acronym is a name only beside another."""
    words = list(WORD.finditer(sentence))
    if sentence.isupper():
        rare = frozenset()
    paired = {
        word.start()
        for pair in pairwise(words)
        if all(word[0] in rare or word[0] in titled for word in pair)
        if sentence[pair[0].end() : pair[1].start()] in (" ", ", ")
        for word in pair
    }
    for word in reversed(words):
        opens = word is words[0] or OPENING.search(sentence, 0, word.start())
        is_plain = not (opens or word[0].isupper())
        if word[0] in titled or (word[0] in rare and (word.start() in paired or is_plain)):
            sentence = sentence[: word.start()] + sentence[word.end() :]
    return sentence


def _is_capitalised(word: str) -> bool:
    """Tell whether it is spelt like a name, as "O'Neil" and "SMITH" are, and "T-spine" is not."""
    word = NAME_PARTS.sub("", word)
    return len(word) > 1 and (word.istitle() or word.isupper())


def _tidied(sentence: str) -> str:
    """Close the gaps. A sentence of which only a filler is left is dropped."""
    sentence = re.sub(r"\(\W*\)|\s+(?=[,.;:)])", "", " ".join(sentence.split()))
    sentence = re.sub(r"[,;:]+(?=[,;:])", "", " ".join(sentence.split())).strip(" ,;:.-")
    if set(WORD.findall(sentence.lower())) <= {"the", "patient", "prior", "date", "time"}:
        return ""
    return f"{sentence[0].upper()}{sentence[1:]}."
