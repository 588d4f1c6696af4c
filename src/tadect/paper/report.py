"""`report.html`: a summary, training curves, tables, figures and verdicts. It shows no study."""

from collections.abc import Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

from tadect.analysis.results import Results
from tadect.datasets.catalog import data_kind
from tadect.paper.page.cautions import cautions
from tadect.paper.page.curves import curves
from tadect.paper.page.sections import sections, split_claims
from tadect.paper.page.summary import printed, systems
from tadect.paper.render.style import dataset_title
from tadect.schema.storage import write_text
from tadect.schema.tables import SPLITS
from tadect.typesetting.html import html_template


def write(
    results: Results,
    path: Path,
    shown: Sequence[str],
    titles: Mapping[str, str],
    runs: Sequence[str],
) -> None:
    """`shown` are the files of the tables and figures, and `runs` the folders of the trainings."""
    stored = sections(map(Path, shown), titles)
    if claims := stored.pop("claims", None):
        claims["tested"], claims["not_run"] = split_claims(claims["grids"][0])
    datasets = dict.fromkeys([*results.methods, *results.analyses["text_scores"]])
    html = html_template(files(__package__) / "report.html").render(
        name=results.folder.name,
        caveat=results.caveat,
        synthetic=results.synthetic,
        summaries=[_summary(results, dataset) for dataset in datasets],
        printed=printed,
        curves=list(curves(map(Path, runs))),
        sections=stored,
        claims=claims,
    )
    write_text(html, path)


def _summary(results: Results, dataset: str) -> dict[str, Any]:
    rows, cohort = systems(results, dataset), results.cohort(dataset)
    return {
        "title": dataset_title(dataset),
        "kind": data_kind(dataset in results.synthetic, cohort.is_machine_labelled),
        "sizes": {split: cohort.split(split)["study_id"].nunique() for split in SPLITS},
        "anchor": results.reference(dataset).anchor.name if dataset in results.methods else None,
        "systems": rows,
        "cautions": cautions(results, dataset, rows),
    }
