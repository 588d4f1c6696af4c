"""Label, score and predict from Python. `docs/tools.md` has examples."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any

from tadect.config.section import unknown
from tadect.files.pairs import Pairs
from tadect.labelers import LABELERS
from tadect.labelers.interface import Labeler
from tadect.metrics.systems import scored
from tadect.schema.errors import InputError

__all__ = ["InputError", "label", "predict", "score"]


def label(reports: Iterable[str], *, labeler: str = "chexpert") -> list[dict[str, float]]:
    """For each report, the concepts that it speaks of: 1.0 present, 0.0 absent, -1.0 uncertain."""
    found = _labeler(labeler).states(_texts(reports, "reports"))
    return [{concept: float(state) for concept, state in states.items()} for states in found]


def score(
    generated: Iterable[str],
    references: Iterable[str],
    *,
    against: Iterable[str] | None = None,
    patients: Iterable[str] | None = None,
    labeler: str = "chexpert",
    meteor: bool = True,
    pretokenized: bool = False,
    draws: int = 2000,
) -> dict[str, Any]:
    """What `tadect score` writes. `against` is a second system's reports for the same studies."""
    truth = _texts(references, "references")
    systems = [
        _texts(generated, "generated"),
        *([] if against is None else [_texts(against, "against")]),
    ]
    places = [str(place) for place in range(len(truth))]
    owners = places if patients is None else [*map(str, patients)]
    if not truth or any(len(side) != len(truth) for side in (*systems, owners)):
        lengths = ", ".join(str(len(side)) for side in (*systems, owners))
        raise InputError(
            f"There are {len(truth)} references, for lists of {lengths}. Give one each."
        )
    if empty := [place for place, text in enumerate(truth) if not text.strip()]:
        raise InputError(
            f"{len(empty)} references are empty, such as references[{empty[0]}]. "
            "Remove those studies."
        )
    return scored(
        Pairs(places, owners, truth, systems), _labeler(labeler), meteor, pretokenized, draws
    )


def predict(image: str | PathLike[str], run: str | PathLike[str]) -> list[dict[str, Any]]:
    """What `tadect predict --json` writes: a result for the file, or for each study of a folder."""
    from tadect.files.originals import originals_in
    from tadect.methods.predictor import Predictor

    originals, predictor = originals_in(Path(image)), Predictor(Path(run))
    return [predictor(original).record() for original in originals]


def _labeler(name: str) -> Labeler:
    if name not in LABELERS:
        raise InputError(unknown("labeler", name, LABELERS))
    return LABELERS[name]


def _texts(given: Iterable[str], name: str) -> list[str]:
    texts = list(given)
    if isinstance(given, str) or not all(isinstance(text, str) for text in texts):
        raise InputError(f"`{name}` must be a list of strings. An empty report is ''.")
    return texts
