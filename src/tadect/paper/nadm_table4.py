"""NADM's Table 4: the kinds of semantics."""

from pathlib import Path

from tadect.evaluation.results import Results
from tadect.paper.text_rows import write_text_table

TITLE = "NADM's Table 4. Abnormal concepts alone, both kinds from one branch, or decoupled."


def write(results: Results, path: Path) -> None:
    write_text_table(results, path, TITLE)
