"""Every table and figure. The rules, `all` and `report.html` are made from this list."""

from tadect.paper import inputs
from tadect.paper.nadm import targets as nadm
from tadect.paper.tadect import targets as tadect
from tadect.paper.target import Arguments, Target, describe_results
from tadect.planning.analyses import COMPARED, EVERY_RUN, NADM, NADM_COMPARISONS, NADM_VARIANTS
from tadect.planning.plan import Plan
from tadect.schema.paths import LABELLED_REPORTS

NADM_CLAIMS = sorted([*NADM_COMPARISONS, *NADM_VARIANTS])

CLAIMS = Target(
    "claims",
    "A verdict on each directional claim of the two papers.",
    "claims",
    inputs=lambda plan: [
        *inputs.scored_files(plan, EVERY_RUN, "grid_occlusion.parquet", *LABELLED_REPORTS),
        *inputs.compared_files(plan),
        *(path for analysis in NADM_CLAIMS for path in inputs.text_files(plan, analysis)),
        *inputs.box_files(plan),
        *inputs.shift_files(plan),
        *inputs.gaming_files(plan),
    ],
    results=lambda plan: (
        describe_results(plan, EVERY_RUN, "evidence", "shifts", "gaming", COMPARED, *NADM_CLAIMS)
        | {"scorers": inputs.text_scorers(plan, "nadm_table9")}
    ),
    arguments=lambda plan: {
        "shrinkage": plan.settings.gaming.shrinkage,
        "methods": [*plan.settings.methods, *plan.methods.listings],
    },
    available=lambda plan: any(plan.analyses.shown[name] for name in (EVERY_RUN, *NADM_CLAIMS)),
)

PAGES = [
    *tadect.NUMBERED,
    *nadm.NUMBERED,
    *tadect.ADDED,
    nadm.TEXT_SCORES,
    CLAIMS,
]
"""The targets that `all` builds and `report.html` shows, in that order."""


def available_pages(plan: Plan) -> list[Target]:
    return [target for target in PAGES if target.available(plan)]


def _page_files(plan: Plan) -> list[str]:
    return [path for target in available_pages(plan) for path in target.output_files(plan)]


def _browser_runs(plan: Plan) -> list[dict[str, str]]:
    """Return the runs of the report's case browser."""
    shown = [(d, m) for d, methods in plan.analyses.shown["cases"].items() for m in methods]
    shown += [(d, NADM) for d, methods in plan.methods.without_head.items() if NADM in methods]
    cases = [{"dataset": d, "method": m, "index": plan.caches.index(d, m)} for d, m in shown]
    return cases if plan.settings.report.patients else []


def _report_inputs(plan: Plan) -> list[str]:
    files = _page_files(plan)
    for dataset, method, index in (case.values() for case in _browser_runs(plan)):
        files += [index, *inputs.first_seed_files(plan, dataset, method, "reports.parquet")]
    return files


def _report_arguments(plan: Plan) -> Arguments:
    runs = plan.run_files({name: plan.methods.on(name) for name in plan.datasets.usable}, "")
    settings = plan.settings.report.record()
    return {"shown": _page_files(plan), "runs": runs, "cases": _browser_runs(plan), **settings}


REPORT = Target(
    "report",
    "The verdicts, tables, figures, training curves and cases, in one HTML file.",
    "report",
    inputs=_report_inputs,
    results=lambda plan: describe_results(plan, EVERY_RUN),
    arguments=_report_arguments,
    outputs=lambda paths: [paths.report()],
)

# `examples` holds patients' text, so it is not among the pages.
TARGETS = {target.name: target for target in (*PAGES, tadect.EXAMPLES, REPORT)}
