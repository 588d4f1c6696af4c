"""The findings and the impression of a free-text report, as reports are really written."""

import re
from collections.abc import Iterator
from functools import lru_cache

from tadect.schema.headings import heading_kind

# Addenda and the resident's first reading stand above this banner.
FINAL_REPORT = re.compile(r"^[ \t]*FINAL REPORT\b:?", re.M)
LABEL = re.compile(
    r"^[ \t]*([A-Za-z][A-Za-z \t()/,&'_-]{0,70}):(?!\d)"
    r"|^[ \t]*([A-Za-z][A-Za-z /&]{5,30})[.;]?[ \t]*$"
    r"|^[ \t]*([A-Z]{7,12})(?:[ \t]*[;.-]|[ \t](?=[ \t]*[A-Z][a-z]))"
    r"|(?<=[.?!_][ \t])[ \t]*([A-Za-z][A-Za-z ()/&]{1,30}):"
    r"|(?<=[a-z][ \t])[ \t]*([A-Z][A-Z ()/&]{5,30}):",
    re.M,
)
PARAGRAPH_BREAK = re.compile(r"\n[ \t]*\n")
SENTENCE_BREAK = re.compile(r"(?<=[.?!])\s+")
WORD = re.compile(r"[^\W\d_]+")
REFERRAL_WORD = re.compile(r"\b(indications?|history|reason|clinical|diagnosis|question)\b", re.I)
VIEW_OR_ORGAN = re.compile(
    r"\b(chest|portable|views?|frontal|lateral|pa|ap|radiographs?|ribs|lungs?|heart|pleura|"
    r"mediastinum|bones|lines|tubes)\b",
    re.I,
)
REQUEST = re.compile(
    r"\?|//|^(please|evaluat|eval\b|assess|check|query|question|concern|rule out|r/o)"
    r"|\b(year[- ]old|y/?o|please|r/o|presents? with|presenting with)\b"
    r"|, *(eval\w*|assess|rule out|question)\b",
    re.I,
)
TITLE_WORD = re.compile(
    r"an?|and|ap|at|am|pm|chest|erect|exam(ination)?|film|final|frontal|from|lat(eral)?|of|on|one|"
    r"pa|performed|portable|radiographs?|ray|report|semi|single|study|supine|the|two|upright|"
    r"views?|x",
    re.I,
)
# What is left where a section was cut out badly, masked or never filled in.
PLACEHOLDER = re.compile(r"[\W\d_]*((and|nan|none|null|n/?a|not given|x{4,})[\W\d_]*)*", re.I)
LONGEST_PLACEHOLDER = 24


def clean_text(text: str | None) -> str | None:
    """One line of text, or None where it says nothing. De-identification marks stay."""
    line = " ".join((text or "").split())
    if not WORD.search(line.replace("XXXX", "")):
        return None
    return None if len(line) <= LONGEST_PLACEHOLDER and PLACEHOLDER.fullmatch(line) else line


def report_sections(report: str) -> tuple[str | None, str | None]:
    """(findings, impression). Without their heading, findings are the text under no other."""
    report = report.replace("\r\n", "\n").replace("\r", "\n")
    if banner := FINAL_REPORT.search(report):
        report = report[banner.end() :]
    parts: dict[str, list[str]] = {"findings": [], "impression": []}
    unheaded, paperwork = [], []
    for kind, text in _blocks(report):
        begun = any(parts.values())
        if kind in parts:
            if (line := clean_text(text)) and line not in parts[kind]:
                parts[kind].append(line)
        elif begun and kind == "addendum":
            break
        elif not begun and kind == "unheaded":
            unheaded.append(text)
        elif not begun and kind != "addendum":
            # A heading owns one paragraph. Findings often follow it without one of their own.
            own, *rest = PARAGRAPH_BREAK.split(text.strip())
            unheaded += rest
            paperwork += [own] * (kind == "comparison")
    findings, impression = (" ".join(lines) or None for lines in parts.values())
    findings = findings or _statements(unheaded)
    if not (findings or impression):
        # Some radiologists dictate straight on, after naming the earlier study.
        findings = _statements([" ".join(SENTENCE_BREAK.split(text)[1:]) for text in paperwork])
    return findings, impression


def _blocks(report: str) -> Iterator[tuple[str, str]]:
    """Each heading's kind and text. A label such as `LUNGS:` continues the section it is in."""
    kind, start = "unheaded", 0
    for match in LABEL.finditer(report):
        label = str(match[match.lastindex or 0]).strip()
        found = _kind_of(label, plainly_marked=match.lastindex == 1)
        in_section = kind in ("findings", "impression")
        if found is None or (in_section and found in ("unheaded", "unknown")):
            continue
        # A wrapped sentence can end on a line of its own, with a word such as "findings."
        if match.lastindex == 2 and not (label.isupper() or match[0].rstrip()[-1].isalpha()):
            continue
        if match.lastindex == 2 and (label.islower() or (in_section and match[0].endswith("."))):
            continue
        yield kind, report[start : match.start()]
        names_an_organ = found == "unheaded" and not _is_title(label)
        kind, start = found, match.start() if names_an_organ else match.end()
    yield kind, report[start:]


@lru_cache(maxsize=4096)
def _kind_of(label: str, plainly_marked: bool) -> str | None:
    """Only a label that starts a line and ends in a colon can be a heading that we don't know."""
    if kind := heading_kind(label):
        return "comparison" if kind == "other" and label.lower().startswith("comp") else kind
    if not (plainly_marked and label.isupper()):
        return None
    if REFERRAL_WORD.search(label):
        return "referral"
    return "unheaded" if VIEW_OR_ORGAN.search(label) else "unknown"


def _statements(paragraphs: list[str]) -> str | None:
    """The sentences that are neither the examination's title nor a referring doctor's request."""
    sentences = (
        sentence
        for text in paragraphs
        for paragraph in PARAGRAPH_BREAK.split(text)
        for sentence in SENTENCE_BREAK.split(" ".join(paragraph.split()))
    )
    return clean_text(" ".join(s for s in sentences if not (_is_title(s) or REQUEST.search(s))))


def _is_title(text: str) -> bool:
    return all(TITLE_WORD.fullmatch(word) for word in WORD.findall(text))
