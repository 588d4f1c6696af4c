"""Table 7: saliency and occlusion on held-out boxes."""

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import pandas as pd

from tadect.evaluation.bootstrap import columns
from tadect.evaluation.box_measures import BoxTest, box_tests
from tadect.evaluation.results import Results
from tadect.paper.rows import bounds, with_bounds
from tadect.paper.writer import write_table

TITLE = (
    "Table 7. Evidence on held-out boxes: the mean over seeds, with 95% intervals. The paper gives "
    "pga for MS-CXR and iou (at 0.1) for VinDr-CXR. peak_patch is how often the hottest patch "
    "touches a box. The rows centre and chance see no image. box_contrast is the drop under the "
    "true box less that under an equal box elsewhere."
)
ONLY_IN_CSV = [
    *("trained_on", "findings", "support_studies"),
    *bounds("peak_patch", "targeted_drop", "untargeted_stability", "support"),
    *with_bounds("untargeted_change", "box_drop", "control_drop"),
]


def table7(results: Results) -> pd.DataFrame:
    rows = []
    for _, group in groupby(box_tests(results), lambda test: (test.trained_on, test.dataset)):
        tests = list(group)
        rows += [*map(_model_row, tests), *_baseline_rows(tests[0])]
    return pd.DataFrame(rows).astype(dict.fromkeys(["seeds", "boxes", "support_studies"], "Int64"))


def write(results: Results, path: Path) -> None:
    write_table(table7(results), path, TITLE, ONLY_IN_CSV)


def _model_row(test: BoxTest) -> dict[str, object]:
    measured = test.measured()
    change = measured["untargeted_change"]
    return {
        **_named(test, test.method),
        **columns(measured, "pga", "iou", "peak_patch", "targeted_drop", "untargeted_change"),
        "untargeted_stability": 1 - change.point,
        "untargeted_stability_low": 1 - change.interval[1],
        "untargeted_stability_high": 1 - change.interval[0],
        **columns(measured, "selectivity", "box_drop", "control_drop", "box_contrast", "support"),
        "seeds": len(test.runs),
        "studies": measured["pga"].studies,
        "findings": len(test.runs[0].read("saliency")),
        "boxes": len(test.runs[0].read("box_occlusion")),
        "support_studies": measured["support"].studies,
        **test.results.provenance(test.dataset, test.runs),
    }


def _baseline_rows(test: BoxTest) -> Iterator[dict[str, object]]:
    for baseline in ("centre", "chance"):
        measured = test.localisation(f"{baseline}_")
        yield {
            **_named(test, baseline),
            **columns(measured),
            "studies": measured["pga"].studies,
            "findings": len(test.runs[0].read("saliency")),
            **test.results.provenance(test.dataset, []),
        }


def _named(test: BoxTest, method: str) -> dict[str, str]:
    return {"dataset": test.dataset, "trained_on": test.trained_on, "method": method}
