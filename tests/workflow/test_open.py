"""`make real`, `make published` and their configs, as far as they can be tried without data."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from transformers import Dinov2Config, Dinov2Model

pytestmark = pytest.mark.workflow


def test_the_open_config_plans_its_eleven_runs_and_the_tests_on_chestx_ray14(snakemake, tmp_path):
    changes = {"datasets": {"nih": {"root": "nih"}}}
    planned = snakemake(tmp_path, "all", "--dry-run", overlay="open", changes=changes).jobs
    assert planned["train"] == 9 + 2
    assert {"table3", "table7", "table9", "claims"} <= set(planned)


def test_the_open_configs_nadm_trains_on_an_encoder_with_dinov2s_patches(snakemake, tmp_path):
    config = Dinov2Config(hidden_size=8, num_hidden_layers=6, num_attention_heads=1, patch_size=14)
    Dinov2Model(config).save_pretrained(tmp_path / "encoder")
    preprocessor = {"image_mean": [0.5] * 3, "image_std": [0.25] * 3}
    (tmp_path / "encoder/preprocessor_config.json").write_text(json.dumps(preprocessor))
    nadm = {"vision": {"weights": "encoder"}, "by_dataset": {"iu": {"training": {"epochs": 1}}}}
    changes = {
        "datasets": {"iu": {"root": None, "phantoms": {"studies": 40, "size": 48}}},
        "cache": {"max_excluded_share": 0.1},
        "generators": {"nadm": nadm},
    }
    run = "results/open/runs/iu/nadm/seed1"
    snakemake(tmp_path, f"{run}/run.json", overlay="open", changes=changes)
    assert (tmp_path / run / "model.safetensors").is_file()


ROOT = """my "own" data's $HOME"""


@pytest.fixture
def make(repository, tmp_path):
    for name in ("config", "rules", "scripts", "envs", "profiles"):
        shutil.copytree(repository / name, tmp_path / name)
    for name in ("Makefile", "Snakefile"):
        shutil.copy(repository / name, tmp_path)
    settings = [f"BIN={Path(sys.executable).parent}", "INSTALLED=", "OPTIONS=--dry-run --cores 1"]

    def run(*arguments):
        command = ["make", *arguments, f"OPENI={ROOT}", *settings]
        # A dry run writes no table, so the recipe ends in an error when it prints them.
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)

    return run


def test_make_real_plans_one_run_on_a_path_with_spaces_and_quotes(make, tmp_path):
    done = make("real")
    assert "runs/iu/guided/seed1/model.safetensors" in done.stdout and "seed2" not in done.stdout
    assert "tadect download" not in done.stdout
    written = json.loads((tmp_path / "results/open/root.yaml").read_text())
    assert written["datasets"]["iu"]["root"] == ROOT


@pytest.mark.parametrize(("device", "encoder"), [("cpu", "dinov2"), ("cuda", "resnet101")])
def test_make_published_needs_r2gens_split_and_plans_six_runs(make, tmp_path, device, encoder):
    assert f"{ROOT}/annotation.json is missing" in make("published").stderr
    (tmp_path / ROOT).mkdir()
    (tmp_path / ROOT / "annotation.json").write_text("{}")
    planned = make("published", f"DEVICE={device}").stdout
    assert re.search(r"^train +6$", planned, re.M) and "runs/iu/nadm_mbr/seed1" in planned
    assert encoder in re.search(r"input: (.*)\n.*r2gen/seed1/model.safetensors", planned)[1]
