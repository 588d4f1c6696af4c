"""Checks that the reports are coherent, correctly sided, and not invented, garbled or copied."""

from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from tadect.evaluation.measures import baseline_reports, head_method_reports
from tadect.evaluation.report_faults import FAULT_SHARES, Given, fault_flags, given_to
from tadect.evaluation.results import Results
from tadect.labelers.decisions import READER, repeats_a_sentence, report_decisions
from tadect.metrics.bootstrap import columns
from tadect.metrics.classification import ratio
from tadect.metrics.text import contradictions
from tadect.metrics.text.garbled import vocabulary_of
from tadect.paper.rows import ci_columns, with_ci
from tadect.paper.tables import write_table
from tadect.schema.concepts import CHEXPERT_CONCEPTS
from tadect.schema.report_text import words_of
from tadect.schema.tuples import ASSERTED, SIDE_FIELDS

TITLE = (
    "Checks of the test reports: shares, as the mean over seeds, with 95% intervals. A report is "
    "incoherent if it repeats a sentence, or states a finding that it also denies or whose region "
    "it calls normal. It is copied if a training report has the same words. invented_share refer "
    "to a prior study, a view or a history that the system was not given, and garbled_share have "
    "a placeholder or a non-word. Of the findings that a report asserts and that its "
    "reference gives a side, side_named is the share that the report gives one too, and "
    "side_correct the share of those with the same sides. Findings are read by "
    f"{READER.identity}, and contradictions by {contradictions.READER.identity}."
)
SHARES = ("asserting", "repeating", "contradicting", "incoherent", "copied", *FAULT_SHARES)
ENGLISH_ONLY = ("asserting", "contradicting", "incoherent", *FAULT_SHARES)
SECTIONS = ("findings", "impression")
Words = tuple[str, ...]


def report_checks(results: Results) -> pd.DataFrame:
    rows = []
    for dataset, methods in results.methods.items():
        cohort = results.cohort(dataset)
        unread = () if results.is_readable(dataset) else ENGLISH_ONLY
        studies, training = cohort.split("test").drop_duplicates("study_id"), cohort.split("train")
        ids = list(studies["study_id"])
        texts = {text for section in SECTIONS for text in training[section].dropna()}
        training_words = {tuple(words_of(text)) for text in texts}
        references = results.references(dataset).reports(ids)
        truth = report_decisions(references, CHEXPERT_CONCEPTS)
        vocabulary = vocabulary_of([*texts, *references])
        writers = results.writers(dataset)
        sources = (
            source for method in methods for source in head_method_reports(results, dataset, method)
        )
        for name, runs, head in (*sources, *baseline_reports(results, dataset)):
            # A second row and retrieved reports had the inputs of the run that they come from.
            origins = results.runs(dataset, head) if head and head in writers else runs
            counts = np.stack(
                [
                    study_counts(
                        run.reports(ids), truth, training_words, given_to(origin, ids), vocabulary
                    )
                    for run, origin in zip(runs, origins, strict=True)
                ]
            )
            rows.append(
                {
                    "dataset": dataset,
                    "method": name,
                    **columns(results.estimate(counts, studies, shares)),
                    **dict.fromkeys(with_ci(*unread), np.nan),
                    "sided_findings": round(counts[..., -1].sum() / len(runs)),
                    "seeds": len(runs),
                    "studies": len(ids),
                    **results.provenance(dataset, runs, parsed=True),
                }
            )
    return pd.DataFrame(rows)


def write(results: Results, path: Path) -> None:
    write_table(report_checks(results), path, TITLE, ci_columns(*SHARES[:3], "side_named"))


def study_counts(
    reports: Sequence[str],
    reference: np.ndarray,
    training: Collection[Words],
    given: Given,
    vocabulary: Collection[str],
) -> np.ndarray:
    """Return [study, count]: a flag for each of `SHARES`, a 1, and three counts of findings.

    They are those with the correct sides, with any side, and with a side in the reference.
    """
    codes, uniques = pd.factorize(np.array(reports, object))
    predicted = report_decisions(list(uniques), CHEXPERT_CONCEPTS)[codes]
    repeating, contradicting, copied = np.array(
        [
            (
                repeats_a_sentence(text),
                any(contradictions.contradictions(text)),
                tuple(words_of(text)) in training,
            )
            for text in uniques
        ]
    )[codes].T
    sided = predicted[..., ASSERTED] & reference[..., SIDE_FIELDS].any(axis=-1)
    named = sided & predicted[..., SIDE_FIELDS].any(axis=-1)
    correct = named & (predicted == reference)[..., SIDE_FIELDS].all(axis=-1)
    asserting = predicted[..., ASSERTED].any(axis=1)
    flags = [asserting, repeating, contradicting, repeating | contradicting, copied]
    flags += [*fault_flags(reports, given, vocabulary).T]
    sides = [findings.sum(axis=1) for findings in (correct, named, sided)]
    return np.column_stack([*flags, np.ones(len(reports)), *sides])


def shares(sums: np.ndarray) -> dict[str, np.ndarray]:
    *flags, studies, correct, named, sided = np.moveaxis(sums, -1, 0)
    flag_shares = {name: ratio(count, studies) for name, count in zip(SHARES, flags, strict=True)}
    return flag_shares | {"side_named": ratio(named, sided), "side_correct": ratio(correct, named)}
