"""NADM's Table 7: text metrics on IU X-ray."""

from pathlib import Path

from tadect.evaluation.results import Results
from tadect.paper.text_rows import write_text_table

TITLE = "NADM's Table 7. Text metrics on the findings of IU X-ray."


def write(results: Results, path: Path) -> None:
    write_text_table(results, path, TITLE)
