"""What Snakemake reruns, on a manifest and another model's reports. Nothing is trained."""

import json
import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from tadect.cli.check import SECONDS
from tadect.datasets.cache.reading import ImageCache
from tadect.workflow.checks.running import outcome_of
from tadect.workflow.checks.selection import checks_of
from tadect.workflow.plan import Plan

pytestmark = pytest.mark.workflow

RESULTS = "results/changes"
TUPLES = f"{RESULTS}/data/manifest/tuples.parquet"
THEIRS = {"architecture": "outputs", "file": "theirs.csv", "section": "impression"}
CHANGES = {
    "datasets": {"manifest": {"root": "raw"}},
    "generators": {"theirs": THEIRS | {"datasets": ["manifest"]}},
    "images": {"size": 16},
    "scoring": {"meteor": False, "bootstrap_draws": 10},
}
NOTHING = "Nothing to be done"


def draw(path, seed):
    Image.fromarray(np.random.default_rng(seed).integers(0, 255, (16, 16), np.uint8)).save(path)


def write_download(folder):
    (folder / "raw").mkdir()
    paths = [f"{number}.png" for number in range(6)]
    rows = pd.DataFrame({"path": paths, "patient_id": paths, "edema": [0, 1] * 3})
    splits = np.repeat(["train", "validate", "test"], 2)
    rows = rows.assign(split=splits, report="IMPRESSION: Mild edema.")
    rows.to_csv(folder / "raw/manifest.csv", index=False)
    for number, path in enumerate(paths):
        draw(folder / "raw" / path, number)
    theirs = pd.DataFrame({"study_id": paths[4:], "report": ["Mild edema.", "No edema."]})
    theirs.to_csv(folder / "theirs.csv", index=False)


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


@pytest.fixture(scope="module")
def finished(snakemake, repository, tmp_path_factory):
    """A project with its own copy of the package, which the tests may edit."""
    folder = tmp_path_factory.mktemp("stale") / "project"
    shutil.copytree(repository / "src/tadect", folder / "src/tadect")
    write_download(folder)
    with pytest.MonkeyPatch.context() as patched:
        patched.setenv("PYTHONPATH", str(folder / "src"))
        snakemake(folder, "text_scores", overlay=None, changes=CHANGES)
    return folder.rename(folder.with_name("finished"))


@pytest.fixture
def project(finished, monkeypatch):
    """A copy in the original's place, since the paths of the code are among a table's inputs."""
    folder = shutil.copytree(finished, finished.with_name("project"))
    monkeypatch.setenv("PYTHONPATH", str(folder / "src"))
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def run(snakemake, project):
    return lambda *arguments, **options: snakemake(
        project, *arguments, overlay=None, changes=CHANGES, **options
    )


@pytest.mark.parametrize("profile", [None, "slurm"])
def test_the_plan_counts_the_jobs_of_a_dry_run(run, project, repository, monkeypatch, profile):
    edit(project / "raw/manifest.csv", ",0,test", ",1,test")
    # This gives the table new inputs, which Snakemake lists and the plan must not print.
    edit(project / "src/tadect/paper/tables.py", "\nimport ", "\nimport tadect.api\nimport ")
    jobs = run("text_scores", "--dry-run").jobs
    for name in ("Snakefile", "config", "rules", "scripts", "envs"):
        (project / name).symlink_to(repository / name)
    if profile:
        monkeypatch.setenv("SNAKEMAKE_PROFILE", str(repository / profile))
    command = [sys.executable, "-m", "tadect", "plan", "text_scores", "--out", "plan.json"]
    said = subprocess.check_output(
        [*command, "--configfile", "changes.json"], cwd=project, text=True
    )
    rules = json.loads((project / "plan.json").read_text())["rules"]
    assert sum(rule["jobs"] for rule in rules) == sum(jobs.values()) > 1
    assert said.startswith("rule or method")


def test_an_edited_label_is_converted_once_and_deleting_the_download_reruns_nothing(run, project):
    before = pd.read_parquet(project / TUPLES)
    edit(project / "raw/manifest.csv", ",0,test", ",1,test")
    assert {"convert", "text_scores"} <= set(run("text_scores", "--dry-run").jobs)
    assert run(TUPLES).jobs == {"convert": 1}
    assert not pd.read_parquet(project / TUPLES).equals(before)
    shutil.rmtree(project / "raw")
    assert NOTHING in run(TUPLES, "--dry-run")


