"""Which columns `tadect score` takes, what it says of them, and when it stops."""

import json
import logging
import shutil

import pandas as pd
import pytest

import tadect
from tadect.cli import main
from tadect.schema.storage import write_parquet
from tadect.schema.stored_run import StoredRun

CLEAR = "The lungs are clear of any disease."
SICK = ["Large right effusion and an enlarged heart.", "A small pneumothorax at the left apex."]
TWO = ["Large right effusion.", "Clear lungs."]


@pytest.fixture
def score(cases, tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(shutil.copytree(cases / "score", tmp_path / "score"))
    shutil.copytree(cases / "outputs", ".", dirs_exist_ok=True)
    caplog.set_level(logging.INFO)

    def run(line, **files):
        """Return the result, and the outputs and references that were scored."""
        for name, content in files.items():
            (tmp_path / "score" / name).write_text(content)
        main(f"score {line} --no-meteor --draws 5 --out out --export peers".split())
        result, sides = (
            json.loads((tmp_path / "score" / name).read_text())
            for name in ("out", "peers/radeval.json")
        )
        return result, sides["hyps"], sides["refs"]

    return run


@pytest.mark.parametrize(
    ("line", "outputs", "references", "said"),
    [
        (
            "rexrank_out.json --references rexrank_refs.json",
            [CLEAR] * 2,
            SICK,
            "`model_prediction` as the output",
        ),
        ("rexrank_out.json", [CLEAR] * 2, SICK, "`report` as the reference"),
        ("both.csv --references both.csv", [CLEAR] * 2, SICK, "`generated_report` as the output"),
        (
            "chexbert_res.csv --references chexbert_gts.csv",
            ["Clear lungs."] * 2,
            ["Large right effusion.", "Small left pneumothorax."],
            "paired by line",
        ),
        (
            "unknown_id_out.json --references unknown_id_refs.json --id-column report_file",
            TWO,
            TWO,
            "`report_file` as the id",
        ),
        ("preds.csv --references annotation.json", ["Clear lungs."] * 2, TWO, "its `test` part"),
        ("radeval.json", *[["Clear lungs."] * 2] * 2, "2 of the 2 outputs equal their references"),
        ("pairs.xlsx", *[["No edema."]] * 2, "`generated` as the output"),
        ("surrogate.jsonl", ["No edema \ud83d"], ["No edema."], "`report` as the output"),
        ("bigid.json", *[["No edema."]] * 2, "`study_id` as the id"),
    ],
)
def test_the_right_columns_are_scored_and_named(score, caplog, line, outputs, references, said):
    assert score(line)[1:] == (outputs, references)
    assert said in caplog.text


def test_refusals_and_nonsense_score_nothing_and_are_pointed_out(score, caplog):
    result, _, _ = score("refusal.csv")
    assert (result["clinical_f1"]["value"], result["rules"]["unreadable_reports"]) == (0, 3)
    assert "3 of the 3 outputs don't read as English chest reports" in caplog.text


@pytest.mark.parametrize(
    ("line", "files", "said", "cure"),
    [
        (
            "a",
            {"a": "gt,pred,hyp\nEdema.,Wrong.,Right.\n"},
            "`pred` and `hyp` could each be the output",
            "--generated-column hyp",
        ),
        (
            "a --references b",
            {"a": "id,report,medversa\n1,Edema.,Right.\n", "b": "id,report\n1,Edema.\n"},
            "`report` and `medversa` could each be the output",
            "--generated-column medversa",
        ),
        (
            "a",
            {"a": "gt,pred,pred_big\nEdema.,Wrong.,Right.\n"},
            "could each be the output",
            "--generated-column pred_big",
        ),
        (
            "a --references b",
            {"a": "f,pred\nx,Wrong.\ny,Right.\n", "b": "g,ref\ny,Edema.\nx,Clear.\n"},
            "`f` in a and `g` in b look like ids",
            "--id-column f --id-column g",
        ),
        (
            "a --references b",
            {"a": "Right\nClear lungs.\n", "b": "Edema.\nClear.\n"},
            "'Right' may be a header",
            "--no-header",
        ),
    ],
)
def test_doubt_stops_the_command_and_what_it_says_to_type_works(score, line, files, said, cure):
    with pytest.raises(SystemExit, match=rf"\Atadect: .*{said}.* {cure}\b.*\Z"):
        score(line, **files)
    _, outputs, references = score(f"{line} {cure}")
    assert (outputs[0].rstrip("."), references[0]) == ("Right", "Edema.")


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("unknown_id_out.json --references unknown_id_refs.json", "--id-column report_file"),
        ("deep.json", "nested more than 100 deep"),
        ("preds.csv", "no column `reference` beside `report`"),
        ("both.csv --generated-column absent", "no column `absent`, only `study_id`"),
    ],
)
def test_a_refusal_is_one_line(score, line, said):
    with pytest.raises(SystemExit, match=rf"\Atadect: .*{said}.*\Z"):
        score(line)


def test_cocos_references_are_paired_by_their_image_and_not_their_own_number(score):
    notes = [{"id": 1, "image_id": 2, "caption": "Two."}, {"id": 2, "image_id": 1, "caption": "1."}]
    files = {
        "a": json.dumps([{"image_id": 1, "caption": "1."}, {"image_id": 2, "caption": "Two."}]),
        "b": json.dumps({"images": [{"id": 1}, {"id": 2}], "annotations": notes}),
    }
    assert score("a --references b", **files)[1:] == (["Two.", "1."],) * 2


