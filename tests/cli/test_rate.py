"""A reader study from `tadect rate` to `tadect ratings`. All reports and ratings are invented."""

import json
import re
import shutil
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pydicom
import pytest
from PIL import Image
from pydicom.data import get_testdata_file

from tadect.cli import main
from tadect.metrics.text import scores as text_scores
from tadect.schema.storage import write_json

IDS = ["acc-7001", "acc-7002", "acc-7003"]
REFERENCES = ["Mild edema.", "Left pleural effusion.", "Cardiomegaly."]
REPORTS = {
    "tadect": ["mild edema is seen .", "right pleural effusion .", "cardiomegaly ."],
    "r2gen": ["**Findings:** Pneumothorax", "NO EFFUSION.", "- Clear lungs"],
}
# The keys that rate each report, as it is shown. A digit is a category, and Shift is insignificant.
KEYS = {
    "Mild edema is seen.": ["Shift+Digit4"],
    "Pneumothorax.": ["1", "2"],
    "Right pleural effusion.": ["3"],
    "No effusion.": ["2", "2", "Shift+Digit6"],
    "Cardiomegaly.": ["5", "u"],
    "Clear lungs.": ["2"],
}
PAGE, KEY = Path("study/for_readers/index.html"), Path("study/key.json")


def write_reports(name, reports, ids=IDS):
    pd.DataFrame({"study_id": ids, "report": reports}).to_csv(f"{name}.csv", index=False)


