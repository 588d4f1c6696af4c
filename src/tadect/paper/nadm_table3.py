"""NADM's Table 3: its ablations."""

from pathlib import Path

from tadect.evaluation.results import Results
from tadect.paper.text_rows import write_text_table

TITLE = "NADM's Table 3. Without BioViL's weights, decoupling, APE attention, or word weights."


def write(results: Results, path: Path) -> None:
    write_text_table(results, path, TITLE)
