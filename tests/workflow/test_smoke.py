"""The real workflow, run by Snakemake on the smoke config."""

import re
import shutil
import subprocess
import sys

import pandas as pd
import pytest

pytestmark = pytest.mark.workflow

RUN = "results/smoke/runs/mimic/tadect/seed1"
SCORING = {"table3", "table4", "occlusion", "figure2", "all"}


@pytest.fixture(scope="module")
def finished(snakemake, tmp_path_factory):
    folder = tmp_path_factory.mktemp("smoke run")
    snakemake(folder, "all")
    return folder


def test_all_gives_every_table_and_figure_marked_as_synthetic(finished):
    results = finished / "results/smoke"
    table = pd.read_csv(results / "tables/table3.csv")
    assert set(table.dataset) == {"chexpert", "mimic", "ctrate"}
    assert set(table.method) == {"tadect", "direct", "always_positive", "prevalence"}
    assert ((table.f1_low <= table.f1) & (table.f1 <= table.f1_high)).all()
    for name in ("table2", "table3", "table4", "table5", "classes", "occlusion"):
        for suffix in ("csv", "md", "tex"):
            assert "synthetic" in (results / f"tables/{name}.{suffix}").read_text()
    assert (results / "figures/figure2.pdf").read_bytes().startswith(b"%PDF")
    assert (results / "figures/figure2.png").read_bytes().startswith(b"\x89PNG")
    assert len(list(results.glob("data/*/contact_sheet.png"))) == 5
    assert "built-in negbio" in (results / "tables/table3.md").read_text()
    assert "not available" in (results / "tables/report_scores.md").read_text()
    assert "released chexpert" in (results / "tables/labeler_agreement.md").read_text()
    assert "extractor_disagreement" in (finished / RUN / "metrics.jsonl").read_text()
    described = pd.read_csv(results / "tables/table5.csv").groupby("dataset")
    assert described.excluded_in_dataset.max()["chexpert"] == 1


def test_a_second_run_does_nothing(snakemake, finished):
    assert "Nothing to be done" in snakemake(finished, "all")


def test_a_deleted_table_is_rebuilt_by_its_own_rule_alone(snakemake, finished):
    path = finished / "results/smoke/tables/table3.csv"
    before = path.read_text()
    path.unlink()
    assert snakemake(finished, "table3").jobs == {"table3": 1}
    assert path.read_text() == before


@pytest.mark.parametrize(
    ("changes", "trainings", "predictions"),
    [
        ({"scoring": {"threshold": 0.3, "bootstrap_draws": 7}}, 0, 0),
        ({"decoding": {"beams": 2}}, 0, 4),
        ({"labelers": {"negbio": {"python": "p", "checkout": "c"}}}, 4, 4),
        ({"seeds": [1, 2]}, 4, 4),
        ({"methods": {"direct": {"training": {"steps": 5}}}}, 1, 1),
        ({"splits": {"validation_share": 0.4}}, 1, 1),
    ],
)
def test_a_change_reruns_what_depends_on_it(snakemake, finished, changes, trainings, predictions):
    planned = snakemake(finished, "all", "--dry-run", changes=changes).jobs
    assert (planned.get("train", 0), planned.get("predict", 0)) == (trainings, predictions)
    assert set(planned) >= SCORING


def test_more_resources_or_a_looser_limit_on_exclusions_reruns_nothing(snakemake, finished):
    changes = {"resources": {"train": {"threads": 2, "mem_mb": 9000}}}
    changes["cache"] = {"max_excluded_share": 0.2}
    assert "Nothing to be done" in snakemake(finished, "all", "--dry-run", changes=changes)


def test_a_scorer_that_is_added_later_scores_the_stored_reports(snakemake, finished, tmp_path):
    folder = shutil.copytree(finished, tmp_path / "copy")
    changes = {"scorers": {"chexbert": {"checkpoint": "gone.pth", "vocabulary": "vocab.txt"}}}
    done = snakemake(folder, "report_scores", changes=changes)
    assert done.jobs == {"score_reports": 4, "report_scores": 1}
    assert (
        "gone.pth does not exist" in (folder / "results/smoke/tables/report_scores.md").read_text()
    )


def test_an_original_labeler_that_is_not_there_stops_the_run_before_any_job(snakemake, tmp_path):
    changes = {"labelers": {"negbio": {"python": "nowhere", "checkout": "c"}}}
    assert "labelers.negbio.python" in snakemake(tmp_path, "all", changes=changes, fails=True)
    assert not (tmp_path / "results").exists()


def test_the_same_seed_gives_the_same_predictions_from_scratch(snakemake, finished, tmp_path):
    snakemake(tmp_path, f"{RUN}/reports.parquet")
    for name in ("probabilities", "reports", "grid_occlusion"):
        first, second = (pd.read_parquet(f / RUN / f"{name}.parquet") for f in (finished, tmp_path))
        pd.testing.assert_frame_equal(first, second, check_exact=True)


def test_without_data_the_papers_config_says_what_to_get_and_starts_no_job(snakemake, tmp_path):
    assert snakemake(tmp_path, "all", "--dry-run", overlay=None).jobs["train"] == 12 * 5
    output = snakemake(tmp_path, "all", overlay=None, fails=True)
    for title, host, key in [
        ("MIMIC-CXR-JPG", "physionet.org", "mimic"),
        ("CheXpert", "stanford", "chexpert"),
        ("VinDr-CXR", "physionet.org", "vindr"),
        ("MS-CXR", "physionet.org", "mscxr"),
        ("CT-RATE", "huggingface.co", "ctrate"),
    ]:
        assert re.search(rf"{title} is missing.*{host}.*`datasets\.{key}\.root`", output)
    assert "Traceback" not in output
    assert not (tmp_path / "results").exists()


def test_an_overlay_without_a_name_gets_its_own_folder(snakemake, tmp_path):
    output = snakemake(tmp_path, "data", "--dry-run", overlay=None, changes={"seeds": [1]})
    assert "results/changes/data/mimic" in output


def test_the_snakefile_and_the_rules_after_prediction_import_no_torch():
    modules = "cli.layout evaluation.labelling paper.table3 paper.occlusion paper.figure2"
    modules += " paper.report_scores paper.labeler_agreement"
    modules += " paper.table5 datasets.cache.exclusions datasets.contact_sheet"
    imports = "; ".join(f"import tadect.{module}" for module in modules.split())
    code = f"import sys; {imports}; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
