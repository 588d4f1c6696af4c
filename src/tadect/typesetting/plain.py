"""A table as CSV, as Markdown, or as rows of plain text."""

import re
from collections.abc import Sequence

import pandas as pd
from tabulate import tabulate

from tadect.schema.formulas import escape_formula
from tadect.typesetting.characters import printable
from tadect.typesetting.grid import Cell, Column, Grid


def csv_text(frame: pd.DataFrame) -> str:
    texts = frame.select_dtypes("str").map(escape_formula, na_action="ignore")
    header = [escape_formula(name) for name in frame]
    return frame.assign(**texts).to_csv(index=False, header=header, lineterminator="\n")


def markdown_text(caption: str, grids: Sequence[Grid], for_a_paper: bool = False) -> str:
    """Return the caption and the tables, under the CSV's names unless they are for a paper."""
    tables = (
        tabulate(
            [[_cell(cell, for_a_paper) for cell in row] for row in grid.rows],
            [_title(column) if for_a_paper else column.name for column in grid.columns],
            "github",
            disable_numparse=True,
        )
        for grid in grids
    )
    return "\n\n".join([_escape(caption), *tables]) + "\n"


def printed_rows(grid: Grid) -> list[list[str]]:
    """Return the header and the rows, with no markup."""
    rows = ([_with_interval(cell.text, cell) for cell in row] for row in grid.rows)
    return [[column.name for column in grid.columns], *rows]


def _title(column: Column) -> str:
    return _escape(column.title) + " ↓" * (column.direction < 0)


def _cell(cell: Cell, with_bold: bool) -> str:
    text = f"**{cell.text}**" if with_bold and cell.is_best else _escape(cell.text)
    return _with_interval(text, cell)


def _with_interval(text: str, cell: Cell) -> str:
    return f"{text}{'†' * cell.is_significant} {cell.interval}".strip()


def _escape(text: str) -> str:
    one_line = " ".join(printable(text).split())
    return re.sub(r"([\\|*`<>&]|\b_|_\b|\](?=\())", r"\\\1", one_line)
