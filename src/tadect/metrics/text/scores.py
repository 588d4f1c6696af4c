"""All of the text and clinical metrics: from pairs of reports to sums, and from sums to scores."""

from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, starmap
from typing import Any

import numpy as np
import pandas as pd

from tadect.labelers.interface import Labeler
from tadect.labelers.statements import count_unreadable
from tadect.metrics.bootstrap import Estimate, Statistics, estimate
from tadect.metrics.classification import means_of
from tadect.metrics.text.clinical import (
    CLINICAL_WIDTH,
    clinical,
    clinical_counts,
    clinical_statistics,
)
from tadect.metrics.text.meteor import METEOR_COLUMNS, meteor, meteor_statistics, why_no_meteor
from tadect.metrics.text.ngrams import BLEU_COLUMNS, bleu, ngram_statistics
from tadect.metrics.text.pairwise import PAIRWISE_METRICS, pretokenized_rouge_l
from tadect.metrics.text.protocol import PRETOKENIZED, WHOLE, TextProtocol

TEXT_METRICS = ("bleu1", "bleu2", "bleu3", "bleu4", "meteor", *PAIRWISE_METRICS, "cider")
MEANS = (*PAIRWISE_METRICS, "cider")


def study_statistics(
    generated: Sequence[str],
    references: Sequence[str],
    labeler: Labeler,
    with_meteor: bool = True,
    protocol: TextProtocol = WHOLE,
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Return a row for each pair, and a record of the rules that it was scored under."""
    return systems_statistics([generated], references, labeler, with_meteor, protocol)[0]


def systems_statistics(
    systems: Sequence[Sequence[str]],
    references: Sequence[str],
    labeler: Labeler,
    with_meteor: bool = True,
    protocol: TextProtocol = WHOLE,
    keep_java: bool = False,
    other_references: Sequence[str] = (),
) -> list[tuple[pd.DataFrame, dict[str, Any]]]:
    """Return each system's `study_statistics`. The references are read once."""
    # One string for each distinct word, or ten times MIMIC's test split would take a gigabyte.
    known: dict[str, str] = {}
    words = {
        report: [known.setdefault(word, word) for word in protocol.generated(report)]
        for report in {*chain(*systems)}
    }
    wanted = [[known.setdefault(word, word) for word in protocol.reference(r)] for r in references]
    others = [*map(protocol.reference, other_references)]
    no_meteor = why_no_meteor() if with_meteor else "switched off"
    with ThreadPoolExecutor() as pool:  # Java aligns while Python labels.
        pairs = [words[report] for report in chain(*systems)], wanted * len(systems)
        aligned = None if no_meteor else pool.submit(meteor_statistics, *pairs, keep_java)
        shared = clinical_statistics(systems, references, labeler)
        shared |= aligned.result() if aligned else {}
    rules = {
        "protocol": protocol.name,
        "tokenisation": protocol.tokenisation,
        "labeler": labeler.identity,
        "label_policy": "blank is 0; uncertain is 0, but for the metrics named uncertain_as_1",
        "no_meteor": no_meteor,
    }
    unreadable_references = count_unreadable(references)

    def statistics(index: int, reports: Sequence[str]) -> tuple[pd.DataFrame, dict[str, Any]]:
        written = [words[report] for report in reports]
        found = ngram_statistics(written, wanted, others)
        for name, metric in PAIRWISE_METRICS.items():
            if protocol is PRETOKENIZED and name == "rouge_l":
                found[name] = np.array([*map(pretokenized_rouge_l, reports, references)])
            else:
                found[name] = np.array([*map(metric, written, wanted)])
        found |= {name: np.split(column, len(systems))[index] for name, column in shared.items()}
        uses = Counter(map(tuple, written))
        return pd.DataFrame(found), rules | {
            "distinct_share": len(uses) / max(len(reports), 1),
            "commonest_share": max(uses.values(), default=0) / max(len(reports), 1),
            "empty_reports": sum(not report for report in written),
            "unreadable_reports": count_unreadable(reports),
            "unreadable_references": unreadable_references,
        }

    return [*starmap(statistics, enumerate(systems))]


def text_scores(
    by_seed: Sequence[pd.DataFrame], patients: Sequence[str], draws: int, seed: int
) -> dict[str, Estimate]:
    """Return every metric's estimate. METEOR is among them only if every seed has it."""
    values, statistics = summable(by_seed)
    return estimate(values, patients, statistics, draws, seed)


def summable(by_seed: Sequence[pd.DataFrame]) -> tuple[np.ndarray, Statistics]:
    """Return [seed, study, K] values, and the function from their sums to every metric."""
    aligned = METEOR_COLUMNS if all(METEOR_COLUMNS[0] in rows for rows in by_seed) else []
    summed = [*BLEU_COLUMNS, *MEANS, "studies", *aligned]
    values = np.stack(
        [np.hstack([clinical_counts(rows), rows.assign(studies=1)[summed]]) for rows in by_seed]
    )
    edges = np.cumsum([CLINICAL_WIDTH, len(BLEU_COLUMNS), len(MEANS) + 1])

    def statistics(sums: np.ndarray) -> dict[str, np.ndarray]:
        labels, ngrams, means, alignments = np.split(sums, edges, axis=-1)
        found = bleu(ngrams) | ({"meteor": meteor(alignments)} if aligned else {})
        return found | means_of(*MEANS)(means) | clinical(labels)

    return values, statistics
