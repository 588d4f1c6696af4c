"""The blinding of reports, and the tables of `tadect ratings`. All ratings are invented."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import kendalltau
from sklearn.metrics import cohen_kappa_score

from tadect.cli import main
from tadect.evaluation.reader_study.analysis import ERRORS, _kendall_taus
from tadect.evaluation.reader_study.blinding import in_plain_style, usual_spellings, warn_if_named
from tadect.evaluation.reader_study.key import Key, KeyCase


@pytest.mark.parametrize(
    "report",
    [
        "Mild COPD, as before (stable). A 1.5 cm nodule.",
        "mild copd , as before ( stable ) . a 1.5 cm nodule .",
        "MILD COPD, AS BEFORE (STABLE).  A 1.5 CM NODULE",
        "**Findings:**\r\n- Mild COPD, as\r\nbefore (stable)\r\n- A 1.5 cm nodule</s>",
        "## Findings\nMild COPD, as before (stable)\n\nIMPRESSION: A 1.5 cm nodule.",
        "impression : 1 . mild copd, as before (stable). 2. a 1.5 cm nodule.",
    ],
)
def test_every_typography_gives_one_text(report):
    spellings = usual_spellings(["There is COPD. Mild edema.", "NO NODULE."])
    assert in_plain_style(report, spellings) == "Mild COPD, as before (stable). A 1.5 cm nodule."


@pytest.mark.parametrize(
    "report",
    ["", "Fractures of ribs 4. Nodule of .5 cm.", "Lungs: clear. No acute findings.", "Edema?"],
)
def test_a_plain_report_keeps_its_words_and_numbers(report):
    assert in_plain_style(report, {}) == report


def test_a_system_that_names_itself_is_warned_of(caplog):
    warn_if_named("base", ["Opacity at the base."], ["Left base is clear."])
    assert not caplog.text
    warn_if_named("llava", ["As LLaVA, I see edema."], ["Edema."])
    assert "a report of llava holds that name" in caplog.text


SYSTEMS = ["ours", "=theirs_&"]


def write_key(scores, patients=None, systems=SYSTEMS):
    """`scores` are [case, system]. Every second case shows the systems in reverse."""
    cases = [
        KeyCase(
            study_id=f"s{index}",
            patient_id=patients[index] if patients else f"p{index}",
            order=systems[:: -1 if index % 2 else 1],
            scores={s: {"up": x, "down": x} for s, x in zip(systems, own, strict=True)},
        )
        for index, own in enumerate(scores)
    ]
    key = Key(study="abc", seed=0, systems=systems, cases=cases, directions={"up": 1, "down": -1})
    key.write(Path("key.json"))


def write_ratings(reader, errors, unfinished=(), **changes):
    """`errors` are [case, system] significant errors, by which the reports are also ranked."""
    cases = [
        [
            {
                "significant": [count, 0, 0, 0, 0, 0],
                "insignificant": [0] * 6,
                "rank": None if index in unfinished else 1 + (count > min(own)),
            }
            for count in own[:: -1 if index % 2 else 1]
        ]
        for index, own in enumerate(errors)
    ]
    record = {"format": "ratings", "version": 1, "study": "abc", "reader": reader, "cases": cases}
    Path(f"{reader}.json").write_text(json.dumps(record | changes))
    return f"{reader}.json"


@pytest.fixture
def tables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        main(["ratings", *arguments, "--key", "key.json", "--out", "out", "--draws", "200"])
        return {path.stem: pd.read_csv(path) for path in Path("out").glob("*.csv")}

    return run


def test_two_readers_by_hand_of_whom_one_left_a_case_unfinished(tables, caplog):
    write_key([[0.9, 0.1], [0.5, 0.7], [0.8, None]])
    ada = write_ratings("ada", [[0, 2], [1, 1], [0, 3]])
    found = tables(ada, write_ratings("ben", [[0, 2], [2, 1], [9, 9]], unfinished=[2]))
    assert "ben.json (2 of 3 cases finished)" in caplog.text
    # Over the readers, ours has 0, 1.5 and 0 errors, and theirs 2, 1 and 3.
    assert found["errors"].significant_errors.tolist() == [0.5, 2]
    # One of four pairs differs by 1. Of all 16 pairings, the mean squared difference is 20/16.
    assert found["readers"].loc[0, ["reports", "all_errors"]].tolist() == pytest.approx([4, 0.8])
    # Of 10 pairs of scored reports, 9 are concordant, and one is tied in errors.
    assert found["metrics"].all_errors.tolist() == pytest.approx([0.9**0.5, -(0.9**0.5)])
    assert found["metrics"].reports.tolist() == [5, 5] and len(found["counts"]) == 10
    assert found["errors"].system[1] == "'=theirs_&"
    assert r"=theirs\_\&" in Path("out/errors.tex").read_text()


def test_the_agreements_are_those_of_scikit_learn_and_scipy(tables):
    rng = np.random.default_rng(0)
    truth = rng.poisson(1.5, (40, 2))
    first, second = truth + rng.poisson(0.7, (2, 40, 2))
    scores = rng.normal(-truth)
    write_key(scores.tolist())
    found = tables(write_ratings("ada", first.tolist()), write_ratings("ben", second.tolist()))
    kappa = cohen_kappa_score(first.ravel(), second.ravel(), labels=range(20), weights="quadratic")
    tau = -kendalltau(scores.ravel(), (first + second).ravel()).statistic
    for row, expected in ((found["readers"].iloc[0], kappa), (found["metrics"].iloc[0], tau)):
        assert row.significant_errors == pytest.approx(expected)
        assert 0 < row.significant_errors_low < expected < row.significant_errors_high < 1


def test_each_draws_tau_is_scipys_on_the_reports_that_it_repeats():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.integers(9, size=(60, 3)) / 2, columns=["badness", *ERRORS])
    codes, draws = np.arange(60) % 20, rng.multinomial(20, [1 / 20] * 20, size=(5, 1))
    for name, taus in _kendall_taus(rows, codes, draws.astype(float)).items():
        drawn = (rows.loc[rows.index.repeat(counts[codes])] for counts in draws[:, 0])
        expected = [kendalltau(own["badness"], own[name]).statistic for own in drawn]
        assert taus[:, 0] == pytest.approx(expected)


def test_a_patients_cases_are_tested_together(tables):
    ada = write_ratings("ada", [[0, 1]] * 12)
    write_key([[0, 0]] * 12)
    assert tables(ada)["tests"].corrected_p.max() < 0.05
    write_key([[0, 0]] * 12, patients=["one"] * 12)
    test = tables(ada, "--baseline", SYSTEMS[1])["tests"].iloc[0]
    assert (test.system, test.difference, test.p) == ("ours", -1, 1)


def test_one_system_and_one_reader_give_errors_alone(tables, capsys):
    write_key([[None], [None]], systems=["ours"])
    found = tables(write_ratings("ada", [[1], [2]]))
    assert found["errors"].all_errors.tolist() == [1.5]
    assert not {"tests", "readers"} & set(found)
    assert "needs two readers" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"study": "other"}, "ben.json rates the study 'other', and the key is of the study 'abc'"),
        ({"reader": " ADA"}, r"ada.json \(2 of 2 .* and ben.json .* both of the reader 'ADA'"),
        ({"version": 2, "cases": 0}, "ben.json has format version 2.*Upgrade"),
        ({"format": None}, "ben.json holds no reader's ratings"),
        ({"cases": [[]]}, "ben.json has lost or gained a case"),
        ({"cases": [[{"significant": [-1] * 6}]]}, "ben.json is damaged at `cases 1 1 significant"),
    ],
)
def test_a_file_that_does_not_belong_is_refused_with_the_cause(tables, changes, message):
    write_key([[0, 0]] * 2)
    ada, ben = write_ratings("ada", [[0, 1]] * 2), Path(write_ratings("ben", [[0, 1]] * 2))
    ben.write_text(json.dumps(json.loads(ben.read_text()) | changes))
    with pytest.raises(SystemExit, match=message):
        tables(ada, str(ben))


def test_a_file_that_is_cut_short_or_has_no_finished_case_is_refused(tables):
    write_key([[0, 0]])
    ada = write_ratings("ada", [[0, 1]], unfinished=[0])
    with pytest.raises(SystemExit, match="no case whose reports are all ranked"):
        tables(ada)
    Path(ada).write_text(Path(ada).read_text()[:50])
    with pytest.raises(SystemExit, match="is cut short"):
        tables(ada)


def test_another_file_as_the_key_is_refused_and_so_is_a_later_releases_key(tables):
    write_key([[0, 0]])
    ada, key = write_ratings("ada", [[0, 1]]), Path("key.json")
    key.write_text(json.dumps(json.loads(key.read_text()) | {"tadect_version": "2"}))
    with pytest.raises(SystemExit, match="Upgrade tadect"):
        tables(ada)
    key.write_text(Path(ada).read_text())
    with pytest.raises(SystemExit, match="is no key"):
        tables(ada)
