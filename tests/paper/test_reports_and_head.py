"""The scores that a constant report can't pass, and the checks of reports, worked by hand."""

import re

import numpy as np
import pytest

import tadect
from tadect.evaluation.labelling import label_reports
from tadect.evaluation.retrieval import most_typical, retrieve, write_retrieved
from tadect.labelers import LABELERS
from tadect.methods.untrained import write_second_row
from tadect.paper.tables import provenance_note
from tadect.paper.tadect.examples import examples
from tadect.paper.tadect.overview import overview
from tadect.paper.tadect.report_checks import report_checks
from tadect.paper.tadect.table3 import table3
from tadect.schema.storage import write_json
from tadect.schema.stored_run import StoredRun

CONCEPTS = ["no_finding", "cardiomegaly", "pleural_effusion"]
LABELS = {"train1": (0, 1, 0), "train2": (0, 1, 0), "train3": (0, 0, 1), "train4": (1, 0, 0)}
LABELS |= {"a": (1, 0, 0), "b": (1, 0, 0), "c": (0, 1, 1), "d": (0, 0, 1)}
REFERENCES = {"train1": "Cardiomegaly.", "train2": "Cardiomegaly.", "train3": "Left effusion."}
REFERENCES |= {"train4": "Clear.", "a": "Clear.", "b": "Clear."}
REFERENCES |= {"c": "Cardiomegaly. Right effusion.", "d": "Left effusion."}
# At its own threshold of 0.2, the head finds all but d's effusion, and wrongly b's cardiomegaly.
HEAD = {"a": (0.9, 0.1, 0.1), "b": (0.9, 0.3, 0.1), "c": (0.1, 0.3, 0.3), "d": (0.9, 0.1, 0.1)}
SELECTED = ["Clear.", "Cardiomegaly. Cardiomegaly.", "Left effusion.", "Small left effusion."]


@pytest.fixture
def results(store):
    store.dataset("iu", CONCEPTS, LABELS, REFERENCES)
    run = store.run("iu", "guided", 1, HEAD, SELECTED)
    write_json(run.record() | {"threshold": 0.2}, run.run_dir / "run.json", "run")
    more = {"image_id": "", "split": "test", "unselected": "Clear.", "selection": "E1"}
    run.write(run.read("reports").assign(**more), "reports")
    unselected = StoredRun(store.folder / "runs/iu/guided_unselected/seed1")
    write_second_row(unselected, run)
    label_reports(unselected, LABELERS)
    given = {
        "seeds": [1],
        "second_rows": {"guided": "guided_unselected"},
        "retrieval": {"iu": "guided"},
    }
    results = store.results({"iu": ["guided"]}, **given)
    write_retrieved(run, results.cohort("iu"), 0.5, LABELERS, store.folder / "retrieval/iu/seed1")
    return results


def test_table3_gives_an_all_normal_report_no_findings_f1_and_no_agreement(results):
    table = table3(results).set_index(["method", "path"])
    others = ["always_positive", "prevalence", "reference_impression"]
    assert table.findings_f1.drop(others).to_dict() == pytest.approx(
        {
            ("guided", "native"): 4 / 6,
            ("guided", "parser"): 4 / 6,
            ("guided_unselected", "parser"): 0,
            # For c no report has both findings, and cardiomegaly's is the more typical.
            ("retrieval", "parser"): 2 / 5,
            # In training, both findings give 6 / 11, and cardiomegaly alone 4 / 7.
            ("best_constant", "native"): 2 / 7,
        }
    )
    assert table.f1["guided_unselected", "parser"] == pytest.approx(4 / 9)
    agreement = table.head_agreement.dropna().droplevel("path").to_dict()
    assert agreement == pytest.approx({"guided": 4 / 6, "guided_unselected": 0, "retrieval": 4 / 5})
    assert table.threshold["guided", "native"] == 0.2


def test_selected_reports_are_marked_in_their_rows_and_in_the_caption(results):
    table = table3(results)
    assert table.query("selected == 'yes'").method.tolist() == ["guided", "retrieval"]
    assert "reports chosen by E1" in provenance_note(table)


def test_no_retrieved_report_is_stored_in_a_runs_folder(results):
    assert StoredRun(results.folder / "retrieval/iu/seed1").reports(["b"]) == ["Cardiomegaly."]
    assert not list(results.folder.glob("runs/**/*retriev*"))


