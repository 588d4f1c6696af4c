"""The reader of users' tables, on any content in every format."""

import csv
import gzip
import io
import json
from datetime import date

import openpyxl
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tadect.files.report_files import ColumnOptions, ReportFile, read_reports
from tadect.schema.errors import InputError
from tadect.schema.formulas import escape_formula, unescape_formula

seeded = settings(
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=25,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
PIECES = ["No edema", "NA", "é", "report", "id", "5", " ", *",;|\t\n\"'{[\\."]
texts = st.lists(st.sampled_from(PIECES), max_size=8).map(lambda p: f"a{''.join(p)}z")
ids = st.from_regex(r"[0-9]{1,9}|[a-d][a-d0-9 ,;_-]{0,5}[0-9]", fullmatch=True)
tables = st.dictionaries(ids, texts | st.just(""), min_size=2, max_size=5)


def workbook(*sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def delimited(frame, delimiter, encoding, above="", **dialect):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, **dialect).writerows([frame.columns, *frame.to_numpy()])
    return (above + text.getvalue()).encode(encoding)


def by_id(frame, entry):
    return json.dumps({study: entry(report) for study, report in frame.to_numpy()})


FORMS = {
    "plain.csv": lambda f: f.to_csv(index=False),
    "indexed.csv": lambda f: f.to_csv(),
    "packed.csv.gz": lambda f: gzip.compress(f.to_csv(index=False).encode()),
    "german.csv": lambda f: delimited(f, ";", "utf-8", "sep=;\r\nMy results, 2026\r\n\r\n"),
    "unicode.txt": lambda f: delimited(f, "\t", "utf-8"),
    "bars.csv": lambda f: delimited(f, "|", "utf-8-sig", quoting=csv.QUOTE_ALL),
    "renamed.csv": lambda f: f.set_axis(["StudyID", " Report Text"], axis=1).to_csv(index=False),
    "sheets.xlsx": lambda f: workbook([["Notes"]], [["Title"], [], [*f], *f.to_numpy().tolist()]),
    **{
        f"{orient}.json": lambda f, orient=orient: f.to_json(orient=orient)
        for orient in ("records", "columns", "index", "split", "table")
    },
    "lists.json": lambda f: json.dumps(f.to_dict("list")),
    "llava.jsonl": lambda f: (
        f.set_axis(["question_id", "text"], axis=1)
        .assign(prompt="Describe the chest in this image.")
        .to_json(orient="records", lines=True)
    ),
    "r2gengpt.json": lambda f: by_id(f, lambda report: [report]),
    "rexrank.json": lambda f: by_id(f, lambda report: {"report": report}),
    "captions.json": lambda f: by_id(f, lambda report: [{"caption": report}]),
    "r2gen.json": lambda f: json.dumps({"train": [{"id": 1}], "test": f.to_dict("records")}),
    "misnamed.csv": lambda f: f.to_json(orient="records"),
}


def saved(folder, name, content):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


@pytest.mark.parametrize("name", FORMS)
@seeded
@given(tables)
def test_every_form_gives_back_the_cells(tmp_path, name, reports):
    frame = pd.DataFrame(reports.items(), columns=["study_id", "report"])
    path = saved(tmp_path, name, FORMS[name](frame))
    assert list(read_reports(path).items()) == list(reports.items())
    assert ReportFile(path).texts("generated") == list(reports.values())


JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | texts,
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["id", "report", "test", "columns", "data", "a"]), inner)
    ),
    max_leaves=8,
)
ANY_FILE = (
    st.binary(max_size=30)
    | st.lists(st.sampled_from([*PIECES, "\r", "PK\3\4", "]"]), max_size=20).map("".join)
    | JSON_VALUES.map(json.dumps)
)


@settings(seeded, max_examples=600)
@given(ANY_FILE, st.sampled_from(["a.csv", "a.json", "a.txt"]), st.none() | st.booleans())
def test_any_file_gives_reports_or_one_line_that_names_it(tmp_path, content, name, header):
    path = saved(tmp_path, name, content)
    try:
        file = ReportFile(path, ColumnOptions(header=header))
        assert len(file.texts("generated")) == len(file.ids() or file) > 0
    except InputError as error:
        assert str(path) in str(error) and "\n" not in str(error)


@settings(seeded, max_examples=200)
@given(st.text("'=+-@ \t1a.", max_size=5))
def test_an_escaped_cell_is_no_formula_and_is_restored(cell):
    escaped = escape_formula(cell)
    assert unescape_formula(escaped) == cell
    assert not escaped.lstrip().startswith(("=", "@", "+a", "-a"))


