import pytest

from tadect.datasets.sections import report_sections


@pytest.mark.parametrize(
    ("report", "expected"),
    [
        (
            " INDICATION: Edema?\n FINDINGS: No\n edema.\n \n IMPRESSION: Normal.",
            ("No edema.", "Normal."),
        ),
        (" FINDINGS:\n LUNGS: Clear.\n CONCLUSION: Well.", ("LUNGS: Clear.", "Well.")),
        (" Impression: Mass.\n RECOMMENDATION(S): CT.\n NOTIFICATION: Dr. ___", (None, "Mass.")),
        (" FINDINGS AND IMPRESSION: Effusion.", (None, "Effusion.")),
        (" HISTORY: Pneumonia.\n FINDINGS: ___\n IMPRESSION:", (None, None)),
    ],
)
def test_sections_hold_their_own_text_alone(report, expected):
    assert report_sections(report) == expected
