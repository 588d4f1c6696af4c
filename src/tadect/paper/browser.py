"""The cases of `report.html`: an image, two reports with their mentions marked, and the errors."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from tadect.analysis.results import Results
from tadect.datasets.cache.reading import ImageCache
from tadect.datasets.hashing import in_hashed_order
from tadect.labelers import LABELERS
from tadect.paper.tadect.review import encode_slices
from tadect.schema.concepts import NO_FINDING
from tadect.schema.tuples import State

LABELER = LABELERS["chexpert"]
MAX_IMAGE_SIZE = 256


def browsed(results: Results, case: Mapping[str, str], limit: int) -> Iterator[dict[str, Any]]:
    """Yield the first seed's first test studies, in a hashed order."""
    dataset, method = case["dataset"], case["method"]
    run, cache = results.runs(dataset, method)[0], ImageCache(Path(case["index"]))
    with_reports = results.cohort(dataset).written("test", run.section)
    studies = in_hashed_order(with_reports, "browser").head(limit)
    ids, references = list(studies["study_id"]), studies[run.section]
    for study, image, reference, report in zip(
        ids, studies["image_id"], references, run.reports(ids), strict=True
    ):
        true, predicted = (
            {c for c, state in states.items() if state == State.POSITIVE} - {NO_FINDING}
            for states in LABELER.states([reference, report])
        )
        slices = cache.load(image)
        stride = -(-slices.shape[-1] // MAX_IMAGE_SIZE)
        yield {
            "run": f"{dataset} {method}",
            "study": study,
            "picture": encode_slices(slices[None, len(slices) // 2, ::stride, ::stride])[0],
            "reference": highlight_mentions(reference),
            "generated": highlight_mentions(report),
            "missed": sorted(true - predicted),
            "unsupported": sorted(predicted - true),
        }


def highlight_mentions(report: str) -> list[tuple[str, str]]:
    """Split the report into (text, state) pieces. Text outside a mention has an empty state."""
    pieces, position = [], 0
    for mention in LABELER.mentions(report):
        if mention.start >= position and mention.state != State.BLANK:
            pieces += [(report[position : mention.start], "")]
            pieces += [(report[mention.start : mention.end], mention.state.name.lower())]
            position = mention.end
    return [*pieces, (report[position:], "")]
