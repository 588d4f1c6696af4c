import json
from argparse import ArgumentParser

import pandas as pd
import pytest

from tadect.cli import label
from tadect.files.report_files import ReportFile
from tadect.labelers import choice
from tadect.schema.errors import InputError

REPORTS = {"007": "No edema,\nor fracture. Possible pneumonia.", "NA": "Clear lungs.", "b": ""}
LABELS = {
    "007": {"Edema": "0.0", "Fracture": "0.0", "Pneumonia": "-1.0"},
    "NA": {"No Finding": "1.0"},
    "b": {},
}


def tadect_label(*arguments):
    parser = ArgumentParser()
    label.declare(parser)
    label.run(parser.parse_args(map(str, arguments)))


def labels_in(path):
    table = pd.read_csv(path, dtype=str, keep_default_na=False, index_col="study_id")
    assert len(table.columns) == 14
    return {study: dict(row[row != ""]) for study, row in table.iterrows()}


@pytest.fixture
def inputs(tmp_path):
    frame = pd.DataFrame(REPORTS.items(), columns=["study_id", "report"])
    frame.to_csv(tmp_path / "reports.csv", index=False)
    frame.to_excel(tmp_path / "reports.xlsx", index=False)
    frame.to_json(tmp_path / "reports.jsonl", orient="records", lines=True)
    (tmp_path / "reports/p10").mkdir(parents=True)
    (tmp_path / "reports/._007.txt").write_bytes(b"\0\5\26\7")
    for study, report in REPORTS.items():
        (tmp_path / f"reports/p10/{study}.txt").write_text(report, "utf-8-sig", newline="\r\n")
    return tmp_path


@pytest.mark.parametrize("labeler", ["chexpert", "negbio"])
@pytest.mark.parametrize("name", ["reports.csv", "reports.jsonl", "reports.xlsx", "reports"])
def test_each_kind_of_input_gives_the_labels_and_a_record_of_the_labeler(inputs, name, labeler):
    tadect_label(inputs / name, "--labeler", labeler, "--out", inputs / "new/labels.csv")
    assert labels_in(inputs / "new/labels.csv") == LABELS
    record = json.loads((inputs / "new/labels.csv.labeler.json").read_text())
    assert record["labeler"].startswith(f"built-in {labeler} ")


def test_several_processes_keep_the_order(inputs, monkeypatch):
    monkeypatch.setattr(choice, "BATCH_SIZE", 1)
    monkeypatch.setattr(choice, "MIN_REPORTS_PER_PROCESS", 1)
    tadect_label(inputs / "reports.csv", "--processes", 2, "--out", inputs / "labels.csv")
    assert list(labels_in(inputs / "labels.csv").items()) == list(LABELS.items())


def test_explain_shows_each_mention_with_its_cue_and_place(tmp_path, capsys):
    (tmp_path / "s1.txt").write_text("Left apical nodule. No\nedema.")
    tadect_label(tmp_path, "--explain")
    assert [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()[2:]] == [
        "s1",
        'lung_lesion positive "nodule" at 12-18, no cue, left upper',
        'edema negative "edema" at 23-28, cue "No"',
    ]


