import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tadect.datasets.sections import report_sections
from tadect.labelers import LABELERS
from tadect.schema.report_text import clean_report, source_offsets

REPORT = "HISTORY: Edema?\nFINDINGS: No pneumothorax\nLarge effusion\nIMPRESSION: Can't exclude CHF"
ARRIVALS = [
    *(("\n", mark) for mark in ("<br>", "<BR />", "</p>", "&lt;br&gt;", "\\n", "\\r\\n")),
    *(("\n", mark) for mark in ("\\.br\\", "_x000D_\n", "\u2028", "\n## ")),
    *((" ", mark) for mark in ("\xa0", "&nbsp;", "&#160;", "\u202f", "\\xa0", "\ud83d")),
    *((" ", f" {token} ") for token in ("<s>", "<pad>", "<|eot_id|>", "[CLS]")),
    *(("\n", token) for token in (" </s> ", "[SEP]")),
    ("'", "&#39;"),
    ("effusion", "ef\xadfu\u200bsion"),
    ("FINDINGS:", "**FINDINGS:**"),
    ("IMPRESSION", '<span style="color: red">IMPRESSION</span>'),
    ("Large", "\x1b[32mLarge\x1b[0m"),
]


@pytest.mark.parametrize(("plain", "arrived"), ARRIVALS, ids=ascii)
def test_a_report_as_it_arrives_has_the_sections_and_labels_of_the_plain_one(plain, arrived):
    report = REPORT.replace(plain, arrived)
    assert report_sections(report) == ("No pneumothorax Large effusion", "Can't exclude CHF")
    expected = {"pneumothorax": 0, "pleural_effusion": 1, "edema": -1, "cardiomegaly": -1}
    for labeler in LABELERS.values():
        assert labeler.states([report]) == [expected]
        first = labeler.mentions(report)[0]
        assert (report[first.start : first.end], first.cue) == ("pneumothorax", "No")


@pytest.mark.parametrize("mark", "\uff0e\uff01\uff1f\uff1b\u3002\uff61", ids=ascii)
def test_full_width_punctuation_ends_a_sentence(mark):
    for labeler in LABELERS.values():
        (states,) = labeler.states([f"no pneumothorax{mark}effusion or mass"])
        assert states["pleural_effusion"] != 0


def test_full_width_characters_become_plain_ones():
    report = "FINDINGS\uff1aNodule\u3001\uff11\uff0e\uff15 cm\u3002Edema"
    assert clean_report(report) == "FINDINGS: Nodule,1.5 cm. Edema"


@pytest.mark.parametrize(
    "text", ["a <unk> nodule <5 mm, >2 mm", "left\\right mass\\nodule", "A&E; rib # 5", "___ *"]
)
def test_a_reports_own_signs_are_kept(text):
    assert clean_report(text) == text


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.sampled_from(["Q", "Z", *(arrived for _, arrived in ARRIVALS)])).map("".join))
def test_offsets_lead_back_to_the_same_letters(report):
    pairs = list(zip(clean_report(report), source_offsets(report), strict=True))
    assert [at for letter, at in pairs if letter in "QZ"] == [
        at for at, letter in enumerate(report) if letter in "QZ"
    ]
