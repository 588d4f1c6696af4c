"""What makes a table or a figure stale."""

from pathlib import Path

import pytest

from tadect.planning.code_files import PACKAGE
from tadect.planning.missing_results import missing_results
from tadect.planning.paper_layout import PaperLayout


@pytest.fixture(scope="module")
def users_of(config):
    layout = PaperLayout(config())
    targets = [*layout.targets(), "table1", "table2", "table5", "figure1", "report"]
    return lambda name: {target for target in targets if str(PACKAGE / name) in layout.code(target)}


@pytest.mark.parametrize(
    ("name", "users", "others"),
    [
        ("paper/claims.yaml", {"claims"}, {"table3"}),
        ("paper/quoted.yaml", {"claims", "table5", "report"}, {"table3"}),
        ("paper/quoted_nadm.yaml", {"claims", "nadm_table1"}, {"figure2"}),
        ("paper/report.html", {"report"}, {"table10"}),
        ("paper/review.html", {"table10"}, {"table3"}),
        ("paper/classes.py", {"table3"}, {"table4"}),
        ("paper/writer.py", {"table3", "figure3"}, set()),
        ("evaluation/bootstrap.py", {"table3", "nadm_table1", "figure2"}, {"table2"}),
        ("labelers/observations.yaml", {"report_checks"}, set()),
        ("schema/concepts.csv", {"table3"}, set()),
        ("training/loop.py", set(), {"table3", "report", "figure1"}),
    ],
)
def test_a_target_depends_on_the_files_that_it_uses_at_any_depth(users_of, name, users, others):
    assert users <= users_of(name) and not others & users_of(name)


def test_a_figures_own_file_is_an_input_of_that_figure_alone(users_of):
    figures = [path.stem for path in PACKAGE.glob("paper/*figure*.py")]
    assert len(figures) == 11
    for figure in figures:
        assert users_of(f"paper/{figure}.py") == {figure}


def test_deleted_weights_are_not_missed_and_a_deleted_record_is(config, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    layout = PaperLayout(config("smoke"))
    inputs = layout.text_files("nadm_figure5")
    run = "results/smoke/runs/mimic/nadm/seed1"
    for path in map(Path, set(inputs) - set(layout.cache_index("mimic", "nadm"))):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    Path(run, "model.safetensors").unlink()
    assert missing_results(layout.results, inputs) == []
    Path(run, "run.json").unlink()
    assert missing_results(layout.results, inputs) == [f"{run}/run.json"]