@pytest.fixture
def rate(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, reports in REPORTS.items():
        write_reports(name, reports)
    rows = [
        (f"{study}-{view}.png", study, f"mrn-{study[-1]}", view, f"Cough for {days} days", report)
        for days, (study, report) in enumerate(zip(IDS, REFERENCES, strict=True), start=2)
        for view in ("LL", "PA")
    ]
    columns = ["path", "study_id", "patient_id", "view", "indication", "report"]
    pd.DataFrame(rows, columns=columns).to_csv("manifest.csv", index=False)
    for path, _, _, view, *_ in rows:
        Image.new("L", (30, 20) if view == "PA" else (10, 20), 100).save(path)
    write_reports("refs", REFERENCES)

    def run(*more, references="refs.csv", out="study"):
        files = ["tadect.csv", "r2gen.csv", "--references", references]
        main(["rate", *files, "--out", out, "--no-meteor", *more])
        return json.loads(Path(out, "key.json").read_text())

    return run


def enter(browser, reader="Ada"):
    page = browser.new_page()
    page.goto(PAGE.resolve().as_uri())
    page.keyboard.type(f"{reader}\n")
    return page


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def rate_case(page):
    """Use only the keyboard. The first system is better, but for a tie on cardiomegaly."""
    texts = page.locator(".report span").all_inner_texts()
    for text in texts:
        press(page, *KEYS[text], "ArrowDown")
    is_first_better = texts[0] in ("Mild edema is seen.", "Right pleural effusion.")
    press(page, *["ArrowDown"] * (not is_first_better), "r", "ArrowDown")
    press(page, "t" if "Cardiomegaly." in texts else "r", "ArrowRight")


def save(page, name):
    with page.expect_download() as download:
        page.get_by_role("button", name="Save", exact=True).click()
    download.value.save_as(name)


def progress(page):
    return page.locator("#progress").inner_text()


def test_three_cases_rated_across_a_closed_browser_give_the_table_by_hand(rate, open_browser):
    rate("--manifest", "manifest.csv")
    page = enter(browser := open_browser())
    rate_case(page)
    rate_case(page)
    browser.close()
    page = enter(open_browser())
    assert progress(page) == "Ada: 2 of 3 finished"
    rate_case(page)
    save(page, "ada.json")

    main(["ratings", "ada.json", "--key", str(KEY), "--out", "tables"])
    errors = pd.read_csv("tables/errors.csv", index_col="system")
    shown = ["significant_errors", "insignificant_errors", "all_errors", "no_significant_error"]
    in_three_cases = [[1, 1, 2, 2, 1 + 1 + 1.5], [5, 1, 6, 0, 2 + 2 + 1.5]]
    np.testing.assert_allclose(errors.loc[[*REPORTS], [*shown, "rank"]] * 3, in_three_cases)
    # One draw in 27 repeats a given case, which is over 2.5%, so an interval spans the cases.
    limits = errors[["significant_errors_low", "significant_errors_high"]]
    assert limits.to_numpy().tolist() == [[0, 1], [1, 2]]
    categories = pd.read_csv("tables/categories.csv").query("system == 'r2gen'")
    np.testing.assert_allclose(categories.significant * 3, [1, 4, 0, 0, 0, 0])
    np.testing.assert_allclose(categories.insignificant * 3, [0, 0, 0, 0, 0, 1])
    # The differences are 2, 1 and 1, so 2 of the 8 ways to swap them are as extreme.
    test = pd.read_csv("tables/tests.csv", index_col="measure").loc["significant_errors"]
    assert test.difference == pytest.approx(4 / 3)
    assert (test.p, test.corrected_p) == pytest.approx((0.25, 0.75), rel=0.12)


def test_nothing_handed_out_names_a_system_a_file_or_a_patient(rate):
    key = rate("--manifest", "manifest.csv")
    handed = [path for path in PAGE.parent.rglob("*") if path.is_file()]
    assert len(handed) == 1 + 6
    text = "".join(f"{path.relative_to(PAGE.parent)} {path.read_text()}" for path in handed)
    secrets = *REPORTS, "acc-7", "mrn-", ".csv", ".png", "seed", Path.cwd().name
    assert [secret for secret in secrets if secret in text.lower()] == []
    assert key["systems"] == [*REPORTS] and key["study"] in text


@pytest.mark.parametrize("options", [[], ["--verbatim"]])
def test_markup_stays_text_and_the_page_asks_for_nothing(rate, open_browser, options):
    markup = "</script><img src=//x onerror=document.title=1><script>document.title=2</script> &"
    write_reports("r2gen", [markup] * 3)
    write_reports("refs", [f"Edema. {markup}"] * 3)
    rate(*options)
    browser, asked, errors = open_browser(), [], []
    browser.on("request", lambda request: asked.append(request.url))
    browser.on("weberror", lambda error: errors.append(error))
    page = enter(browser, "<i>Ada")
    assert page.locator("#texts p").filter(has_text=markup).count() == 2
    assert page.locator("img, i").count() == 0 and page.title() == "Reader study"
    assert asked == [PAGE.resolve().as_uri()] and errors == []
    assert not any(name in page.content().lower() for name in REPORTS)


def test_two_readers_and_two_tabs_of_one_browser_keep_their_own_ratings(rate, open_browser):
    rate()
    browser = open_browser()
    first, second = enter(browser), enter(browser, "ada")
    rate_case(first)
    second.get_by_text("Ada: 1 of 3").wait_for()
    press(second, "n")
    rate_case(second)
    assert progress(enter(browser, "Ben")) == "Ben: 0 of 3 finished"
    assert progress(enter(browser)) == "Ada: 2 of 3 finished"


def test_typed_counts_are_saved_and_a_saved_file_restores_them(rate, open_browser):
    rate()
    page = enter(open_browser())
    count = page.get_by_label("Report B, significant: Omission of a finding")
    count.click()
    page.keyboard.type("12")
    for letter in "AB":
        page.get_by_label(f"Rank of report {letter}").fill("1")
    save(page, "ada.json")
    assert json.loads(Path("ada.json").read_text())["cases"][0][1]["significant"][1] == 12

    page.evaluate("localStorage.clear()")
    page.reload()
    page.set_input_files("#file", "refs.csv")
    page.get_by_text("not saved from this study").wait_for()
    page.set_input_files("#file", "ada.json")
    page.get_by_text("Ada: 1 of 3").wait_for()
    press(page, "ArrowLeft")
    assert count.input_value() == "12"


def test_the_views_and_the_indication_are_the_cases_own(rate, open_browser):
    first = IDS.index(rate(references="manifest.csv")["cases"][0]["study_id"])
    page = enter(open_browser())
    assert page.locator("#indication").inner_text() == f"Cough for {first + 2} days"
    assert page.locator("#reference").inner_text() == REFERENCES[first]
    page.get_by_text("30 \xd7 20").wait_for()
    press(page, "v")
    status = page.get_by_text("10 \xd7 20")
    before = int(re.search(r"(\d+)%", status.inner_text())[1])
    press(page, "z", "z")
    assert int(re.search(r"(\d+)%", status.inner_text())[1]) == pytest.approx(2 * before, abs=2)

    shutil.rmtree(PAGE.with_name("images"))
    press(page, "ArrowRight")
    page.get_by_text("Unpack the whole folder").wait_for()


def greys(page, level, log_width):
    """Set the window, and return the grey levels at the middles of the image's two halves."""
    page.get_by_label("Level").fill(str(level))
    page.get_by_label("Width").fill(str(log_width))
    return page.locator("canvas").evaluate(
        "c => [1, 3].map(n => c.getContext('2d').getImageData(n * c.width / 4, c.height / 2, 1, 1)"
        ".data[0])"
    )


def open_image(rate, open_browser, path):
    pd.DataFrame({"study_id": IDS[:1], "path": [path]}).to_csv("one.csv", index=False)
    rate("--manifest", "one.csv")
    page = enter(open_browser())
    page.get_by_text("64 \xd7 64").wait_for()
    return page


def test_a_narrow_window_parts_levels_that_8_bits_would_join(rate, open_browser):
    Image.fromarray(np.tile(np.repeat([32800, 32864], 32), (64, 1)).astype("u2")).save("deep.png")
    page = open_image(rate, open_browser, "deep.png")
    assert greys(page, 0.5, 0) == [128, 128]
    # The window is 256 levels wide about 32767.5, so a level is a step of grey.
    assert greys(page, 0.5, -8) == [160, 224]


def test_a_dicom_opens_in_its_window_and_keeps_what_lies_outside_it(rate, open_browser):
    scan = pydicom.dcmread(get_testdata_file("MR_small.dcm"))
    scan.PixelData = np.tile(np.repeat([1200, 1400], 32), (64, 1)).astype("<i2").tobytes()
    scan.WindowCenter, scan.WindowWidth = 500.5, 1001
    scan.save_as("bright.dcm")
    page = open_image(rate, open_browser, "bright.dcm")
    assert greys(page, 0.5, 0) == [255, 255]
    # The halves lie at 1.2 and 1.4 of the window, so at 0.6 and 0.7 of one twice as wide.
    assert greys(page, 1, 1) == pytest.approx([0.6 * 255, 0.7 * 255], abs=1)


def test_without_a_manifest_the_command_says_that_there_are_no_images(rate, caplog):
    rate()
    assert "the page has no images" in caplog.text
    assert [*PAGE.parent.iterdir()] == [PAGE]


def test_the_sample_follows_the_seed_and_the_order_follows_what_the_page_lacks(rate):
    ids = [f"s{number}" for number in range(60)]
    for name in (*REPORTS, "refs"):
        write_reports(name, ["Edema."] * 60, ids)

    def drawn(out, *options):
        cases = rate(*options, out=out)["cases"]
        return [case["study_id"] for case in cases], [case["order"][0] for case in cases]

    studies, firsts = drawn("a")
    assert len(set(studies)) == 50 and 15 <= firsts.count("r2gen") <= 35
    assert drawn("b") == (studies, firsts)
    assert drawn("c", "--cases", "5")[0] == studies[:5] != drawn("d", "--seed", "1")[0][:5]
    renamed = drawn("e", "--system", "other", "--system", "r2gen")[1]
    assert [name == "r2gen" for name in renamed] != [name == "r2gen" for name in firsts]


def test_a_key_is_never_replaced_and_a_lost_page_is_written_again(rate):
    rate("--manifest", "manifest.csv")
    key, page = KEY.read_bytes(), PAGE.read_bytes()
    shutil.rmtree(PAGE.parent)
    rate("--manifest", "manifest.csv", "--labeler", "negbio")
    Image.new("L", (8, 8), 7).save("acc-7001-PA.png")
    for options in (["--seed", "1"], [], ["--manifest", "manifest.csv"]):
        with pytest.raises(SystemExit, match="key of a study with other inputs"):
            rate(*options)
    assert (KEY.read_bytes(), PAGE.read_bytes()) == (key, page)
    KEY.unlink()
    with pytest.raises(SystemExit, match="without its key"):
        rate()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda image: image.unlink(), r"manifest.csv, row 5: path is 'acc-7002-PA.png'.*a file"),
        (lambda image: image.write_text("x"), r"manifest.csv, row 5: .* is truncated or damaged"),
    ],
)
def test_a_bad_image_is_named_by_its_row_and_nothing_is_left(rate, damage, message):
    damage(Path("acc-7002-PA.png"))
    with pytest.raises(SystemExit, match=message):
        rate("--manifest", "manifest.csv")
    assert [*Path("study").glob("*")] == []


