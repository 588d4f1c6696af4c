"""Other projects' output files, and lining them up with our test studies."""

import json

import pandas as pd
import pytest

from tadect.datasets.alignment import aligned_to_studies
from tadect.datasets.cohort import Cohort
from tadect.files.output_files import read_outputs
from tadect.schema.errors import InputError

IDS, TEXTS = ["007", "8", "9"], ['Edema, "mild".\nNo effusion; 5 mm é', "NA", ""]
CLEAN = pd.DataFrame({"study_id": IDS, "report": TEXTS})
FORMS = {
    "cxr-report-metric.csv": CLEAN.to_csv(index=False).encode(),
    "semicolons.csv": (
        "My results\n\n"
        + CLEAN.to_csv(index=False, sep=";").replace("study_id", "Study ID")
        + ";\n\n"
    ).encode("cp1252"),
    "unicode.tsv": CLEAN.to_csv(sep="\t", lineterminator="\r\n").encode("utf-16"),
    "r2gengpt.json": json.dumps({i: [t] for i, t in zip(IDS, TEXTS, strict=True)}).encode(),
    "nadm.json": CLEAN.set_axis(["image_id", "caption"], axis=1)
    .to_json(orient="records", indent=1)
    .encode("utf-8-sig"),
    "llava.jsonl": CLEAN.set_axis(["question_id", "text"], axis=1)
    .assign(prompt="?")
    .to_json(orient="records", lines=True)
    .encode(),
}


def saved(folder, name, content):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


@pytest.mark.parametrize("name", FORMS)
def test_every_form_reads_as_the_clean_one(tmp_path, name):
    found = read_outputs(saved(tmp_path, name, FORMS[name]))
    assert (found.ids, found.texts("generated")) == (IDS, TEXTS)


def test_r2gens_file_has_a_report_a_line_and_keeps_the_empty_ones(tmp_path):
    found = read_outputs(saved(tmp_path, "res.csv", 'no edema .\n""\n\n"a, b"\n\n'))
    assert (found.ids, found.texts("generated")) == (None, ["no edema .", "", "", "a, b"])


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        (
            "a.csv",
            "study_id,report\n1,a\n2,b\n1,c\n",
            "repeats 1 of its 2 ids, such as '1' at row 2 and row 4",
        ),
        ("a.json", '{"1": ["a"], "1": ["b"]}', "repeats 1 of its 1 ids"),
        ("a.csv", "study_id,report\n1,a, b\n", "row 2: has 3 cells"),
        ("a.csv", 'study_id,report\n1,"a\n2,b\n', "quotation marks"),
        ("a.csv", "study_id,report\n,a\n", "row 2: has no id"),
        ("a.csv", "study_id,words\n1,a\n", "no column"),
        ("a.csv", "1,a\n2,b\n", "no header"),
        ("a.csv", "", "holds no reports"),
        ("a.jsonl", '{"id": 1, "text": "a"}\n{"id": 2', "line 2: is not JSON"),
        ("a.json", '{"1": ["a", "b"]}', "Make it one string"),
    ],
)
def test_a_faulty_file_is_refused_with_its_place(tmp_path, name, content, said):
    with pytest.raises(InputError, match=said):
        read_outputs(saved(tmp_path, name, content))


def aligned(folder, generated, references=None):
    texts = ["No edema.", "A rare word here.", "No edema.", "Word " * 80]
    rows = pd.DataFrame(
        {"study_id": ["CXR1", "2", "3", "4"], "image_id": list("abcd"), "findings": texts}
    )
    paths = saved(folder, "res.csv", generated), references and saved(folder, "gts.csv", references)
    return aligned_to_studies(*paths, Cohort("iu", rows.assign(split="test"), None), "findings")


GTS = "word " * 59 + "\nno edema .\na <unk> word here .\nno edema .\n"


def test_ids_may_be_of_studies_or_images_as_the_peers_spell_them(tmp_path):
    assert aligned(tmp_path, "id,report\nd.jpg,D\ns2,B\nCXR1_IM-01,A\n3,\nlateral,L\n") == [
        "A",
        "B",
        "",
        "D",
    ]


def test_lines_without_ids_are_aligned_by_their_references_though_cut_or_with_unknown_words(
    tmp_path,
):
    assert aligned(tmp_path, "D\nA\nB\nA\n", GTS) == ["A", "B", "A", "D"]


@pytest.mark.parametrize(
    ("generated", "references", "said"),
    [
        (
            "id,report\na,A\nb,B\nx,X\n",
            None,
            "of 4 test studies it misses 2 and repeats 0.*1 of its 3",
        ),
        ("id,report\na,A\nb,B\nc,C\nd,D\n4,D\n", None, "misses 0 and repeats 1"),
        ("A\nB\nC\nD\n", None, "no ids"),
        ("D\nA\nB\n", GTS, "has 3 reports, but .* has 4"),
        ("D\nA\nB\nC\n", GTS, "2 of its 4 reports share their reference"),
    ],
)
def test_a_file_that_misses_repeats_or_cannot_be_aligned_is_refused_with_the_counts(
    tmp_path, generated, references, said
):
    with pytest.raises(InputError, match=said):
        aligned(tmp_path, generated, references)


def test_an_id_saved_as_a_float_and_a_decomposed_accent_read_as_the_clean_ones(tmp_path):
    path = tmp_path / "reports.csv"
    path.write_text("study_id,report\n123.0,cafe\u0301 2.0\n007,1.0\n1.10,x\n", "utf-8")
    assert read_outputs(path).fields == {
        "id": ["123", "007", "1.10"],
        "report": ["caf\u00e9 2.0", "1.0", "x"],
    }
