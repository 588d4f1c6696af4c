"""Against `pycocoevalcap`, scikit-learn, and cases worked by hand."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.meteor.meteor import Meteor
from pycocoevalcap.rouge.rouge import Rouge
from sklearn.metrics import precision_recall_fscore_support

from tadect.datasets.iu import _read_reports
from tadect.files.report_files import ReportFile
from tadect.labelers import LABELERS
from tadect.metrics.text.clinical import states_of
from tadect.metrics.text.constant import constant_report
from tadect.metrics.text.meteor import why_no_meteor
from tadect.metrics.text.protocol import PRETOKENIZED, WHOLE
from tadect.metrics.text.scores import study_statistics, text_scores
from tadect.schema.report_text import words_of

needs_java = pytest.mark.skipif(bool(why_no_meteor()), reason="METEOR needs Java")
WORDS = [
    "no",
    "small",
    "left",
    "pleural",
    "effusion",
    "effusions",
    ".",
    "the",
    "heart",
    "is",
    "large",
    "enlarged",
    "possible",
    "edema",
]


def scored(generated, references, meteor=False, pretokenized=True):
    protocol = PRETOKENIZED if pretokenized else WHOLE
    rows, _ = study_statistics(generated, references, LABELERS["chexpert"], meteor, protocol)
    found = text_scores([rows], [str(row) for row in range(len(rows))], draws=50, seed=0)
    return {name: one.point for name, one in found.items()}


def theirs(generated, references, *more):
    sides = [{place: [text] for place, text in enumerate(side)} for side in (references, generated)]
    bleus = Bleu(4).compute_score(*sides, verbose=0)[0]
    scorers = {"rouge_l": Rouge(), "cider": Cider(), **dict(more)}
    found = {name: scorer.compute_score(*sides)[0] for name, scorer in scorers.items()}
    return found | {f"bleu{n}": value for n, value in enumerate(bleus, start=1)}


def assert_equal(found, expected):
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=1e-6)


def drawn(seed, count=60):
    rng = np.random.default_rng(seed)
    return [
        " ".join(rng.choice(WORDS, rng.integers(0, 90) // 2 ** rng.integers(4)))
        for _ in range(count)
    ]


@pytest.mark.parametrize("seed", range(4))
def test_random_texts_with_empty_and_perfect_ones_score_as_in_pycocoevalcap(seed):
    generated, references = [*drawn(seed), "", "edema", ""], [*drawn(seed + 9), "a b", "edema", ""]
    assert_equal(scored(generated, references), theirs(generated, references))


SPACED = st.lists(st.sampled_from(["no", "edema", ".", " ", " ", " ", "  ", "\t", "\n", "\xa0"]))


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.lists(st.tuples(*[SPACED.map("".join) | st.text(max_size=9)] * 2), max_size=4))
def test_pretokenized_text_with_any_white_space_scores_as_in_pycocoevalcap(pairs):
    generated, references = zip(*pairs, ("no edema ", "no  edema ."), strict=True)
    assert_equal(scored(generated, references), theirs(generated, references))


@pytest.mark.parametrize("seed", range(3))
def test_the_constant_report_is_the_one_with_the_best_bleu4_in_pycocoevalcap(seed):
    reports = [report for report in drawn(seed, 25) if report]
    best = max(reports, key=lambda report: theirs([report] * len(reports), reports)["bleu4"])
    assert constant_report(reports) == best


def test_a_model_that_says_nothing_scores_nothing():
    found = scored(["", ""], ["no edema .", "left pleural effusion ."])
    assert [found[name] for name in ("bleu1", "bleu4", "rouge_l", "cider", "clinical_f1")] == [
        0
    ] * 5


def test_real_reports_with_every_tenth_empty_score_as_in_pycocoevalcap(real_data):
    generated, references = (
        ReportFile(real_data / "outputs/cxr-report-metric" / name).texts("generated")
        for name in ("preds.csv", "gts.csv")
    )
    generated[::10] = [""] * len(generated[::10])
    tokenised = ([" ".join(words_of(text)) for text in side] for side in (generated, references))
    assert_equal(scored(generated, references, pretokenized=False), theirs(*tokenised))


@needs_java
def test_meteor_equals_the_programs_own_total_whatever_bars_and_line_breaks_a_report_holds():
    generated, references = (
        [*drawn(1), "the heart", "", "a b"],
        [*drawn(2), "the heart", "a", "a b c"],
    )
    expected = theirs(generated, references, ("meteor", Meteor()))["meteor"]
    generated[-1], references[-1] = "a |||\nb", "a\r\nb ||| c"
    assert scored(generated, references, meteor=True)["meteor"] == pytest.approx(expected, abs=1e-6)


def test_without_java_the_record_says_so(monkeypatch):
    monkeypatch.setenv("PATH", "")
    rows, record = study_statistics(["a"], ["a"], LABELERS["chexpert"])
    assert record["no_meteor"] == "needs Java" and "meteor" not in text_scores([rows], ["p"], 5, 0)


@pytest.mark.parametrize(("ending", "asserted"), [("", [1]), ("_uncertain_as_1", [1, -1])])
def test_clinical_rates_equal_scikit_learns(ending, asserted):
    generated, references = drawn(3), drawn(4)
    rows, _ = study_statistics(generated, references, LABELERS["chexpert"], False)
    sides = [np.isin(states_of(rows, side), asserted) for side in ("reference", "generated")]
    found = scored(generated, references)
    for kind, average in (("clinical", "micro"), ("macro", "macro")):
        expected = precision_recall_fscore_support(*sides, average=average, zero_division=0)[:3]
        ours = [found[f"{kind}_{rate}{ending}"] for rate in ("precision", "recall", "f1")]
        assert ours == pytest.approx(expected)


def test_a_hedge_counts_only_where_uncertain_is_1():
    found = scored(["Possible edema.", "Cardiomegaly."], ["Edema.", "Cardiomegaly."])
    assert (found["clinical_recall"], found["clinical_recall_uncertain_as_1"]) == (0.5, 1)


@pytest.mark.parametrize(
    ("report", "words"),
    [
        ("1. No edema.\n2. A 1.5 cm right-sided nodule", "no edema . a 15 cm right-sided nodule ."),
        (
            "Fracture of rib 5. (Old.) See ___; and/or not..",
            "fracture of rib 5 . old . see andor not .",
        ),
        (" . \n", ""),
    ],
)
def test_tokenisation_by_hand_and_a_second_time(report, words):
    assert words_of(report) == words_of(words) == words.split()


def test_our_tokens_are_r2gens_on_nearly_all_of_its_references(real_data):
    given = ReportFile(real_data / "outputs/r2gen/gts.csv").texts("reference")
    ours = {" ".join(words_of(r.findings or "")) for r in _read_reports(real_data / "openi")}
    whole = [text for text in given if "<unk>" not in text and len(text.split()) < 59]
    shared = {" ".join(words_of(text)) for text in whole} & ours
    assert (
        sum(text.split() == words_of(text) for text in whole) > 0.97 * len(whole)
        and len(shared) > 100
    )


def test_the_constant_report_is_the_one_most_like_all_and_not_the_commonest():
    alike = [f"the lungs are clear and the heart is {word}" for word in "abcde"]
    assert constant_report(["tube in place"] * 2 + alike) in alike
