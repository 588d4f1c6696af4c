import pytest

WRAPPED = "Woman of 80 years who was sent over from the clinic this morning with chronic\n edema."


@pytest.mark.parametrize(
    "report",
    [
        "INDICATION: Edema.\nFINDINGS: Small effusion.",
        "HISTORY: Fall. Mild edema.\nThere is edema on an outside film.\nFINDINGS: Small effusion.",
        "HISTORY: Fall. Mild edema.\nIMPRESSION: Small effusion.",
        "history : edema . findings : small effusion .",
        "Clinical history: edema FINDINGS: small effusion",
        "Reason for exam: edema?\r\nSmall effusion.",
        "Indication: edema\nsmall effusion",
        "Indication: Edema. Small effusion.",
        "Indication: Cough. Question edema. There is a small effusion.",
        "Indication: Cough. Edema.\nSmall effusion.",
        "Indication: Cough.\nKnown edema.\nSmall effusion.",
        "Indication: Suspected\nedema.\nSmall effusion.",
        f"INDICATION: {WRAPPED}\n Small effusion.",
        "HISTORY:\n\nEdema.\n\nSmall effusion.",
        "HISTORY\nEdema\nFINDINGS\nSmall effusion",
        "Indication - edema\nSmall effusion",
        "INDICATON: Edema.\nIMPRESION: Small effusion.",
        "HISTORY: Edema.\nCOMPARISON: None.\nSmall effusion.\nIMPRESSION: As above.",
        "HISTORY: Edema.\n\nPA AND LATERAL CHEST: Small effusion.",
        "IMPRESSION: Small effusion.\nRECOMMENDATION: Repeat if edema develops.",
        "Small effusion. History: edema.",
    ],
)
def test_the_referral_is_skipped_and_the_findings_are_not(labeler, report):
    assert labeler.states([report]) == [{"pleural_effusion": 1}]


@pytest.mark.parametrize(
    "report",
    [
        "No pneumothorax\nEffusion on the left",
        "NO PNEUMOTHORAX\nLEFT EFFUSION",
        "no pneumothorax\n\neffusion",
        "- no pneumothorax\n- effusion",
        "1) No pneumothorax 2) Effusion",
        "1) no pneumothorax\n2) effusion",
        "No pneumothorax.Effusion.",
        "Pneumothorax: None\nEffusion: Small",
        "no 1 . 5 cm pneumothorax . effusion .",
        "No air leak, e.g. pneumothorax. Effusion.",
        "No pneumo\u00adthorax. E\ufb00usion.",
    ],
)
def test_a_denial_ends_with_its_sentence_however_that_is_marked(labeler, report):
    assert labeler.states([report]) == [{"pneumothorax": 0, "pleural_effusion": 1}]


@pytest.mark.parametrize("report", ["", " \n", ". . , 1", "\u80ba\u708e", "HISTORY: Edema."])
def test_a_text_that_reports_nothing_is_not_a_normal_study(labeler, report):
    assert labeler.states([report]) == [{}]