GOOD = b'{"study_id": 1, "report": "Edema."}\n'


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("r.jsonl", GOOD + b"\n{oops}", r"r\.jsonl, line 3: is not JSON"),
        ("r.jsonl", GOOD + b'{"study_id": 2}', "line 2: `report` is missing"),
        ("r.jsonl", GOOD + b'{"study_id": 1.0, "report": ""}', "'1' at line 1 and line 2"),
        ("r.jsonl", b'{"study_id": null, "report": ""}', "record 1: has no id"),
        ("r.jsonl", b'{"study_id": 1, "report": ["a", "b"]}', "`report` is a list .* one string"),
        ("r.jsonl", b"\n", "is empty"),
        ("r.txt", "Edema.".encode("utf-16-le"), r"r\.txt, line 1: has a NUL"),
        ("r.csv", b"study_id,words\n1,Edema.", "no column `report` .* --report-column NAME"),
        ("r.csv", b"id,text,caption\n1,Edema.,Clear.", "could each be the report"),
        ("r.csv", b"study_id,report\n1,Edema.\n1,Clear.", "'1' at row 2 and row 3"),
    ],
)
def test_bad_input_is_named_and_leaves_earlier_labels_alone(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    (tmp_path / "labels.csv").write_text("earlier")
    with pytest.raises(InputError, match=message):
        tadect_label(tmp_path / name, "--out", tmp_path / "labels.csv")
    assert (tmp_path / "labels.csv").read_text() == "earlier"


def test_the_labels_never_replace_the_reports(inputs):
    with pytest.raises(InputError, match="would replace"):
        tadect_label(inputs / "reports.csv", "--out", inputs / "reports.csv")


@pytest.mark.parametrize("name", ["headerless.csv", "table.txt"])
def test_lines_without_a_header_and_a_table_in_a_txt_file_are_two_reports(cases, tmp_path, name):
    tadect_label(cases / "score" / name, "--out", tmp_path / "labels.csv")
    labels = labels_in(tmp_path / "labels.csv")
    assert list(labels) == ["1", "2"] and labels["2"] == {"Pleural Effusion": "1.0"}


def test_findings_and_impression_in_two_columns_are_one_report(cases, tmp_path):
    tadect_label(cases / "outputs/two_sections.csv", "--out", tmp_path / "labels.csv")
    assert labels_in(tmp_path / "labels.csv") == {
        "1": {"Cardiomegaly": "1.0", "Pneumothorax": "0.0"},
        "2": {"Pleural Effusion": "1.0"},
    }


def test_a_models_reasoning_is_not_labelled(cases, tmp_path):
    for name in ("think.csv", "clean.csv"):
        tadect_label(cases / "outputs" / name, "--out", tmp_path / name)
    assert labels_in(tmp_path / "think.csv") == labels_in(tmp_path / "clean.csv")


def test_an_id_like_a_formula_stays_text_and_joins_with_its_source(tmp_path):
    ids = ["=1+1", "@a", "-5", "+a", "\ud83d"]
    source = tmp_path / "reports.jsonl"
    source.write_text("\n".join(json.dumps({"id": one, "report": "Edema."}) for one in ids))
    tadect_label(source, "--out", tmp_path / "labels.csv")
    assert list(labels_in(tmp_path / "labels.csv")) == ["'=1+1", "'@a", "-5", "'+a", "\ufffd"]
    assert ReportFile(tmp_path / "labels.csv").ids() == ReportFile(source).ids()


def test_an_unknown_id_is_pointed_out_and_can_be_named(tmp_path, caplog):
    (tmp_path / "r.csv").write_text("accession,report\nA7,Edema.\nA8,banana\n")
    tadect_label(tmp_path / "r.csv", "--out", tmp_path / "labels.csv")
    assert "numbered by line. For its own ids, add --id-column accession" in caplog.text
    assert "1 of the 2 texts don't read as English chest reports" in caplog.text
    tadect_label(tmp_path / "r.csv", "--out", tmp_path / "labels.csv", "--id-column", "accession")
    assert labels_in(tmp_path / "labels.csv") == {"A7": {"Edema": "1.0"}, "A8": {}}


def test_ct_reports_get_ct_rates_18_columns(tmp_path):
    (tmp_path / "s1.txt").write_text("Emphysema and a lung nodule. No pericardial effusion.")
    tadect_label(tmp_path / "s1.txt", "--concepts", "ctrate", "--out", tmp_path / "labels.csv")
    row = pd.read_csv(tmp_path / "labels.csv", index_col="study_id").loc["s1"]
    assert len(row) == 18
    assert dict(row.dropna()) == {"Emphysema": 1, "Lung nodule": 1, "Pericardial effusion": 0}
