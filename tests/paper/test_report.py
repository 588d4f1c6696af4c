"""`report.html`, in a real browser."""

import shutil
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

from tadect.paper import browser, report
from tadect.paper.render.writer import read_printed, write_table

HOSTILE = "<script>document.title = 'run'</script> 50% & a|b \\ *c*"
CHROMIUM = (
    shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
)


@pytest.fixture
def build(store, tmp_path, monkeypatch):
    references = {"a": "Cardiomegaly. No edema.", "b": "Edema.", "c": HOSTILE}
    store.dataset("mimic", ["edema"], dict.fromkeys(references, (1,)), references)
    run = store.run(
        "mimic", "tadect", 1, dict.fromkeys(references, (0.5,)), ["Edema.", "Edema.", HOSTILE]
    )
    (run.run_dir / "metrics.jsonl").write_text('{"loss": 2}\n{"loss": null}\n{"loss": 1}\n')
    monkeypatch.setattr(
        browser, "ImageCache", lambda _: SimpleNamespace(load=lambda _: np.eye(8)[None])
    )
    for name in ("table3", "claims"):
        write_table(
            pd.DataFrame({"note": ["a <b>&|"], "verdict": ["holds"]}),
            tmp_path / f"{name}.csv",
            name,
        )
    (tmp_path / "figure6.png").write_bytes(b"a patient")

    def built(patients):
        shown = [str(tmp_path / name) for name in ("table3.md", "claims.md", "figure6.png")]
        cases = [{"dataset": "mimic", "method": "tadect", "index": ""}]
        report.write(
            store.results({}, [1]),
            tmp_path / "report.html",
            shown,
            [str(run.run_dir)],
            cases,
            patients,
            9,
        )
        return tmp_path / "report.html"

    return built


@pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
def test_it_works_offline_keeps_text_as_text_and_filters_its_cases(build):
    with sync_playwright() as playwright:
        page, asked, errors = (
            playwright.chromium.launch(executable_path=CHROMIUM).new_page(offline=True),
            [],
            [],
        )
        page.on("request", lambda request: asked.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(address := build(patients=True).as_uri())
        assert page.locator("h2").all_inner_texts()[:2] == ["claims", "table3"]
        assert (
            page.get_by_text("Quoted from the paper").count()
            == page.locator("polyline").count()
            == 1
        )
        assert (
            page.locator("article").filter(has_text=HOSTILE).count() == 1 and page.title() != "run"
        )
        assert page.locator("output").inner_text() == "3 of 3 cases"
        page.select_option("[name=missed]", "cardiomegaly")
        page.select_option("[name=unsupported]", "*")
        marks = page.locator("article:visible mark")
        assert marks.all_inner_texts() == ["Cardiomegaly", "edema", "Edema"]
        assert [mark.get_attribute("class") for mark in marks.all()] == [
            "positive",
            "negative",
            "positive",
        ]
        assert asked == [address] and not errors


def test_the_copy_for_sharing_has_no_studys_text_or_image(build):
    whole, shared = (build(patients).read_text() for patients in (True, False))
    assert all(
        part in whole and part not in shared for part in ("Cardiomegaly", "50%", "image/png")
    )


def test_a_printed_table_reads_back_as_it_was(tmp_path):
    write_table(
        pd.DataFrame({"a_b": [HOSTILE, None], "c": [0.5, 1.0]}), tmp_path / "t.csv", HOSTILE
    )
    assert read_printed(tmp_path / "t.md") == (
        HOSTILE,
        [[["a_b", "c"], [HOSTILE, "0.500"], ["", "1.000"]]],
    )
