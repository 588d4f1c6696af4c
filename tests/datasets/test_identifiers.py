"""All names and numbers are invented."""

import pandas as pd
import pytest

from tadect.datasets.identifiers import without_identifiers
from tadect.labelers import BUILT_IN
from tadect.schema.tuples import State

ORDINARY = "No effusion. The patient has mild edema."


def scrubbed(*reports):
    texts = pd.DataFrame({"findings": [*reports, ORDINARY], "impression": None}, dtype="str")
    found = without_identifiers(texts, pd.Series(range(len(texts))))["findings"]
    return found.fillna("").tolist()[:-1]


@pytest.mark.parametrize(
    ("report", "expected"),
    [
        ("Edema. Patient Zebulon Quill, MRN 48213377.", "Edema."),
        ("Patient Zebulon Quill has mild edema.", "Patient has mild edema."),
        ("Zebulon Quill has mild edema.", "Has mild edema."),
        ("Mild edema in QUILL, ZEBULON today.", "Mild edema in, today."),
        ("Mrs. A. O'Quill has mild edema.", "The patient has mild edema."),
        ("Edema (ref A4821337).", "Edema (ref)."),
        ("Right pneumothorax, discussed with Dr. Okafor at 10:30 a.m.", "Right pneumothorax."),
        ("Edema. DR. OKAFOR WAS NOTIFIED ON 3/4/21. No effusion.", "Edema. No effusion."),
        ("No pneumothorax Electronically signed by Ada Okafor", "No pneumothorax."),
        ("Edema. Ada Okafor, M.D.", "Edema."),
        ("Edema. Call (555) 201-7788 or ada@example.org.", "Edema. Call or."),
        ("Worse than the film of 03/04/2021.", "Worse than the film."),
        ("New since 4 March 2021.", "New since prior."),
        ("Compared to Jan. 5, 2020, it is larger.", "Compared to prior, it is larger."),
        ("Stable on the study dated 2021-03-04 at 14:05.", "Stable on the study."),
        ("Edema in this 91-year-old man.", "Edema in this man."),
        ("Dictated by Okafor.", ""),
        ("Edema. Signed: Okafor", "Edema."),
        ("Edema. Okafor was made aware.", "Edema."),
        ("Edema per A. Okafor.", "Edema per A."),
    ],
)
def test_identifiers_go_and_findings_stay(report, expected):
    assert scrubbed(report) == [expected]


@pytest.mark.parametrize(
    "report",
    [
        "A 27x28x46 mm mass, and a 1.2 cm nodule at T11-12.",
        "The tube ends 4.5 cm above the carina. 2 may be nipple shadows.",
        "Swan-Ganz catheter and Kerley B lines. Chilaiditi sign.",
        "Fractures of ribs 5-7, and of the 3rd rib. PICC in the SVC after CABG.",
        "About 2000 ml of fluid. S-shaped scoliosis of the T-spine.",
        "SPICULATED MASS IN THE LINGULA.",
        "Lungs: Hyperinflated. 1. Emphysema. 2. Granuloma.",
    ],
)
def test_clinical_text_is_left_as_it_is(report):
    assert scrubbed(report) == [report]


def test_a_doctor_whom_one_report_gives_a_title_is_known_in_all():
    reports = scrubbed(*["Edema per Okafor."] * 6, "Edema. Discussed with Dr. Okafor.")
    assert set(reports) == {"Edema per.", "Edema."}


def test_real_reports_keep_their_findings_and_lose_their_dates(real_data):
    reports = pd.read_csv(real_data / "ct_reports.csv")["report_text"].str.split().str.join(" ")
    after, reader = pd.Series(scrubbed(*reports)), BUILT_IN["ctrate"]["chexpert"]
    counts = [
        sum([*states.values()].count(State.POSITIVE) for states in reader.states(list(texts)))
        for texts in (reports, after)
    ]
    dated = [texts.str.contains(r"\b20[012]\d\b").sum() for texts in (reports, after)]
    print(f"findings {counts}, reports with a year {dated}")
    assert counts[1] >= 0.999 * counts[0] and dated[0] > 100 and dated[1] <= 0.02 * dated[0]
