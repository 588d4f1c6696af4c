"""NADM's Table 5: the kinds of memory."""

from pathlib import Path

from tadect.evaluation.results import Results
from tadect.paper.text_rows import write_text_table

TITLE = "NADM's Table 5. Meshed-memory slots against the codebook of abnormal patterns."


def write(results: Results, path: Path) -> None:
    write_text_table(results, path, TITLE)
