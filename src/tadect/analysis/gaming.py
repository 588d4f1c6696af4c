"""Figure 5's degenerate ways of writing, applied to a run's stored reports."""

import re
from collections.abc import Callable, Mapping
from functools import partial
from math import ceil

from tadect.analysis.labelling import label_reports
from tadect.labelers.interface import Labeler
from tadect.labelers.sentences import sentence_spans
from tadect.schema.paths import gamed
from tadect.schema.stored_run import StoredRun

# An item's mark or number, then whatever denies or doubts the rest.
_OPENING = re.compile(
    r"^\W*(?:\d+[.)](?!\d)\W*)?(?:there (?:is|are) )?(?:no (?:evidence of )?|possible )?", re.I
)


def truncated(report: str, kept_share: float) -> str:
    words = report.split()
    return " ".join(words[: ceil(kept_share * len(words))])


def hedged(report: str) -> str:
    """Every sentence opens with "Possible", in place of any denial."""
    sentences = (report[start:end] for start, end in sentence_spans(report, 0, len(report)))
    rests = (_OPENING.sub("", sentence).strip() for sentence in sentences)
    return " ".join(f"Possible {rest[0].lower()}{rest[1:]}" for rest in rests if rest)


def game_reports(run: StoredRun, labelers: Mapping[str, Labeler], kept_share: float) -> None:
    policies: dict[str, Callable[[str], str]] = {
        "truncated": partial(truncated, kept_share=kept_share),
        "hedged": hedged,
    }
    honest = run.read("reports")
    for policy, rewrite in policies.items():
        trial = StoredRun(run.run_dir, gamed(policy))
        trial.write(honest.assign(report=honest["report"].map(rewrite)), "reports")
        label_reports(trial, labelers)
