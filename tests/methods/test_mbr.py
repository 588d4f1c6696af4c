"""Minimum-Bayes-risk decoding, on hand-made samples."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tadect.methods import mbr
from tadect.metrics.text.contradictions import contradictions
from tadect.metrics.text.ngrams import bleu4_against, corpus_bleu4

HEART, LUNGS = "The heart is normal in size.", "The lungs are clear."
PLEURA, LARGE = "No pleural effusion or pneumothorax.", "The heart is enlarged."
NORMAL = f"{HEART} {LUNGS} {PLEURA}"


def selected(samples, threshold, searched=NORMAL):
    return mbr.select(searched, samples, mbr.decide(samples, threshold))


def test_a_finding_that_a_minority_names_is_stated_from_the_threshold_on():
    samples = [NORMAL] * 7 + [f"{LARGE} {LUNGS}"] * 3
    assert selected(samples, 0.31) == NORMAL
    assert selected(samples, 0.3) == f"{LARGE} {LUNGS} {PLEURA}"


def test_findings_that_no_sample_has_together_are_joined_and_nothing_denies_them():
    samples = [NORMAL] * 4 + [f"{LARGE} {LUNGS}", f"{HEART} Small pleural effusion."] * 3
    assert selected(samples, 0.3) == f"{LARGE} Small pleural effusion."


def test_no_side_is_taken_from_the_samples():
    samples = ["Left pleural effusion."] * 4 + [NORMAL] * 6
    assert selected(samples, 0.3) == f"Pleural effusion. {HEART}"


def test_a_doubled_full_stop_and_a_sentence_that_leans_on_another_are_left_out():
    searched = f"{LUNGS} Specifically, no evidence of consolidation.. {HEART} ."
    assert selected([searched] * 2, 0.3, searched) == f"{LUNGS} {HEART}"


@pytest.mark.parametrize(
    "sentences",
    [
        ["Stable cardiomegaly."] * 3,
        ["Cardiomegaly is XXXX."] * 3,
        ["Cardiomegaly of the of.", "Cardiomegaly spine in.", "With cardiomegaly aorta."],
    ],
)
def test_a_finding_whose_sentences_are_invented_garbled_or_unique_is_stated_by_name(sentences):
    assert selected([*sentences, *[NORMAL] * 7], 0.3) == f"Cardiomegaly. {LUNGS} {PLEURA}"


def test_a_report_is_not_padded_with_a_second_statement_on_one_subject():
    again = ["Heart size is within normal limits.", "Both lungs are clear and expanded."]
    samples = [f"{NORMAL} {sentence} Filler number {i}." for i in range(5) for sentence in again]
    report = selected(samples, 0.5).lower()
    assert report.count("heart") == report.count("lungs") == 1


def test_what_the_labeler_cannot_read_stays_as_the_search_wrote_it():
    searched = f"{HEART} There is a large hiatal hernia."
    report = selected([NORMAL] * 7 + [LARGE] * 3, 0.3, searched)
    assert report == f"{LARGE} {LUNGS} There is a large hiatal hernia. {PLEURA}"


def test_a_word_level_models_report_keeps_its_form():
    normal = "the lungs are clear ."
    samples = [normal] * 7 + ["stable cardiomegaly ."] * 3
    assert selected(samples, 0.3, normal) == f"cardiomegaly . {normal}"


def test_empty_samples_leave_the_searchs_report():
    assert (selected(["", ""], 0.3), selected(["", ""], 0.3, "")) == (NORMAL, "")


SENTENCES = [HEART, LUNGS, PLEURA, LARGE, "Left basilar opacity.", "Right pleural effusion."]
SENTENCES += ["No focal consolidation.", "Rib fracture.", "No acute bony abnormality."]
REPORTS = st.lists(st.sampled_from(SENTENCES), min_size=1, max_size=5).map(" ".join)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(REPORTS, min_size=2, max_size=8), st.sampled_from([0.2, 0.5]))
def test_the_report_states_just_the_decided_findings_and_denies_none(samples, threshold):
    report = selected(samples, threshold)
    assert mbr.faults(report, mbr.decide(samples, threshold)) == (0, 0, 0)
    assert not list(contradictions(report))


@settings(derandomize=True, max_examples=30, deadline=None)
@given(REPORTS, st.lists(REPORTS, min_size=1, max_size=5))
def test_the_expected_bleu_is_the_corpus_bleu_of_one_report_for_all_samples(report, samples):
    words, references = report.split(), [sample.split() for sample in samples]
    expected = corpus_bleu4([words] * len(references), references)
    assert bleu4_against(references)(words) == pytest.approx(expected)