@pytest.mark.parametrize(
    ("name", "content", "reports"),
    [
        ("res.csv", 'no edema .\n""\n\n"a, b"\nc, d\n\n', ["no edema .", "", "", "a, b", "c, d"]),
        ("res.csv", 'no edema .\n""\n', ["no edema .", ""]),
        ("res.txt", "Clear, normal.\nEdema, mild.\n", ["Clear, normal.", "Edema, mild."]),
        ("res.csv", "report\nClear, normal.\nEdema.\nreport\n", ["Clear, normal.", "Edema."]),
        ("res.json.csv", "pred\n.\n", ["."]),
        ("res.json", '["Clear.", "Edema."]', ["Clear.", "Edema."]),
        ("res.xlsx", workbook([["Clear."], [], ["Edema."]]), ["Clear.", "", "Edema."]),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_a_file_of_one_column_keeps_its_commas_and_empty_reports(tmp_path, name, content, reports):
    file = ReportFile(saved(tmp_path, name, content))
    assert (file.ids(), file.texts("generated")) == (None, reports)


@pytest.mark.parametrize(
    "report", ["FINDINGS\tClear.\nIMPRESSION\tNormal.\n", "1.\tNo edema.\n2.\tEffusion.\n", ""]
)
def test_a_report_with_tabs_is_no_table(tmp_path, report):
    assert read_reports(saved(tmp_path, "s1.txt", report)) == {"s1": report}


def test_a_table_in_a_txt_file_is_never_labelled_as_one_report(tmp_path):
    path = saved(tmp_path, "a.txt", "accession\treport\nA\tClear.\nB\tEdema.\n")
    assert read_reports(path) == {"1": "Clear.", "2": "Edema."}
    with pytest.raises(InputError, match="--no-header"):
        read_reports(saved(tmp_path, "a.txt", "7\tClear.\n8\tEdema.\n"))


def test_ids_match_however_they_were_saved(tmp_path):
    path = saved(tmp_path, "a.csv", "id,report\n123.0,a\n007,b\n1.10,c\ne\u0301,d\n")
    assert ReportFile(path).ids() == ["123", "007", "1.10", "\u00e9"]
    book = openpyxl.load_workbook(io.BytesIO(workbook([["id", "text"], [7, "a"], [8.0, "b"]])))
    book.active["A2"].number_format = "000"
    book.save(tmp_path / "a.xlsx")
    assert ReportFile(tmp_path / "a.xlsx").ids() == ["007", "8"]


@pytest.mark.parametrize("encoding", ["cp1250", "iso-8859-2", "utf-16"])
def test_another_encoding_is_refused_until_it_is_named(tmp_path, encoding):
    path = saved(tmp_path, "a.csv", "id,report\nŁódź-1,a\n".encode(encoding))
    with pytest.raises(InputError, match=r"a\.csv, line \d: is not UTF-8 text.*--encoding"):
        read_reports(path)
    assert read_reports(path, ColumnOptions(encoding=encoding)) == {"Łódź-1": "a"}
    with pytest.raises(InputError, match="'polish' is no text encoding"):
        read_reports(path, ColumnOptions(encoding="polish"))


HEADER = ["id", "report"]


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("a.csv", "id,report\n1,a\n2,b\n1,c\n", "repeats 1 of its 2 ids .* '1' at row 2 and row 4"),
        ("a.json", '{"1": ["a"], "1": ["b"]}', "repeats 1 of its 1 ids"),
        ("a.json", '[{"id": 1, "text": "a", "text": "b"}]', "record 1: `text` is given twice"),
        ("a.csv", "id,report,Report\n1,a,b\n", "could each be"),
        ("a.csv", "id,report\n1,a, b\n", "row 2: has 3 cells"),
        ("a.csv", "id,report\n1,a\n2\n", "row 3: `report` is missing"),
        ("a.csv", 'id,report\n1,"a\n2,b\n', "quotation marks"),
        ("a.csv", "id,report\n,a\n", "row 2: has no id"),
        ("a.csv", "id,report\n5.04143E+07,a\n", "row 2: .* rounds a long number"),
        ("a.csv", "id,report\n1,#NAME?\n", "row 2: .* a spreadsheet's error"),
        ("a.csv", "id,words\n1,a\n", "no column `generated` among `id` and `words`"),
        ("a.csv", "1,a\n2,b, c\n", "row 2: has 3 cells"),
        ("a.csv", "1,a\n2,b\n", "If row 1 is no header, add --no-header"),
        ("a.csv", "llama v2\nClear lungs.\nEdema.\n", "row 1: 'llama v2' may be a header"),
        ("a.csv", "My results.\nreport\nEdema.\n", "row 2: 'report' may be a header"),
        ("a.csv", "", "is empty"),
        ("a.csv", "<!DOCTYPE html><p>Sign in", "a web page"),
        ("a.csv", "id,report\n1,a".encode("utf-16"), "line 1: is not UTF-8 text.* utf-16"),
        ("a.jsonl", '{"id": 1, "text": "a"}\n{"id": 2', "line 2: is not JSON"),
        ("a.json", '{"1": ["a", "b"]}', "Make it one string"),
        ("a.json", '{"refs": ["a", "b"], "hyps": ["a"]}', "2 in `refs` and 1 in `hyps`"),
        ("a.json", '{"a": [{"id": 1}, {"id": 2}], "b": [{"id": 1}]}', "several lists"),
        ("a.xls", b"\xd0\xcf\x11\xe0", "Save it as .xlsx"),
        ("a.xlsx", workbook([HEADER])[:-99], "not an Excel workbook that can be read"),
        ("a.xlsx", workbook([HEADER, [1, "a"]], [HEADER, [2, "b"]]), "several sheets"),
        ("a.xlsx", workbook([HEADER, [1, "=A2"]]), "row 2: `report` is a formula"),
        ("a.xlsx", workbook([HEADER, [date(2026, 1, 2), "a"]]), "row 2: `id` has become the date"),
        ("a.xlsx", workbook([HEADER, [12345678901234567, "a"]]), "rounds a long number"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_a_faulty_file_is_refused_with_its_place(tmp_path, name, content, said):
    with pytest.raises(InputError, match=said):
        file = ReportFile(saved(tmp_path, name, content))
        file.ids(), file.texts("generated")
