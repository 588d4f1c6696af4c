"""Figure 5's degenerate reporting policies, applied to a run's stored reports."""

import re
from collections.abc import Callable, Mapping
from functools import partial
from math import ceil

from tadect.analysis.labelling import label_reports
from tadect.labelers.interface import Labeler
from tadect.labelers.sentences import sentence_spans
from tadect.schema.paths import gamed
from tadect.schema.stored_run import StoredRun

# Matches a list item's bullet or number, and then any negation or uncertainty cue.
_OPENING = re.compile(
    r"^\W*(?:\d+[.)](?!\d)\W*)?(?:there (?:is|are) )?(?:no (?:evidence of )?|possible )?", re.I
)


def truncated(report: str, kept_share: float) -> str:
    words = report.split()
    return " ".join(words[: ceil(kept_share * len(words))])


def hedged(report: str) -> str:
    """Start every sentence with "Possible", which replaces any negation."""
    sentences = (report[start:end] for start, end in sentence_spans(report, 0, len(report)))
    bodies = (_OPENING.sub("", sentence).strip() for sentence in sentences)
    return " ".join(f"Possible {body[0].lower()}{body[1:]}" for body in bodies if body)


def game_reports(run: StoredRun, labelers: Mapping[str, Labeler], kept_share: float) -> None:
    policies: dict[str, Callable[[str], str]] = {
        "truncated": partial(truncated, kept_share=kept_share),
        "hedged": hedged,
    }
    honest = run.read("reports")
    for policy, rewrite in policies.items():
        gamed_run = StoredRun(run.run_dir, gamed(policy))
        gamed_run.write(honest.assign(report=honest["report"].map(rewrite)), "reports")
        label_reports(gamed_run, labelers)
