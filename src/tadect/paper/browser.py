"""The cases of `report.html`: an image, two reports with their mentions marked, and the errors."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from tadect.analysis.results import Results
from tadect.datasets.cache.reading import ImageCache
from tadect.datasets.hashing import in_hashed_order
from tadect.labelers import LABELERS
from tadect.paper.tadect.review import pictures
from tadect.schema.concepts import NO_FINDING
from tadect.schema.tuples import State

LABELER = LABELERS["chexpert"]
LARGEST_SIDE = 256


def browsed(results: Results, given: Mapping[str, str], most: int) -> Iterator[dict[str, Any]]:
    """The first seed's first test studies, in a hashed order."""
    dataset, method = given["dataset"], given["method"]
    run, cache = results.runs(dataset, method)[0], ImageCache(Path(given["index"]))
    written = results.cohort(dataset).written("test", run.section)
    studies = in_hashed_order(written, "browser").head(most)
    ids, references = list(studies["study_id"]), studies[run.section]
    for study, image, reference, report in zip(
        ids, studies["image_id"], references, run.reports(ids), strict=True
    ):
        true, said = (
            {c for c, state in states.items() if state == State.POSITIVE} - {NO_FINDING}
            for states in LABELER.states([reference, report])
        )
        planes = cache.load(image)
        stride = -(-planes.shape[-1] // LARGEST_SIDE)
        yield {
            "run": f"{dataset} {method}",
            "study": study,
            "picture": pictures(planes[None, len(planes) // 2, ::stride, ::stride])[0],
            "reference": marked(reference),
            "generated": marked(report),
            "missed": sorted(true - said),
            "unsupported": sorted(said - true),
        }


def marked(report: str) -> list[tuple[str, str]]:
    """The report in pieces, each with its mention's state, or with none."""
    pieces, done = [], 0
    for mention in LABELER.mentions(report):
        if mention.start >= done and mention.state != State.BLANK:
            pieces += [(report[done : mention.start], "")]
            pieces += [(report[mention.start : mention.end], mention.state.name.lower())]
            done = mention.end
    return [*pieces, (report[done:], "")]
