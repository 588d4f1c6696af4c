"""NADM's tables and figures in its own order, and the text metrics of both papers' methods."""

from dataclasses import replace

from tadect.paper import inputs
from tadect.paper.target import Arguments, Target, describe_results, figure, private_figure
from tadect.schema.paths import LABELLED_REPORTS, WEIGHTS_FILE
from tadect.workflow.plan import NADM, Plan


def _text_target(name: str, title: str, renderer: str) -> Target:
    """Return a target that shows the text scores of the analysis of the same name."""
    return Target(
        name,
        title,
        f"nadm.{renderer}",
        inputs=lambda plan: inputs.text_files(plan, name),
        results=lambda plan: (
            describe_results(plan, name) | {"scorers": inputs.text_scorers(plan, name)}
        ),
        available=lambda plan: plan.analyses.shown[name],
    )


def _text_table(number: int, title: str) -> Target:
    return replace(
        _text_target(f"nadm_table{number}", title, "text_rows"),
        arguments=lambda plan: {"title": f"NADM's Table {number}. {title}"},
    )


def _case_figure(number: int, title: str, *run_files: str) -> Target:
    return Target(
        f"nadm_figure{number}",
        title,
        f"nadm.figure{number}",
        inputs=lambda plan: inputs.nadm_case_files(plan, *run_files),
        results=lambda plan: describe_results(plan, "nadm_cases"),
        available=lambda plan: plan.analyses.shown["nadm_cases"],
        outputs=private_figure(f"nadm_figure{number}"),
    )


def _images(plan: Plan) -> Arguments:
    dataset = next(iter(plan.analyses.shown["nadm_cases"]), None)
    return {"images": plan.caches.index(dataset, NADM)} if dataset else {}


NUMBERED = [
    _text_table(1, "Text metrics on the findings of MIMIC-CXR."),
    _text_target("nadm_table2", "Clinical precision, recall and F1.", "table2"),
    _text_table(3, "Without BioViL's weights, decoupling, APE attention, or word weights."),
    _text_table(4, "Abnormal concepts alone, both kinds from one branch, or decoupled."),
    _text_table(5, "Meshed-memory slots against the codebook of abnormal patterns."),
    _text_table(6, "Which gradients are cut before the first encoder layer; nadm cuts both."),
    replace(
        _text_target("nadm_table7", "Text metrics on the findings of IU X-ray.", "table7"),
        inputs=lambda plan: [
            *inputs.text_files(plan, "nadm_table7"),
            *plan.run_files(plan.analyses.shown["nadm_table7"], *LABELLED_REPORTS),
        ],
        outputs=lambda paths: [*paths.table("nadm_table7"), paths.terminal_table("nadm_table7")],
    ),
    _text_target("nadm_table8", "The F1 and the prevalence of each observation.", "table8"),
    _text_target("nadm_table9", "RadGraph F1.", "table9"),
    replace(
        _text_target("nadm_figure3", "BLEU-4 against the size of the memory.", "figure3"),
        outputs=figure("nadm_figure3", with_table=True),
    ),
    replace(_case_figure(4, "Where the first encoder layer attends."), arguments=_images),
    replace(
        _case_figure(5, "How similar the entries of the codebook are.", WEIGHTS_FILE),
        outputs=figure("nadm_figure5"),
    ),
    _case_figure(6, "Reports with errors, beside their references."),
    replace(_case_figure(7, "Images with their reports and references."), arguments=_images),
]
TEXT_SCORES = _text_target(
    "text_scores", "Text and clinical metrics of all methods.", "text_scores"
)