def test_retrieval_matches_the_labels_and_else_rather_omits_than_adds():
    training = ["Cardiomegaly.", "Cardiomegaly. Effusion. Edema.", "Clear."]
    decisions = np.array([[1, 1, 1], [0, 0, 0], [1, 1, 0]], bool)
    found = retrieve(decisions, training, ["cardiomegaly", "pleural_effusion", "edema"])
    assert found == [training[1], training[2], training[0]]


def test_the_most_typical_report_shares_the_most_with_the_rest():
    assert most_typical(["big heart", "big heart now", "heart now", "?"]) == "big heart now"


def test_the_checks_count_repeats_copies_and_sides(results):
    row = report_checks(results).set_index("method").loc["guided"]
    shares = row[["asserting", "repeating", "contradicting", "incoherent", "copied"]].tolist()
    assert shares == pytest.approx([3 / 4, 1 / 4, 0, 1 / 4, 2 / 4])
    assert [row.sided_findings, row.side_named, row.side_correct] == [2, 1, 1 / 2]


def rewrite(results, reports, settings=None, **columns):
    run = StoredRun(results.folder / "runs/iu/guided/seed1")
    run.write(run.read("reports").assign(report=reports, **columns), "reports")
    record = run.record()
    record["settings"] |= settings or {}
    write_json(record, run.run_dir / "run.json", "run")


@pytest.mark.parametrize(
    ("settings", "columns", "invented"),
    [
        ({}, {}, 4),
        ({"images": {"views": "both"}}, {}, 3),
        ({"images": {"views": "each"}}, {}, 4),
        ({"inputs": ["indication", "lateral"]}, {}, 2),
        ({"model": {"inputs": ["prior"]}}, {}, 2),
        ({"model": {"inputs": ["prior"]}}, {"has_prior": [True, False, True, True]}, 3),
    ],
)
def test_a_report_invents_only_what_its_run_was_not_given(results, settings, columns, invented):
    reports = ["Stable.", "Unchanged.", "Clear on the lateral view.", "History of asthma."]
    rewrite(results, reports, settings, **columns)
    assert report_checks(results).set_index("method").invented_share["guided"] == invented / 4


def test_the_checks_count_garbled_and_contradicting_reports(results):
    rewrite(results, ["XXXX.", "A doatrial line.", "Left opacity. The lungs are clear.", "Clear."])
    row = report_checks(results).set_index("method").loc["guided"]
    assert [row.garbled_share, row.contradicting, row.incoherent] == [2 / 4, 1 / 4, 1 / 4]
    assert 0 <= row.garbled_share_low < 2 / 4 < row.garbled_share_high <= 1


def test_the_overview_fits_a_screen_and_has_one_row_for_each_system(results):
    text = overview(results)
    assert max(map(len, text.splitlines())) <= 100 and text.count("generated:") == 3
    rows = [re.sub(r"\[.*?\]", "", row).split() for row in text.split("\n\n")[-2].splitlines()[2:]]
    assert rows == [
        ["guided*", "0.667", "0.667", "0.0%", "0.0%", "25.0%"],
        ["guided_unselected", "0.000", "0.0%", "0.0%", "0.0%"],
        ["retrieval*", "0.400", "0.0%", "0.0%", "0.0%"],
        ["best_constant", "0.286"],
    ]


def test_the_examples_are_the_first_that_assert_a_finding(results):
    heading, *cases = examples(results, "iu", "guided").split("\n\n")
    assert "synthetic" in heading and [case[0] for case in cases] == ["b", "c", "d"]
    assert cases[2] == "d\n  generated: Small left effusion.\n  reference: Left effusion."


def test_score_leaves_no_finding_out_of_findings_f1():
    references = ["Clear.", "Clear.", "Edema. Cardiomegaly.", "Possible pneumonia."]
    found = tadect.score(["Clear.", "Clear.", "Edema.", "Clear."], references, meteor=False)
    names = "clinical_f1", "findings_f1", "findings_f1_uncertain_as_1"
    assert [found[name]["value"] for name in names] == pytest.approx([6 / 8, 2 / 3, 2 / 4])