def test_references_whose_images_are_elsewhere_give_a_page_and_the_cause(rate, caplog):
    Path("acc-7002-PA.png").unlink()
    rate(references="manifest.csv")
    assert "row 5: path is 'acc-7002-PA.png'" in caplog.text and "has no images" in caplog.text


def test_images_are_never_matched_by_line_numbers(rate):
    for name in (*REPORTS, "refs"):
        Path(f"{name}.csv").write_text("report\nEdema.\n")
    Path("one.csv").write_text("study_id,path\n1,acc-7001-PA.png\n")
    with pytest.raises(SystemExit, match="references have no ids"):
        rate("--manifest", "one.csv")


def test_runs_are_rated_against_their_own_references(store, tmp_path):
    labels = {"a": (1,), "b": (0,)}
    store.dataset("mimic", ["edema"], labels, {"a": "Mild edema.", "b": "No edema."})
    runs = [store.run("mimic", m, 1, labels, ["Edema."] * 2) for m in ("tadect", "direct")]
    # NADM stores its concepts beside each report, and they are no second output.
    reports = pd.read_parquet(runs[1].run_dir / "reports.parquet")
    runs[1].write(reports.assign(normal_concepts="no acute edema"), "reports")
    write_json(runs[0].record() | {"dataset": "mimic"}, runs[0].run_dir / "run.json", "run")
    main(["rate", *(str(run.run_dir) for run in runs), "--out", str(tmp_path / "study")])
    assert json.loads((tmp_path / KEY).read_text())["systems"] == ["tadect/seed1", "direct/seed1"]
    assert "Mild edema." in (tmp_path / PAGE).read_text()


