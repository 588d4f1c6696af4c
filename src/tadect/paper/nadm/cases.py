"""The studies of NADM's Figures 4, 6 and 7, and how a report is drawn."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tadect.analysis.results import Results
from tadect.datasets.hashing import in_hashed_order
from tadect.metrics.text.clinical import states_of
from tadect.paper.render.style import INK, add_note
from tadect.schema.concepts import CHEXPERT_CONCEPTS, NO_FINDING
from tadect.schema.tuples import State
from tadect.schema.words import words_of

RED, BLUE = "#d55e00", "#0072b2"
COLUMNS, LINES = 52, 11


@dataclass
class Cases:
    """Of NADM's first seed."""

    results: Results

    def __post_init__(self) -> None:
        ((self.dataset, (method,)),) = self.results.methods.items()
        self.run = self.results.runs(self.dataset, method)[0]

    @cached_property
    def studies(self) -> pd.DataFrame:
        """In a hashed order, with the findings that are `labelled`, `missed` or `unsupported`."""
        rows = self.results.cohort(self.dataset).written("test", self.run.section)
        ids = list(rows["study_id"])
        written, scores = (self.run.in_order(kind, ids) for kind in ("reports", "text_scores"))
        said, true = (
            states_of(scores, side) == State.POSITIVE for side in ("generated", "reference")
        )
        kinds = {"labelled": true, "missed": true & ~said, "unsupported": said & ~true}
        names = np.array(CHEXPERT_CONCEPTS)
        found = {
            kind: [list(names[row & (names != NO_FINDING)]) for row in flags]
            for kind, flags in kinds.items()
        }
        whole = written.reset_index().assign(
            reference=rows[self.run.section], patient_id=rows["patient_id"], **found
        )
        return in_hashed_order(whole, "nadm case")

    def first(self, *wanted: tuple[str, bool]) -> pd.DataFrame:
        """For each (column, whether it is to have findings), the first such study not yet taken."""
        left, chosen = self.studies, []
        for column, present in wanted[: len(left)]:
            chosen.append((left[column].map(bool) == present).idxmax())
            left = left.drop(chosen[-1])
        return self.studies.loc[chosen]

    def add_note(self, figure: Figure, reading: str) -> None:
        origin = self.results.provenance(self.dataset, [self.run])
        add_note(figure, reading, pd.DataFrame([{"dataset": self.dataset, **origin}]))


def draw_words(
    panel: Axes, title: str, words: Sequence[str], marked: Collection[str] = (), colour: str = RED
) -> None:
    """In a fixed-width face, so that a line in two colours is two texts laid over each other."""
    lines: list[list[str]] = [[]]
    for word in words:
        if lines[-1] and len(" ".join([*lines[-1], word])) > COLUMNS:
            lines.append([])
        lines[-1].append(word)
    lines = lines if len(lines) <= LINES else [*lines[: LINES - 1], ["[...]"]]
    for is_marked in (False, True):
        text = "\n".join(
            " ".join(w if (w in marked) == is_marked else " " * len(w) for w in line)
            for line in lines
        )
        style: dict[str, Any] = {"color": colour, "weight": "bold"} if is_marked else {"color": INK}
        panel.text(
            0,
            1,
            text,
            va="top",
            family="monospace",
            size=6,
            transform=panel.transAxes,
            in_layout=False,
            **style,
        )
    panel.set_title(title, loc="left")
    panel.set_axis_off()


def draw_report(panel: Axes, title: str, report: str, marked: Collection[str] = ()) -> None:
    draw_words(panel, title, words_of(report) or ["(empty)"], marked)
