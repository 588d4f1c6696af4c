"""NADM's Table 6: the gradient cuts."""

from pathlib import Path

from tadect.evaluation.results import Results
from tadect.paper.text_rows import write_text_table

TITLE = "NADM's Table 6. Which gradients are cut before the first encoder layer; nadm cuts both."


def write(results: Results, path: Path) -> None:
    write_text_table(results, path, TITLE)
