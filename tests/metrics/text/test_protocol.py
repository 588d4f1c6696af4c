"""R2Gen's protocol, worked by hand and against the files and the scores of a run of R2Gen."""

import json

import pandas as pd
import pytest
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge

import tadect
from tadect.cli import main
from tadect.metrics.text.protocol import protocol_named, r2gen_words

TRAINING = ["The heart is normal. No effusion."] * 3 + ["Scoliosis."] * 2
QUICK = {"protocol": "r2gen", "train_reports": TRAINING, "meteor": False, "draws": 10}


@pytest.mark.parametrize(
    ("report", "words"),
    [
        ("A 1.5 cm, right-sided (?) mass", "a 15 cm right-sided mass ."),
        ("1. Edema. 2. No mass 3. Tube.", "edema . no mass . tube ."),
        ("Edema. 6. Tube.", "edema . 6 . tube ."),
        ("Fracture of T11. No mass.", "fracture of t1no mass ."),
        ("Clear.No mass.\nNo tube.", "clearno mass no tube ."),
        ("Clear... No mass. .", "clear . no mass . ."),
        ('AP/PA: "x" <5 = #2 @ 3%', "appa x 5 #2 3 ."),
        ("The <unk>, is clear.", "the <unk> is clear ."),
    ],
)
def test_the_cleaning_has_r2gens_quirks_and_a_second_one_changes_nothing(report, words):
    assert r2gen_words(report) == r2gen_words(words) == words.split()


def test_a_line_break_after_a_full_stop_ends_a_sentence_only_on_mimic():
    found = [protocol_named(name, []).generated("A.\nB.") for name in ("r2gen", "r2gen_mimic")]
    assert found == [["a", "b", "."], ["a", ".", "b", "."]]


@pytest.mark.parametrize(("name", "words", "uses"), [("r2gen", 59, 3), ("r2gen_mimic", 99, 10)])
def test_a_reference_is_cut_and_loses_its_rare_words_but_an_output_does_not(name, words, uses):
    protocol = protocol_named(name, ["Common."] * uses + ["Rare."] * (uses - 1))
    report = "Rare" + " common" * 120 + "."
    assert protocol.reference(report) == ["<unk>", *["common"] * (words - 1)]
    assert protocol.generated(report) == ["rare", *["common"] * 120, "."]


@pytest.mark.parametrize(
    ("report", "words"),
    [("no mass . the <unk>", "no mass . the <unk>"), ("", ""), ("No mass.</s>", "no mass .")],
)
def test_an_output_gains_no_full_stop_or_word_that_its_model_did_not_write(report, words):
    assert protocol_named("r2gen", TRAINING).generated(report) == words.split()


@pytest.mark.parametrize("pretokenized", [False, True])
@pytest.mark.parametrize("reference", ["No scoliosis. No effusion.", "no <unk> . no effusion ."])
@pytest.mark.parametrize(
    ("generated", "matched"),
    [
        ("No <unk>. No effusion.", 6),
        ("no <unk> . no effusion .", 6),
        ("No kyphosis. No effusion.", 5),
        ("no kyphosis . no effusion .", 5),
    ],
)
def test_prose_and_tokens_score_alike_and_a_rare_word_does_not_match_unk(
    generated, matched, reference, pretokenized
):
    found = tadect.score([generated], [reference], pretokenized=pretokenized, **QUICK)
    assert found["bleu1"]["value"] == pytest.approx(matched / 6)


def test_the_clinical_metrics_read_a_finding_that_is_rare_and_past_the_cut():
    reference = "The heart is normal. " * 15 + "Small pneumothorax."
    found = tadect.score(["Small pneumothorax."], [reference], **QUICK)
    assert found["findings_f1"]["value"] == 1


def test_the_scores_are_pycocoevalcaps_on_tokens_that_were_written_by_hand():
    generated = ["The heart is normal. No scoliosis.", "No effusion. The heart is large."]
    references = ["The heart is normal. Scoliosis.", "No effusion. " * 25]
    ours = {0: ["the heart is normal . no scoliosis ."], 1: ["no effusion . the heart is large ."]}
    theirs = {0: ["the heart is normal . <unk> ."], 1: ["no effusion . " * 19 + "no effusion"]}
    expected = Bleu(4).compute_score(theirs, ours, verbose=0)[0]
    expected += [scorer.compute_score(theirs, ours)[0] for scorer in (Rouge(), Cider())]
    found = tadect.score(generated, references, **QUICK)
    names = "bleu1", "bleu2", "bleu3", "bleu4", "rouge_l", "cider"
    assert [found[name]["value"] for name in names] == pytest.approx(expected)


@pytest.mark.parametrize("ending", ["csv", "json", "md", "tex"])
@pytest.mark.parametrize("protocol", ["whole", "r2gen"])
def test_every_saved_table_names_its_protocol_and_r2gens_has_all_four_bleus(
    tmp_path, protocol, ending
):
    out = tmp_path / f"scores.{ending}"
    tadect.score(TRAINING, TRAINING, out=out, **QUICK | {"protocol": protocol})
    if ending == "json":
        assert json.loads(out.read_text())["rules"]["protocol"] == protocol
    elif ending == "csv":
        table = pd.read_csv(out)
        assert set(table.protocol) == {protocol} and ("bleu3" in table) == (protocol == "r2gen")
    else:
        assert f"Protocol: {protocol} (" in out.read_text()
        assert ("BLEU-3" in out.read_text()) == (protocol == "r2gen")


@pytest.mark.parametrize(
    ("protocol", "message"), [("r2gen", "Add --train-reports"), ("r2gn", "Did you mean 'r2gen'")]
)
def test_a_protocol_that_cannot_be_applied_is_refused_with_its_cure(cases, protocol, message):
    with pytest.raises(SystemExit, match=message):
        main(["score", str(cases / "score/both.csv"), "--protocol", protocol])


def test_our_references_are_those_that_r2gen_wrote_for_its_test_split(real_data):
    parts = json.loads((real_data / "openi-full/annotation.json").read_text())
    protocol = protocol_named("r2gen", [study["report"] for study in parts["train"]])
    reports = [study["report"] for study in parts["test"]]
    written = (real_data / "outputs/r2gen/gts.csv").read_text().splitlines()
    assert [" ".join(protocol.reference(report)) for report in reports] == written
    assert sum(protocol.reference(report) != r2gen_words(report) for report in reports) == 116


@pytest.mark.parametrize("references", ["outputs/r2gen/gts.csv", "openi-full/annotation.json"])
def test_r2gens_logged_scores_are_met_and_the_constant_beats_its_published_bleu4(
    real_data, tmp_path, references
):
    arguments = [real_data / "outputs/r2gen/res.csv", "--references", real_data / references]
    arguments += ["--train-reports", real_data / "openi-full/annotation.json", "--draws", 10]
    arguments += ["--protocol", "r2gen", "--no-meteor", "--out", tmp_path / "scores.csv"]
    main(["score", *map(str, arguments)])
    table = pd.read_csv(tmp_path / "scores.csv")[["bleu1", "bleu4", "rouge_l", "cider"]]
    assert list(table.iloc[0]) == pytest.approx([0.407917, 0.152463, 0.380470, 0.440870], abs=1e-6)
    assert list(table.iloc[1, :3]) == pytest.approx([0.500, 0.172, 0.363], abs=5e-4)