def test_the_key_has_each_studys_scores_with_their_direction(rate):
    rows = [(name, study, len(name) + int(study[-1])) for name in REPORTS for study in IDS]
    pd.DataFrame(rows, columns=["system", "study_id", "mine"]).to_csv("mine.csv", index=False)
    key = rate("--study-scores", "mine.csv", "--smaller-is-better", "mine")
    scores = {case["study_id"]: case["scores"] for case in key["cases"]}["acc-7003"]
    assert [(own["mine"], own["findings_f1"]) for own in scores.values()] == [(9, 1), (8, 0)]
    assert (key["directions"]["mine"], key["directions"]["bleu4"]) == (-1, 1)


def test_only_the_drawn_cases_are_scored_and_they_score_as_among_all(rate, monkeypatch):
    rows = [(name, study, len(name) + int(study[-1])) for name in REPORTS for study in IDS]
    pd.DataFrame(rows, columns=["system", "study_id", "mine"]).to_csv("mine.csv", index=False)
    files = ["tadect.csv", "r2gen.csv", "--references", "refs.csv", "--no-meteor"]
    main(["score", *files, "--study-scores", "mine.csv", "--save-study-scores", "all.csv"])
    labelled = Mock(wraps=text_scores.clinical_statistics)
    monkeypatch.setattr(text_scores, "clinical_statistics", labelled)

    (case,) = rate("--cases", "1", "--study-scores", "mine.csv")["cases"]
    assert labelled.call_args.args[1] == [REFERENCES[IDS.index(case["study_id"])]]
    found = pd.DataFrame(case["scores"], dtype=float).T
    among_all = pd.read_csv("all.csv", index_col=["study_id", "system"]).loc[case["study_id"]]
    np.testing.assert_allclose(found, among_all.loc[found.index, found.columns], atol=1e-6)
    assert found.cider["tadect"] > 0  # With one reference, every n-gram would weigh nothing.