def test_two_systems_may_be_columns_of_one_file_without_a_header(score):
    line = "a a --no-header --id-column 1 --reference-column 2"
    line += " --generated-column 3 --generated-column 4"
    result, _, _ = score(line, a="7,Mild edema.,Mild edema.,Clear lungs.\n")
    assert (result["findings_f1"]["value"], result["second"]["findings_f1"]["value"]) == (1, 0)


def test_markup_is_not_scored_unless_the_text_is_pretokenized():
    sides = ["<s> no edema . </s>"], ["no edema ."]
    assert tadect.score(*sides, meteor=False, draws=1)["bleu1"]["value"] == pytest.approx(1)
    untouched = tadect.score(*sides, meteor=False, draws=1, pretokenized=True)
    assert untouched["bleu1"]["value"] == pytest.approx(3 / 5)


@pytest.mark.parametrize(
    "name", ["think", "thought_tokens", "echoed_prompt", "chat_turns", "boxes"]
)
def test_wrapped_outputs_score_as_the_clean_ones_and_are_counted(score, caplog, name):
    expected = score("clean.csv --references references.csv")
    assert "unwrapped" not in caplog.text
    assert score(f"{name}.csv --references references.csv") == expected
    assert caplog.text.count("4 of 4 outputs were unwrapped") == 1


def test_python_unwraps_outputs_too():
    output = "<think>Pneumonia?</think>Mild edema."
    assert tadect.label([output]) == [{"edema": 1.0}]
    found = tadect.score([output], ["Mild edema."], meteor=False, draws=1)
    assert found["bleu1"]["value"] == pytest.approx(1)


def test_llama_factorys_file_needs_no_option(score):
    assert score("llamafactory.jsonl")[1:] == score("clean.csv --references references.csv")[1:]


def test_an_echo_of_the_files_prompt_and_long_reasoning_are_no_part_of_the_report(score):
    table = f"prompt,output,gt\n<image>Any edema?,Any edema? {CLEAR},{CLEAR}\n"
    table += f"Report.,<think>{'Hm. ' * 20_000}</think>{CLEAR},{CLEAR}\n"
    assert score("a", a=table)[1] == [CLEAR] * 2


def test_each_side_may_be_a_column_of_findings_and_one_of_impressions(score):
    table = "pred_impression,pred_findings,findings,impression\nNormal.,Clear.,,Edema.\n"
    assert score("a", a=table)[1:] == (["Clear.\n\nNormal."], ["Edema."])


MANIFEST = """AccessionNumber,PatientID,ViewPosition,split,path,report
A1,P1,PA,test,1.png,Large right effusion.
A1,P1,LL,test,2.png,Large right effusion.
A2,P1,PA,test,3.png,Clear lungs.
A3,P2,PA,train,4.png,Edema.
"""


@pytest.mark.parametrize(
    ("outputs", "manifest"),
    [
        ("study_id,pred\nA2,B.\nA1,A.\n", MANIFEST),
        (
            "dicom_id,pred\n3.png,B.\n1.png,A.\n",
            MANIFEST.replace("path", "dicom_id").replace("AccessionNumber", "study_id"),
        ),
    ],
)
def test_a_manifest_gives_one_reference_for_each_test_study(score, outputs, manifest):
    result, *sides = score("a --references b", a=outputs, b=manifest)
    assert sides == [["A.", "B."], TWO] and result["rules"]["patients"] == 1


@pytest.mark.parametrize(
    ("outputs", "manifest", "said"),
    [
        ("id,pred\nA1,A.\n", MANIFEST, "lacks 1 of the 2 ids"),
        ("id,pred\nA1,A.\nA2,B.\n", MANIFEST.replace("2.png,L", "2.png,No l"), "row 2 and row 3"),
    ],
)
def test_a_missing_test_study_and_views_that_disagree_are_refused(score, outputs, manifest, said):
    with pytest.raises(SystemExit, match=said):
        score("a --references b", a=outputs, b=manifest)


RUN = "results/mine/runs/manifest/guided/seed1"


@pytest.mark.parametrize("line", [RUN, f"{RUN}/reports.parquet", f"{RUN} --references b"])
def test_a_run_is_scored_on_its_test_studies_that_have_a_reference(score, tmp_path, line):
    run, ids = StoredRun(tmp_path / "score" / RUN), ["A1", "A2", "A4"]
    reports = pd.DataFrame({"study_id": ids, "report": ["A.", "B.", "C."], "unselected": CLEAR})
    run.write(reports, "reports")
    run.write_untrained_record("manifest", "", {"section": "impression"})
    studies = {"study_id": [*ids, "A3"], "findings": CLEAR, "impression": [*TWO, None, "Edema."]}
    splits = tmp_path / "score/results/mine/data/manifest/splits.parquet"
    write_parquet(pd.DataFrame(studies), splits, "splits")
    manifest = MANIFEST.replace("split", "ward") + "A4,P3,PA,test,5.png,\n"
    assert score(line, b=manifest)[1:] == (["A.", "B."], TWO)

    (run.folder / "reports.parquet").unlink()
    with pytest.raises(SystemExit, match="a run without reports"):
        score(RUN)
