"""NADM's Table 1: text metrics on MIMIC-CXR."""

from pathlib import Path

from tadect.evaluation.results import Results
from tadect.paper.text_rows import write_text_table

TITLE = "NADM's Table 1. Text metrics on the findings of MIMIC-CXR."


def write(results: Results, path: Path) -> None:
    write_text_table(results, path, TITLE)
