"""Cleans a report of what web pages, exports and language models leave in it.

Sections, labelers and text metrics all read a report through `clean_report`. Wording, case and
line breaks are kept, because the labelers read them.
"""

import html
import re
import unicodedata

MAX_REPORT_CHARACTERS = 50_000
"""The longest report that is scored or read from a user's file. A long CT report has 6,000."""

_ARTEFACT = re.compile(
    r"""(?=[<&\\\[_*#]|[^\t\n\r -~])(?:
      (?P<line_break>
        (?:<|&lt;)(?i:/?(?:br|p|div|li|ul|ol|tr|h[1-6]))(?:\ [a-z-]+=[^<>]{0,200}|\ ?/?)(?:>|&gt;)
      | (?:\\{1,2}r)?\\{1,2}n(?!odul|ormal|eoplas)    # "mass\nodule" has a slash, not a break
      | \\\.br\\ | _x000D_\n? | [\v\f\x85\u2028\u2029]  # HL7's, Excel's and Unicode's
      )
    | (?P<end_of_text></s> | <(?:eos|end|end_of_turn)> | \[(?:SEP|EOS)\])
    | (?P<space>
        <(?:s|pad|bos|sos|start|start_of_turn)> | <\|[\w ]{1,40}\|> | \[/?(?:CLS|PAD|BOS|INST)\]
      | \\t(?![a-z]) | \\xa0 | \\u00a0
      | (?!\x1b\[)[\x00-\x08\x0e-\x1f\x7f\xa0]
      | [\u1680\u2000-\u200a\u202f\u205f\u3000\ud800-\udfff\ufffd]
      )
    | (?P<invisible>
        </?(?i:b|i|u|em|strong|span|font)(?:\ [a-z-]+=[^<>]{0,200})?>
      | \*\*+ | (?<![^\n])\#{1,6}\                      # Markdown's bold and headings
      | \x1b\[[\d;]{0,20}m                           # a terminal's colours
      | [\xad\u200b-\u200f\u2060\ufeff]
      )
    | (?P<full_width>[\uff01-\uff5e\uff61\uff64\u3001\u3002])
    | (?P<entity>&(?:[a-z]{2,8}|\#\d{1,7}|\#x[0-9a-fA-F]{1,6});)
    )""",
    re.X,
)
_REPLACEMENTS = {"line_break": "\n", "end_of_text": "\n\n", "space": " ", "invisible": ""}


def clean_report(report: str) -> str:
    """Return the report with plain spaces and line breaks, and without markup or model tokens."""
    return _ARTEFACT.sub(_replacement, report)


def source_offsets(report: str) -> list[int]:
    """Return the position in `report` of each character of `clean_report(report)`."""
    offsets: list[int] = []
    position = 0
    for artefact in _ARTEFACT.finditer(report):
        offsets += range(position, artefact.start())
        offsets += [artefact.start()] * len(_replacement(artefact))
        position = artefact.end()
    return [*offsets, *range(position, len(report))]


def _replacement(artefact: re.Match[str]) -> str:
    if artefact.lastgroup == "full_width":
        plain = unicodedata.normalize("NFKC", artefact[0]).translate({0x3001: ",", 0x3002: "."})
        # A full-width mark includes the space after it, unless it lies within a number.
        return plain + " " * (
            plain in ".,;:!?" and artefact.string[artefact.end() : artefact.end() + 1].isalpha()
        )
    if artefact.lastgroup != "entity":
        return _REPLACEMENTS[str(artefact.lastgroup)]
    character = html.unescape(artefact[0])
    return character if character == artefact[0] else clean_report(character)
