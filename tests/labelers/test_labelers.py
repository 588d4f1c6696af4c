import csv

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tadect.labelers import LABELERS
from tadect.labelers.interface import study_states
from tadect.schema.concepts import released_names

both = pytest.mark.parametrize("labeler", LABELERS.values(), ids=LABELERS)


@both
@pytest.mark.parametrize(
    ("report", "expected"),
    [
        (
            "No edema, mass or\n pneumothorax",
            {"edema": 0, "lung_lesion": 0, "pneumothorax": 0, "no_finding": 1},
        ),
        ("No fracture but there is an effusion.", {"fracture": 0, "pleural_effusion": 1}),
        ("No significant change in the nodule.", {"lung_lesion": 1}),
        ("Edema is not excluded.", {"edema": -1}),
        ("Opacity could reflect infection.", {"lung_opacity": 1, "pneumonia": -1}),
        ("The drain was removed.", {"support_devices": 0, "no_finding": 1}),
        ("The heart is not enlarged.", {"cardiomegaly": 0, "no_finding": 1}),
        (
            "Enlarged heart, normal mediastinum.",
            {"cardiomegaly": 1, "enlarged_cardiomediastinum": 0},
        ),
        ("No right effusion. Left effusion.", {"pleural_effusion": 1}),
        ("Emphysema.", {}),
        ("HISTORY: Fall. Fracture?\nIMPRESSION: Edema.", {"edema": 1}),
        ("", {}),
    ],
)
def test_plain_reports_are_read_as_written(labeler, report, expected):
    assert study_states(labeler, report) == expected


@both
def test_a_mention_points_at_its_words(labeler):
    report = "Nodule of 1.5 cm. However, no PNEUMOTHORAX."
    assert [report[m.start : m.end] for m in labeler.mentions(report)] == ["Nodule", "PNEUMOTHORAX"]


def test_the_two_find_scope_differently():
    report = "No pneumothorax, and a small effusion"
    states = [study_states(labeler, report)["pleural_effusion"] for labeler in LABELERS.values()]
    assert states == [0, 1]


@both
@settings(derandomize=True, deadline=None, database=None, max_examples=60)
@given(st.lists(st.text() | st.sampled_from(["no ", "edema ", "heart ", "normal", ". ", ", a "])))
def test_any_text_gives_mentions_inside_it(labeler, pieces):
    report = "".join(pieces)
    assert all(0 <= m.start < m.end <= len(report) for m in labeler.mentions(report))
    assert set(study_states(labeler, report)) <= set(labeler.concepts)


@both
def test_the_model_labelled_sample_sentences(labeler, real_data):
    with (real_data / "labeler_cases.csv").open() as file:
        for case in csv.DictReader(file):
            concept = released_names("chexpert")[case["observation"]]
            expected = float(case["label"]) if case["label"] else None
            assert study_states(labeler, case["report"]).get(concept) == expected, case
