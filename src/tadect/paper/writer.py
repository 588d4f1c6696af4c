"""Any table as CSV, Markdown and LaTeX."""

import re
from collections.abc import Collection
from pathlib import Path

import pandas as pd
from tabulate import tabulate

from tadect.schema.storage import write_text

PROVENANCE = ["data", "models", "labelers"]


def provenance_note(frame: pd.DataFrame) -> str:
    """What made the table's numbers, in a sentence."""
    notes = []
    if "data" in frame:
        kinds = frame.groupby("data")["dataset"].unique()
        data = (f"{', '.join(datasets)} ({kind})" for kind, datasets in kinds.items())
        notes.append(f"Data: {'; '.join(data)}.")
    if "models" in frame:
        notes.append(f"Models: {'; '.join(name for name in frame['models'].unique() if name)}.")
    roles = (role for cell in frame.get("labelers", ()) for role in cell.split("; ") if role)
    if labelers := "; ".join(dict.fromkeys(roles)):
        notes.append(f"Labelers: {labelers}.")
    return " ".join(notes)


def write_table(
    frame: pd.DataFrame, path: Path, title: str, only_in_csv: Collection[str] = ()
) -> None:
    """Write the CSV at `path`, and beside it .md and .tex with each interval in one cell."""
    write_text(frame.to_csv(index=False, lineterminator="\n"), path)
    printed = frame.drop(columns=[*frame.filter(PROVENANCE), *only_in_csv])
    shown = [name for name in printed if not name.endswith(("_low", "_high"))]
    rows = [[_cell(row, name) for name in shown] for row in printed.to_dict("records")]
    caption = f"{title} {provenance_note(frame)}".strip()

    escaped = [[_markdown(cell) for cell in row] for row in rows]
    markdown = tabulate(escaped, shown, "github", disable_numparse=True)
    write_text(f"{_markdown(caption)}\n\n{markdown}\n", path.with_suffix(".md"))

    # The empty group keeps a row's leading `[` from being read as an argument of `\\`.
    guarded = [[f"{{}}{_latex(first)}", *map(_latex, rest)] for first, *rest in [shown, *rows]]
    header, *body = (" & ".join(row) + r" \\" for row in guarded)
    latex = [
        r"% Needs the packages booktabs and graphicx.",
        r"\begin{table}",
        rf"\caption{{{_latex(caption)}}}",
        r"\resizebox{\linewidth}{!}{%",
        rf"\begin{{tabular}}{{{'l' * len(shown)}}}",
        *(r"\toprule", header, r"\midrule", *body, r"\bottomrule"),
        r"\end{tabular}}",
        r"\end{table}",
    ]
    write_text("\n".join(latex) + "\n", path.with_suffix(".tex"))


def _cell(row: dict[str, object], name: str) -> str:
    value = row[name]
    if pd.isna(value):
        return ""
    if not isinstance(value, float):
        return str(value)
    low, high = row.get(f"{name}_low"), row.get(f"{name}_high")
    return f"{value:.3f}" if pd.isna(low) else f"{value:.3f} [{low:.3f}, {high:.3f}]"


def _markdown(text: str) -> str:
    return re.sub(r"([\\|*`<>&]|\b_|_\b|\](?=\())", r"\\\1", " ".join(text.split()))


_LATEX_WORDS = {
    "\\": "textbackslash",
    "~": "textasciitilde",
    "^": "textasciicircum",
    "<": "textless",
    ">": "textgreater",
    "|": "textbar",
}
_LATEX = str.maketrans(
    {char: f"\\{word}{{}}" for char, word in _LATEX_WORDS.items()}
    | {char: f"\\{char}" for char in "&%$#_{}"}
)


def _latex(text: str) -> str:
    return " ".join(text.split()).translate(_LATEX)
