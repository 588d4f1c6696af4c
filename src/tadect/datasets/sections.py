"""The findings and the impression of a free-text report."""

import re

SECTION_OF_HEADING = {
    "findings": "findings",
    "finding": "findings",
    "impression": "impression",
    "impressions": "impression",
    "conclusion": "impression",
    "conclusions": "impression",
    "findings and impression": "impression",
    "findings/impression": "impression",
}
OTHER_HEADINGS = (
    "addendum|clinical history|clinical information|comparisons?|exam|examination|history|"
    "indications?|notification|reason for exam(?:ination)?|recommendations?|technique|wet read"
)
# Any upper-case label that starts a line is a heading; in other cases, only the known ones are.
HEADING = re.compile(
    rf"^[ \t]*([A-Z][A-Z ()/,-]*|(?i:{'|'.join(SECTION_OF_HEADING)}|{OTHER_HEADINGS})) ?:", re.M
)
ENDS_A_SECTION = re.compile(rf"({OTHER_HEADINGS})\b", re.I)


def clean_text(text: str | None) -> str | None:
    """One line of text, or None where there are no words."""
    return " ".join(text.split()) if text and re.search(r"[^\W\d_]", text) else None


def report_sections(report: str) -> tuple[str | None, str | None]:
    """(findings, impression). A label such as `LUNGS:` continues the section that it is in."""
    parts: dict[str, list[str]] = {"findings": [], "impression": []}
    pieces = HEADING.split(report)
    section = None
    for heading, text in zip(pieces[1::2], pieces[2::2], strict=True):
        if named := SECTION_OF_HEADING.get(heading.strip().lower()):
            section = named
        elif ENDS_A_SECTION.match(heading):
            section = None
        else:
            text = f"{heading}: {text}"
        if section:
            parts[section].append(text)
    return clean_text(" ".join(parts["findings"])), clean_text(" ".join(parts["impression"]))