def test_a_conversion_from_before_tables_were_watched_stands_until_one_changes(
    snakemake, repository, tmp_path
):
    write_download(tmp_path)
    for name in ("config", "rules", "scripts", "envs"):
        shutil.copytree(repository / name, tmp_path / name)
    shutil.copy(repository / "Snakefile", tmp_path)
    edit(tmp_path / "rules/data.smk", "tables=lambda", "# tables=lambda")
    (tmp_path / "changes.json").write_text(json.dumps(CHANGES))
    command = [sys.executable, "-m", "snakemake", TUPLES, "-c1", "--configfile", "changes.json"]
    subprocess.run(command, cwd=tmp_path, capture_output=True, check=True)
    (tmp_path / TUPLES).with_name("raw_tables.json").unlink()

    assert NOTHING in snakemake(tmp_path, TUPLES, "-n", overlay=None, changes=CHANGES)
    edit(tmp_path / "raw/manifest.csv", "Mild edema.", "No edema.")
    assert snakemake(tmp_path, TUPLES, "-n", overlay=None, changes=CHANGES).jobs == {"convert": 1}


def test_an_upgrade_converts_only_chexpert_again_and_scores_only_with_radgraph_again(
    snakemake, repository, tmp_path
):
    write_download(tmp_path)
    for name in ("config", "rules", "scripts", "envs"):
        shutil.copytree(repository / name, tmp_path / name)
    shutil.copy(repository / "Snakefile", tmp_path)
    edit(
        tmp_path / "rules/data.smk",
        "reader=lambda w: ",
        "reader=lambda w: w.dataset != 'chexpert' and ",
    )
    edit(tmp_path / "rules/evaluate.smk", "text=lambda", "# text=lambda")
    chexpert = {"chexpert": {"phantoms": {"studies": 20, "size": 32}}}
    changes = CHANGES | {"datasets": CHANGES["datasets"] | chexpert}
    (tmp_path / "changes.json").write_text(json.dumps(changes))
    run_dir = f"{RESULTS}/runs/manifest/theirs/seed1"
    stale = [f"{RESULTS}/data/chexpert/studies.parquet", f"{run_dir}/radgraph.parquet"]
    current = [TUPLES, f"{run_dir}/chexbert.parquet"]
    command = [sys.executable, "-m", "snakemake", *stale, *current, "-c1"]
    subprocess.run([*command, "--configfile", "changes.json"], cwd=tmp_path, check=True)

    assert NOTHING in snakemake(tmp_path, *current, "-n", overlay=None, changes=changes)
    planned = snakemake(tmp_path, *stale, "-n", overlay=None, changes=changes).jobs
    assert planned == {"convert": 1, "score_reports": 1}


def test_check_names_a_replaced_image_and_a_command_that_caches_it(
    run, project, config, monkeypatch
):
    monkeypatch.chdir(project)
    check = checks_of(Plan(config(name="changes", **CHANGES)), SECONDS)["manifest cache"]
    (project / "raw/0.png").unlink()
    os.utime(project / "raw/1.png", (2e9, 2e9))
    assert outcome_of(check).problems == []

    draw(project / "raw/2.png", 100)
    cure, *named = outcome_of(check).problems
    assert named == ["raw/2.png has changed."]
    run(*re.search(r"`snakemake (.*?)`", cure)[1].split())
    assert outcome_of(check).problems == []
    cached = ImageCache(project / RESULTS / "cache/manifest/16px/index.parquet").load("2.png")
    assert np.array_equal(np.rint(255 * cached[0]), Image.open(project / "raw/2.png"))


def test_a_deleted_run_is_made_again_for_its_table_and_the_next_call_does_nothing(run, project):
    shutil.rmtree(project / RESULTS / "runs/manifest/theirs")
    assert run("text_scores").jobs == {"import_reports": 1, "score_text": 1, "text_scores": 1}
    assert NOTHING in run("text_scores", "--dry-run")


def test_a_table_is_rebuilt_when_the_quoted_figures_change(run, project):
    edit(project / "src/tadect/paper/quoted_nadm.yaml", "0.299", "0.298")
    assert run("text_scores", "--dry-run").jobs == {"text_scores": 1}


def test_reports_are_scored_again_when_a_built_in_labeler_changes(run, project):
    labels = f"{RESULTS}/runs/manifest/theirs/seed1/tuples.parquet"
    run(labels)
    edit(project / "src/tadect/labelers/rule_based.py", "VERSION = ", "VERSION = 1 + ")
    planned = run("text_scores", labels, "--dry-run").jobs
    assert planned == {"label": 1, "score_text": 2, "text_scores": 1}
