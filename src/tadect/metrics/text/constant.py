"""The constant baseline: one report for every study, chosen from the training split alone."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from tadect.metrics.text.ngrams import corpus_bleu4
from tadect.schema.words import words_of

CANDIDATES, REFERENCES = 150, 1000


def constant_report(training: Sequence[str]) -> str:
    """Return the frequent or sampled training report with the highest BLEU-4 on a sample."""
    sample = [training[i] for i in np.random.default_rng(0).permutation(len(training))[:REFERENCES]]
    common = [report for report, _ in Counter(training).most_common(CANDIDATES)]
    references = [words_of(report) for report in sample]
    return max(
        dict.fromkeys([*common, *sample[:CANDIDATES]]),
        key=lambda report: corpus_bleu4([words_of(report)] * len(references), references),
    )
