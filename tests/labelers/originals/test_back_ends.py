"""The real worker scripts, run on stand-in checkouts."""

import ast
import multiprocessing
import pickle
import socket
import sys
from importlib.resources import files

import pytest

from tadect.schema.errors import InputError
from tadect.schema.tuples import State

EDEMA = {"edema": State.POSITIVE}
NO_EDEMA = {"edema": State.NEGATIVE, "no_finding": State.POSITIVE}


def test_labels_come_back_in_order_and_without_blanks(make_original):
    labeler = make_original()
    assert labeler.states(["Edema.", "No edema.", "Possible pneumonia.\nCardiomegaly"]) == [
        EDEMA,
        NO_EDEMA,
        {"pneumonia": State.UNCERTAIN, "cardiomegaly": State.POSITIVE},
    ]
    assert labeler.unparsed_sentences == 0


def test_one_worker_serves_every_call(make_original, install):
    labeler = make_original()
    labeler.states([])
    (install / "stand_in_tools.py").unlink()
    assert labeler.states(["Edema."]) == [EDEMA]


def test_the_concepts_are_known_without_an_install(make_original, tmp_path):
    assert len(make_original(python=tmp_path / "absent").concepts) == 14


def test_the_identity_follows_the_rules_and_not_the_parser_cache(make_original, install):
    before = make_original().identity
    assert before.startswith("original ") and before.endswith("(parser toy)")
    (install / "negbio/ngrex/parsetab.py").write_text("table = 1")
    assert make_original().identity == before
    for rules in ("negation.txt", "neg_patterns2.yml"):
        (install / "patterns" / rules).write_text("no without never")
    assert make_original().identity != before


@pytest.mark.parametrize("setting", ["python", "checkout", "parser_model", "corenlp_jar"])
def test_a_missing_file_is_named_with_its_setting(make_original, tmp_path, setting):
    with pytest.raises(InputError, match=rf"labelers\.\w+\.{setting}: .*absent does not exist"):
        make_original(**{setting: tmp_path / "absent"}).states([])


def test_a_parser_model_without_its_reranker_is_refused(make_original, install):
    (install / "toy/reranker/weights.gz").unlink()
    with pytest.raises(InputError, match="has no reranker"):
        make_original().states([])


def test_a_python_that_cannot_be_run_is_reported(make_original, install):
    with pytest.raises(InputError, match="could not be run"):
        make_original(python=install / "corenlp.jar").states([])


def test_a_missing_package_is_named(make_original, install):
    (install / "StanfordDependencies.py").write_text("import an_absent_package")
    with pytest.raises(InputError, match=r"(?s)did not start.*No module named 'an_absent_package'"):
        make_original().states([])


def test_an_install_that_turns_negations_positive_never_labels(make_original, install):
    (install / "corenlp.jar").write_text("broken")
    labeler = make_original()
    for _ in range(2):
        with pytest.raises(InputError, match="mislabels 'cardiomegaly without overt edema"):
            labeler.states(["Edema."])


def test_a_label_outside_the_fourteen_is_refused(make_original, install):
    (install / "patterns/chexpert_phrases.yml").write_text("Cardiomegaly Edema Hernia")
    (install / "phrases/mention/all.txt").write_text("Cardiomegaly Edema Hernia")
    (install / "constants.py").write_text("CATEGORIES = ['Cardiomegaly', 'Edema', 'Hernia']")
    with pytest.raises(InputError, match="outside CheXpert's 14: Hernia"):
        make_original().states(["Hernia."])


def test_printed_noise_is_never_taken_for_a_reply(make_original, tmp_path):
    wrapper = tmp_path / "python"
    wrapper.write_text(f'#!/bin/sh\necho "{{}}"\nexec "{sys.executable}" "$@"\n')
    wrapper.chmod(0o755)
    assert make_original(python=wrapper).states(["No edema noise.", "Edema."]) == [NO_EDEMA, EDEMA]


def test_a_death_is_an_error_and_the_next_call_starts_afresh(make_original):
    labeler = make_original()
    with pytest.raises(InputError, match=r"(?s)exited with status 11.*the parser crashed"):
        labeler.states(["Mild edema crash."])
    assert labeler.states(["No edema."]) == [NO_EDEMA]


def test_a_hang_is_an_error(make_original):
    with pytest.raises(InputError, match=r"gave no answer in 0\.5 s"):
        make_original(timeout_seconds=0.5).states(["Mild edema hang."])


@pytest.mark.parametrize("trouble", ["gibberish", "faulty", "endless", "and " * 400])
def test_a_negation_that_the_tool_fails_on_is_counted_and_logged(make_original, caplog, trouble):
    labeler = make_original()
    states = labeler.states([f"No pneumonia. No edema {trouble}.", "No edema."])
    assert states == [EDEMA | {"pneumonia": State.NEGATIVE}, NO_EDEMA]
    assert labeler.unparsed_sentences == 1
    assert "could not parse 1 sentences" in caplog.text


def test_a_sentence_without_a_finding_never_reaches_the_parser(make_original):
    labeler = make_original()
    assert labeler.states(["A crash. No edema. More gibberish."]) == [NO_EDEMA]
    assert labeler.unparsed_sentences == 0


@pytest.mark.parametrize("report", ["", " \n", ". . 1", "\ud800\x00😀"])
def test_a_text_without_words_earns_no_label(make_original, report):
    assert make_original().states([report]) == [{}]


def test_unicode_and_decoder_tags_are_read_as_spaces(make_original):
    reports = ["No\u00a0edema \ud800\x00 é 😀\u2028", "No </s> edema"]
    assert make_original().states(reports) == [NO_EDEMA, NO_EDEMA]


def test_a_megabyte_is_read_to_its_end(make_original):
    (states,) = make_original().states(["No edema. " * 100_000 + "Pneumonia."])
    assert states == {"edema": State.NEGATIVE, "pneumonia": State.POSITIVE}


def test_another_language_gets_no_labels(make_original):
    assert make_original().states(["Absence de pneumothorax.", "Tidak ada edema."]) == [{}, {}]


def test_a_worker_opens_no_connection(make_original):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        with pytest.raises(InputError, match="may not use the network"):
            make_original().states([f"Edema port {server.getsockname()[1]}."])
        with pytest.raises(BlockingIOError):
            server.accept()


def test_a_pickled_copy_has_a_worker_of_its_own(make_original):
    labeler = make_original()
    labeler.states([])
    copy = pickle.loads(pickle.dumps(labeler))
    labeler.close()
    assert copy.states(["Edema."]) == [EDEMA]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_copy_leaves_its_parents_worker_alone(make_original):
    def crash_a_worker():
        with pytest.raises(InputError):
            labeler.states(["Mild edema crash."])

    labeler = make_original()
    labeler.states([])
    child = multiprocessing.get_context("fork").Process(target=crash_a_worker)
    child.start()
    child.join()
    assert child.exitcode == 0
    assert labeler.states(["No edema."]) == [NO_EDEMA]


def test_the_workers_keep_to_the_syntax_of_python_36_and_import_nothing_of_ours():
    folder = files("tadect.labelers.originals") / "standalone"
    scripts = [file.read_text() for file in folder.iterdir() if file.name.endswith(".py")]
    assert scripts
    for script in scripts:
        ast.parse(script, feature_version=(3, 6))
        assert "tadect" not in script and "__future__" not in script
