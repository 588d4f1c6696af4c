"""Changes to a training report that make the decoder follow its summary of decisions."""

from itertools import pairwise

import numpy as np

from tadect.labelers.decisions import ASSERTING, READER
from tadect.labelers.sentences import sentence_spans


def augment_report(
    report: str, findings_first: bool, dropout: float, rng: np.random.Generator
) -> str:
    """Move the sentences that assert a finding to the front, and drop some of them, never all.

    A report that opens like a normal one tends to end like one, so the findings should come while
    the summary is all that the decoder has. Dropping shows it one report under several summaries,
    so it can't recite the report from memory.
    """
    asserted = [mention.start for mention in READER.mentions(report) if mention.state in ASSERTING]
    if not asserted:
        return report
    edges = [start for start, _ in sentence_spans(report, 0, len(report))][1:]
    sentences = [
        (report[start:end].strip(), any(start <= offset < end for offset in asserted))
        for start, end in pairwise([0, *edges, len(report)])
    ]
    if findings_first:
        sentences.sort(key=lambda sentence: not sentence[1])
    kept = [text for text, asserts in sentences if not (asserts and rng.random() < dropout)]
    # The last sentence may lack its full stop, and would run into the one that now follows it.
    return " ".join(f"{text}." if text[-1].isalnum() else text for text in kept if text) or report
