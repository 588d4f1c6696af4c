import pandas as pd

from tadect.paper.render.writer import write_table


def test_text_stays_text_and_intervals_share_a_cell(tmp_path):
    row = {
        "dataset": "iu",
        "method": "a_b|<i> 5% & \\x",
        "f1": 0.5,
        "f1_low": 0.25,
        "f1_high": 0.75,
    }
    frame = pd.DataFrame([row | {"ece": None, "data": "synthetic phantoms", "models": "m"}])
    write_table(frame, tmp_path / "t.csv", "Title.")
    assert pd.read_csv(tmp_path / "t.csv").iloc[0][list(row)].to_dict() == row
    markdown, latex = (tmp_path / "t.md").read_text(), (tmp_path / "t.tex").read_text()
    assert r"a_b\|\<i\> 5% \& \\x" in markdown
    assert r"a\_b\textbar{}\textless{}i\textgreater{} 5\% \& \textbackslash{}x" in latex
    for text in (markdown, latex):
        assert "0.500 [0.250, 0.750]" in text and "synthetic phantoms" in text
        assert "nan" not in text.lower()


def test_a_long_table_is_cut_into_pages_and_a_part_drops_its_empty_columns(tmp_path):
    frame = pd.DataFrame({"block": ["a"] * 50 + ["b"], "n": range(51), "late": [None] * 50 + ["x"]})
    write_table(frame, tmp_path / "t.csv", "Title.", ["block"], parts="block")
    latex = (tmp_path / "t.tex").read_text()
    assert (latex.count(r"\begin{table}"), latex.count("late")) == (3, 1)
    assert all(f"{{}}{n} " in latex for n in range(51))
