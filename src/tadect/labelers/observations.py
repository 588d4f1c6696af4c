"""Finding the names of observations in a report, before any cue is weighed."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from importlib.resources import files
from typing import Any

import yaml

from tadect.labelers.interface import Mention
from tadect.schema.tuples import State


def load_rules(name: str) -> dict[str, Any]:
    return yaml.safe_load((files(__package__) / f"{name}.yaml").read_text("utf-8"))


def scanner(kinds: Mapping[str, Iterable[str]]) -> re.Pattern[str]:
    """A pattern whose match names its kind in `lastgroup`. At one place, the earlier kind wins."""
    groups = (
        rf"(?P<{kind}>{'|'.join(phrases)})".replace(" ?", r"\s*").replace(" ", r"\s+")
        for kind, phrases in kinds.items()
    )
    return re.compile(rf"(?:\b|(?=[,;:]))(?:{'|'.join(groups)})(?:\b|(?<=[,;:]))", re.I)


_RULES = load_rules("observations")
_FINDINGS = scanner({"decoy": _RULES["decoys"], **_RULES["findings"]})
_ORGANS = scanner(_RULES["organs"])
_SIZES = scanner({"normal": _RULES["normal_size"], "large": _RULES["large_size"]})
_HEADINGS = scanner(
    {kind: [f"{name} ?:" for name in _RULES[f"{kind}_headings"]] for kind in ("referral", "report")}
)
# A full stop inside a number ends nothing.
_SENTENCE_END = re.compile(r"[!?;]|\.(?!\d)|(?<!\d)\.|\n[ \t]*\n")
SIZE_WORD_REACH = 70


def sentences(report: str) -> Iterator[tuple[int, str]]:
    """Each sentence with its offset, leaving out the referral."""
    headings = list(_HEADINGS.finditer(report))
    starts = [(0, "report"), *((heading.end(), heading.lastgroup) for heading in headings)]
    ends = [*(heading.start() for heading in headings), len(report)]
    for (start, kind), end in zip(starts, ends, strict=True):
        if kind == "report":
            for stop in _SENTENCE_END.finditer(report, start, end):
                yield start, report[start : stop.start()]
                start = stop.end()
            yield start, report[start:end]


def named_in(sentence: str) -> list[Mention]:
    """In order: each finding as positive, and each organ as its nearest size word makes it."""
    found = [
        Mention(str(match.lastgroup), State.POSITIVE, *match.span())
        for match in _FINDINGS.finditer(sentence)
        if match.lastgroup != "decoy"
    ]
    sizes = list(_SIZES.finditer(sentence))
    for organ in _ORGANS.finditer(sentence) if sizes else ():
        after = bisect_left(sizes, organ.end(), key=re.Match.start)
        size = min(sizes[max(after - 1, 0) : after + 1], key=lambda word: _gap(organ, word))
        if _gap(organ, size) <= SIZE_WORD_REACH:
            state = State.NEGATIVE if size.lastgroup == "normal" else State.POSITIVE
            found.append(Mention(str(organ.lastgroup), state, *organ.span()))
    return sorted(found, key=lambda mention: mention.start)


def _gap(one: re.Match[str], other: re.Match[str]) -> int:
    return max(one.start() - other.end(), other.start() - one.end())


def settled(mention: Mention, state: State, offset: int) -> Mention:
    """The mention in the report's coordinates. No cue turns a normal organ into a finding."""
    state = State.NEGATIVE if mention.state == State.NEGATIVE else state
    return replace(mention, state=state, start=mention.start + offset, end=mention.end + offset)
