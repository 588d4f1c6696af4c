"""The constant baseline: one report for every study, chosen from the training split alone."""

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from tadect.metrics.text.ngrams import bleu4_against
from tadect.metrics.text.protocol import R2GEN, WHOLE, TextProtocol
from tadect.schema.report_text import STOP, words_of

CANDIDATES, REFERENCES = 150, 1000
R2GEN_SAMPLE = 3000
"""Beside published scores the search is wider: on IU X-ray it tries every report against all."""


def constant_report(training: Sequence[str], protocol: TextProtocol = WHOLE) -> str:
    """Return the frequent or sampled training report with the highest BLEU-4 on a sample."""
    tried, size = (R2GEN_SAMPLE,) * 2 if protocol.name in R2GEN else (CANDIDATES, REFERENCES)
    sample = [training[i] for i in np.random.default_rng(0).permutation(len(training))[:size]]
    common = [report for report, _ in Counter(training).most_common(CANDIDATES)]
    bleu4 = bleu4_against([protocol.reference(report) for report in sample])
    return max(
        dict.fromkeys([*common, *sample[:tried]]), key=lambda r: bleu4(protocol.generated(r))
    )


def tokenised_like(references: Sequence[str], training: Sequence[str]) -> list[str]:
    """Return the training reports in the form that shares the most tokens with the references.

    R2Gen's references are tokenised and its `annotation.json` is not, but other files may be both.
    """
    known = {token for report in references for token in report.split()}
    forms: list[Callable[[str], str]] = [
        str,
        str.lower,
        lambda report: " ".join(words_of(report)),
        lambda report: " ".join(word for word in words_of(report) if word != STOP),
    ]

    def shared(form: Callable[[str], str]) -> float:
        tokens = [token for report in training[:REFERENCES] for token in form(report).split()]
        return sum(token in known for token in tokens) / max(len(tokens), 1)

    return [*map(max(forms, key=shared), training)]
