"""NADM's Table 7: every method on IU X-ray beside its published row, and what it finds."""

from pathlib import Path
from textwrap import fill

import pandas as pd
from tabulate import tabulate

from tadect.config.entries import CONSTANT
from tadect.evaluation.measures import findings_rates
from tadect.evaluation.report_scoring import load_text_scores
from tadect.evaluation.results import Results
from tadect.evaluation.typesetting import (
    QUOTED_SUFFIX,
    columns_of,
    format_number,
    grid_of,
    printed_rows,
    title_of,
)
from tadect.metrics.bootstrap import columns
from tadect.metrics.text.scores import TEXT_METRICS
from tadect.paper.nadm.text_rows import OURS, Row, gap_to_ours, quoted_rows, text_row
from tadect.paper.privacy import without_folders
from tadect.paper.rows import with_ci
from tadect.paper.tables import provenance_note, write_table
from tadect.schema.storage import write_text

NAME, DATASET = "nadm_table7", "iu"
TITLE = "NADM's Table 7. Text metrics on the findings of IU X-ray."
GAIN = "findings_f1_over_best_constant"
AGAINST_REFERENCES = "findings_f1_against_references"
ONLY_IN_CSV = [
    *("section", "tokenisation", "distinct_share"),
    *with_ci(GAIN, AGAINST_REFERENCES, *(f"{name}_bleu4_ahead" for name in OURS)),
]
ON_TERMINAL = [
    *("method", "bleu1", *with_ci("bleu4"), "meteor", "rouge_l", *with_ci("findings_f1")),
    "distinct_reports",
]
WIDTH, NAME_WIDTH = 100, 21


def nadm_table7(results: Results) -> pd.DataFrame:
    # Findings are scored as in Table 3, against labels that no labeler of ours has made.
    labels = results.parseable(results.reference(DATASET))
    best_constant = findings_rates(results, results.best_constant(labels))["findings_f1"]
    published = {row["method"]: row for row in quoted_rows(NAME, DATASET)}
    rows: list[Row] = []
    texts = {name: load_text_scores(results, DATASET, name) for name in results.methods[DATASET]}
    for method, scored in texts.items():
        f1 = findings_rates(results, results.parser(labels, method))["findings_f1"]
        cells = {
            **scored.cells(TEXT_METRICS),
            **columns({"findings_f1": f1, GAIN: f1 - best_constant}),
            **columns({AGAINST_REFERENCES: scored.scores["findings_f1"]}),
            "distinct_reports": scored.distinct_reports,
            **gap_to_ours(texts, method, "bleu4"),
        }
        row = text_row(results, DATASET, method, scored, cells)
        rows.append(row | results.provenance(DATASET, scored.runs, parsed=True))
        if method + QUOTED_SUFFIX in published:
            rows.append(published.pop(method + QUOTED_SUFFIX))
    image_free = {"dataset": DATASET, "method": "best_constant", "origin": "no image"}
    rows += [{**image_free, **columns({"findings_f1": best_constant})}, *published.values()]
    return pd.DataFrame(rows).astype(
        dict.fromkeys(("seeds", "studies", "distinct_reports"), "Int64")
    )


def write(results: Results, path: Path) -> None:
    table, labels = nadm_table7(results), results.reference(DATASET)
    legend = (
        "Ours are means over seeds, with 95% intervals. findings_f1 leaves out No Finding, and "
        f"scores the whole reports against {labels.anchor.name} of {len(labels.studies):,} test "
        "studies. constant is one training report for every study, and best_constant the fixed "
        "set of findings that scores best on the training split. Where a labeler selected the "
        "reports, its scores for them are optimistic. Quoted rows are as their papers scored "
        f"them, and have no intervals.{_constant_beats(table)}"
    )
    write_table(table, path, f"{TITLE} {legend}", ONLY_IN_CSV)
    note = without_folders(provenance_note(table.drop(columns=["models", "labelers"])))
    notes = fill(f"* Selected by a labeler. {legend} {note}", WIDTH)
    write_text(f"{TITLE}\n\n{_for_terminal(table)}\n\n{notes}\n", path.with_suffix(".txt"))


def _constant_beats(table: pd.DataFrame) -> str:
    """Return a sentence on the published BLEU-4 scores that are below the constant report's."""
    bleu4 = table.set_index("method")["bleu4"].round(3)
    below = bleu4[bleu4.index.str.endswith(QUOTED_SUFFIX) & (bleu4 < bleu4[CONSTANT])]
    if below.empty:
        return ""
    names = ", ".join(below.sort_values(ascending=False).index.str.removesuffix(QUOTED_SUFFIX))
    return (
        f" The constant report sees no image, yet its BLEU-4 of {format_number(bleu4[CONSTANT])} "
        f"is above the published scores of {names}. So such a score does not show that a model "
        "reads the image."
    )


def _for_terminal(table: pd.DataFrame) -> str:
    is_selected = table.reindex(columns=["selected"])["selected"].notna()
    shown = table[ON_TERMINAL].assign(
        method=table["method"].mask(is_selected, table["method"] + "*"),
        # The reason why METEOR is missing would be too wide.
        meteor=pd.to_numeric(table["meteor"], errors="coerce"),
    )
    names, *rows = printed_rows(grid_of(shown, columns_of(shown), [None] * len(shown)))
    # As a row, since `tabulate` pads a header.
    header = [title_of(name.removesuffix("_reports")) for name in names]
    widths = [NAME_WIDTH, *[None] * (len(header) - 1)]
    return tabulate([header, *rows], tablefmt="plain", disable_numparse=True, maxcolwidths=widths)
