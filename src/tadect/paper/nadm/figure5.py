"""NADM's Figure 5: how alike the entries of its codebook are."""

from pathlib import Path

import numpy as np
from safetensors import safe_open

from tadect.analysis.results import Results
from tadect.paper.nadm.cases import Cases
from tadect.paper.render.style import page, save_figure
from tadect.schema.errors import InputError

ENTRIES = "codebook.entries"
READING = (
    "The cosine similarity of each two entries. Off the diagonal, its mean size is {mean:.3f}; "
    "random entries of this width would give about {chance:.3f}."
)


def similarities(entries: np.ndarray) -> np.ndarray:
    directions = entries / np.linalg.norm(entries, axis=1, keepdims=True)
    return directions @ directions.T


def write(results: Results, path: Path) -> None:
    cases = Cases(results)
    with safe_open(cases.run.checkpoint, "np") as file:
        if ENTRIES not in set(file.keys()):
            raise InputError("nadm has no codebook to draw. Set its `model.encoder` back to ape.")
        entries = file.get_tensor(ENTRIES)
    alike, figure = similarities(entries), page(4.2, 4.6)
    panel = figure.subplots()
    figure.colorbar(panel.imshow(alike, "RdBu_r", vmin=-1, vmax=1), label="Cosine similarity")
    panel.set(xlabel="Entry", ylabel="Entry")
    mean = np.abs(alike[~np.eye(len(alike), dtype=bool)]).mean()
    cases.add_note(figure, READING.format(mean=mean, chance=np.sqrt(2 / np.pi / entries.shape[1])))
    save_figure(figure, path)
