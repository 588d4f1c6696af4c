"""The benchmarks run and report consistent figures. No test asserts a timing."""

import json

import pytest

from benchmarks.__main__ import main
from tadect.metrics.text.meteor import why_no_meteor


@pytest.fixture
def bench(tmp_path):
    def run(*arguments):
        main([*arguments, "--out", str(tmp_path / "figures.json")])
        return json.loads((tmp_path / "figures.json").read_text())

    return run


def test_convert_measures_two_sizes_with_mimics_images_per_study(bench):
    figures = bench("convert", "--studies", "1000")
    assert (figures["images"], figures["tenth"]["studies"]) == (1655, 100)
    assert figures["data"] == "synthetic" and figures["peak_memory_gb"] > 0


def test_cache_reports_the_least_speedup_of_its_kinds(bench):
    figures = bench("cache", "--shrink", "16")
    assert figures["speedup"] == min(kind["speedup"] for kind in figures["kinds"].values())
    assert len(figures["kinds"]) == 4


def test_the_bootstrap_benchmark_gives_the_loops_interval(bench):
    sizes = "--studies 150 --methods 1 --seeds 2 --draws 300 --loop-draws 300 --trials 2"
    figures = bench("bootstrap", *sizes.split())
    assert figures["first_interval"] == pytest.approx(figures["first_interval_by_loop"], abs=0.02)
    # The figures are rounded, so the ratio is known only within these bounds.
    loop, ours = figures["loop_seconds"], figures["seconds"]
    assert (figures["speedup"] - 0.05) * (ours - 0.0005) <= loop + 0.05
    assert (figures["speedup"] + 0.05) * (ours + 0.0005) >= loop - 0.05


@pytest.mark.skipif(bool(why_no_meteor()), reason="METEOR needs Java")
def test_waits_compares_the_commands_scores_with_pycocoevalcaps(bench, tmp_path, repository):
    if not (repository / ".git").exists():
        pytest.skip("it checks out a commit")
    (tmp_path / "r.csv").write_text("report\nThe heart is enlarged.\nNo cardiac enlargement.\n")
    options = "--rows score_command --scales 1 --rounds 1 --reports"
    (row,) = bench("waits", *options.split(), str(tmp_path / "r.csv"))["rows"]
    assert row["reports"] == 590 and row["largest_difference"] < 1e-6
    # Java's 1 GB is counted.
    assert row["baseline"]["peak_memory_gb"] > 0.4
