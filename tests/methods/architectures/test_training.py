"""NADM and the baselines in the one loop, on the phantoms."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

import tadect
from tadect.config.run import ImageSettings
from tadect.config.workflow import SelectionSettings, validate
from tadect.datasets.cache.building import fill_shard
from tadect.datasets.cache.reading import ImageCache
from tadect.datasets.cohort import Cohort
from tadect.datasets.views import StudyViews, write_lateral_index, write_laterals
from tadect.labelers.decisions import report_decisions
from tadect.methods.architectures.training import prepare, training_examples
from tadect.methods.mbr import FINDINGS
from tadect.methods.nadm.judge import Judge
from tadect.methods.nadm.semantics import save_word_classes
from tadect.methods.registry import predict, train
from tadect.methods.selection import threshold_labels
from tadect.metrics.classification import best_threshold
from tadect.models.checkpoint import read_checkpoint
from tadect.models.device import Device
from tadect.models.writing.generator import encode_images
from tadect.models.writing.word_model import WordModel
from tadect.schema.errors import InputError
from tadect.schema.report_text import words_of
from tadect.schema.storage import read_parquet
from tadect.schema.stored_run import StoredRun
from tadect.schema.tuples import ASSERTED
from tadect.training.batches import load_studies
from tadect.training.loop import (
    CheckpointConfig,
    Paused,
    build_optimiser,
    clip_gradients,
    fit,
    learning_rate,
)


@pytest.fixture(scope="module")
def cohort(phantoms):
    return Cohort.read("mimic", phantoms / "data/mimic")


@pytest.fixture
def job_of(make_job, config, cohort, tmp_path):
    save_word_classes(cohort, "findings", tmp_path / "findings.parquet")

    def make(method, **changes):
        entries = validate(config("smoke", generators={method: changes})).entries()
        settings = entries.settings(method, "mimic", "cxr")
        job = make_job(tmp_path / method)
        semantics = tmp_path / "findings.parquet" if method == "nadm" else None
        decoder = job.decoder if settings.decoder else None
        return job.model_copy(
            update={"settings": settings, "semantics": semantics, "decoder": decoder}
        )

    return make


def prepared(job):
    return prepare(job, job.images, Device())


def test_classes_and_vocabulary_come_from_the_training_split_alone(job_of, cohort, tmp_path):
    job, training = job_of("nadm"), cohort.written("train", "findings").drop_duplicates("study_id")
    stored = read_parquet(job.semantics, "semantics")
    assert list(stored.study_id) == list(training.study_id)
    assert [*map(len, stored.classes)] == [len(words_of(text)) for text in training.findings]
    tables = shutil.copytree(job.tables, tmp_path / "tables")
    rows = cohort.examples.assign(
        findings=cohort.examples.findings.where(cohort.examples.split == "train", "zebra " * 20)
    )
    StoredRun(tables).write(rows, "splits")
    words = prepared(job.model_copy(update={"tables": tables})).task.model.sources.words
    assert "effusion" in words and "zebra" not in words


def test_the_test_reports_are_the_same_whatever_the_references_and_labels_say(job_of, cohort):
    job = job_of("nadm", model={"concepts_in_training": "reference"})
    train(job)
    run, images, found = StoredRun(job.folder), ImageCache(job.images), []
    blind = replace(
        cohort, examples=cohort.examples[["study_id", "image_id", "split"]], tuples=None
    )
    job.semantics.unlink()
    for given in (cohort, blind):
        predict(run, given, images, None, None, Device())
        found.append(run.read("reports"))
    pd.testing.assert_frame_equal(*found)
    assert len(found[0]) == len(cohort.split("test")) and "validation_bleu4" in run.record()


def test_a_paused_run_ends_as_an_uninterrupted_one(job_of, tmp_path):
    job, ends = job_of("nadm"), []
    for name, pauses in (("whole", False), ("broken", True)):
        for _ in range(4):
            task, loop, *_ = prepared(job)
            checkpointing = CheckpointConfig(
                tmp_path / name, should_pause=lambda pauses=pauses: pauses
            )
            try:
                ends.append(
                    read_checkpoint(fit(task, loop, checkpointing, tmp_path / f"{name}.jsonl")[0])[
                        0
                    ]
                )
                break
            except Paused:
                continue
    torch.testing.assert_close(*ends, rtol=0, atol=0)


def test_continual_tuning_takes_its_domains_in_turn_and_chooses_only_on_its_own(job_of, phantoms):
    job = job_of("continual").model_copy(
        update={"domains": {"ctrate": phantoms / "cache/ctrate/index.parquet"}}
    )
    task = prepared(job).task
    seen = [
        (next(iter(parts)).images.shape[1], task.validate()["score"] >= 0) for parts in task.steps()
    ]
    assert seen == [(4, False)] * 4 + [(1, True)] * 4


def test_a_lateral_is_a_second_plane_or_a_further_example(job_of, cohort, phantoms, tmp_path):
    job, tables = job_of("nadm"), shutil.copytree(phantoms / "data/mimic", tmp_path / "tables")
    write_laterals(tables)
    rows = read_parquet(tables / "laterals.parquet", "splits")
    receipt = tmp_path / "001-of-001.receipt.parquet"
    rows.loc[0, "path"] = "gone.jpg"
    fill_shard(rows, phantoms / "raw/mimic", ImageSettings(size=48), receipt)
    write_lateral_index([receipt], tmp_path / "index.parquet")
    views = StudyViews(ImageCache(job.images), ImageCache(tmp_path / "index.parquet"), paired=True)
    for study, image in cohort.examples[["study_id", "image_id"]].to_numpy():
        assert np.array_equal(*views.load(study, image)) != (study in set(rows.study_id[1:]))
    training = cohort.written("train", "findings")
    extra = len(training_examples(cohort, views, job.settings).rows) - len(training)
    assert extra == rows.study_id[1:].isin(training.study_id).sum() > 0


def test_r2gens_two_rates_fall_by_a_fifth_each_epoch(config, job_of):
    settings = validate(config()).entries().settings("r2gen", "mimic", "cxr").training
    loop = settings.loop(settings.steps_on(160), 100)
    assert [learning_rate(step, loop) for step in (1, 10, 11, 21)] == pytest.approx(
        [1e-4, 1e-4, 8e-5, 6.4e-5]
    )
    model = prepared(job_of("r2gen")).task.model
    halved = [
        w
        for group in build_optimiser(model, loop).param_groups
        if group["share"] == 0.5
        for w in group["params"]
    ]
    assert loop.steps == 300 and set(halved) == set(model.vision.parameters())


def test_r2gens_step_is_that_of_adam_with_amsgrad_an_l2_penalty_and_clipped_values(config):
    loop = validate(config()).entries().settings("r2gen", "iu", "cxr").training.loop(100, 60)
    ours, theirs = (torch.nn.Linear(3, 2) for _ in range(2))
    theirs.load_state_dict(ours.state_dict())
    optimiser = build_optimiser(ours, loop)
    reference = torch.optim.Adam(theirs.parameters(), weight_decay=5e-5, amsgrad=True)
    for scale in (10, 1e-4, 0, 0):
        for model in (ours, theirs):
            model.zero_grad()
            model(torch.ones(3)).sum().mul(scale).backward()
        clip_gradients([*ours.parameters()], loop)
        torch.nn.utils.clip_grad_value_(theirs.parameters(), 0.1)
        optimiser.step()
        reference.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict(), rtol=0, atol=1e-7)


def test_a_token_grid_is_standardised_on_the_training_studies_and_is_stored(job_of):
    vision = {"cache_tokens": True}
    job = job_of("r2gen", vision=vision, token_grid=2, training={"cpu_bf16": True})
    task = prepared(job).task
    images = load_studies(task.batches.stages[0].views, task.batches.stages[0].rows).images
    tokens = encode_images(task.model.vision, images)
    assert tokens.shape[1:] == (1, 4, 16)
    assert tokens.mean(dim=0).abs().max() < 1e-3 and tokens.std(dim=0).median() == pytest.approx(1)
    plain = prepared(job_of("r2gen", vision=vision)).task.model
    assert plain.vision.token_cache.folder == task.model.vision.token_cache.folder
    train(job)
    assert torch.equal(encode_images(tadect.load(job.folder).module.vision, images), tokens)


def test_selection_fits_its_threshold_on_validation_and_tadect_predict_repeats_it(
    job_of, cohort, phantoms
):
    job = job_of("r2gen", training={"steps": 60}, text={"longest": 40}, images={"views": "frontal"})
    train(job)
    run, images, found = StoredRun(job.folder), ImageCache(job.images), []
    tested = cohort.tuples.study_id.isin(cohort.split("test").study_id)
    for given in (replace(cohort, tuples=cohort.tuples[~tested]), cohort):
        predict(run, given, images, None, SelectionSettings(candidates=16), Device())
        found.append(run.read("reports"))
    pd.testing.assert_frame_equal(*found)

    validation, model = cohort.split("validate"), tadect.load(job.folder).module
    samples = model.sample(load_studies(StudyViews(images, None, False), validation), 15)
    asserted = [report_decisions(own, FINDINGS)[..., ASSERTED].mean(axis=0) for own in samples]
    threshold = best_threshold(np.array(asserted), threshold_labels(cohort))
    assert run.decoding() == {"candidates": 16, "threshold": threshold}
    study = cohort.split("test").merge(found[0].query("report != mbr")).iloc[0]
    (result,) = tadect.predict(phantoms / "raw/mimic" / study.path, job.folder)
    assert result["report"] == study.mbr


def test_tadect_predict_gives_a_model_of_both_views_the_lateral(job_of, cohort, phantoms):
    job = job_of("r2gen", by_dataset={"mimic": {"images": {"views": "both"}}})
    train(job)
    model, seen = tadect.load(job.folder), []
    model.module.vision.register_forward_pre_hook(lambda _, images: seen.append(len(images[0])))
    frontal, other = (phantoms / "raw/mimic" / path for path in cohort.examples.path[:2])
    (alone,), (both,) = model.predict(frontal), model.predict(frontal, lateral=other)
    assert seen == [1, 2]
    assert "two views" in alone["notices"][-1] and both["notices"] == alone["notices"][:-1]


def test_a_model_that_cannot_sample_is_refused_before_it_trains(job_of, config, monkeypatch):
    monkeypatch.delattr(WordModel, "sample")
    given = config("smoke", generators={"r2gen": {"decoding": {"candidates": 4}}})
    job = job_of("r2gen")
    with pytest.raises(InputError, match="has no method `sample`"):
        prepared(job.model_copy(update={"config": given, "folder": job.folder / "seed1"}))


def test_the_judge_answers_alike_in_a_padded_batch_and_needs_a_chat_template(
    base_decoder, tmp_path
):
    with pytest.raises(InputError, match="chat template"):
        Judge(base_decoder, Device())
    folder = shutil.copytree(base_decoder, tmp_path / "judge")
    (folder / "chat_template.jinja").write_text("{{ messages[0].content }}")
    judge = Judge(str(folder), Device())
    judge.answers = [
        judge.tokenizer.encode(text, add_special_tokens=False)[:1] for text in (".", " effusion")
    ]
    questions = ["Left pleural", "No acute abnormality", "Cardiomegaly. Right pleural"]
    assert judge.finds_abnormal(questions) == [True, False, True]


def test_a_judge_that_misreads_an_obvious_sentence_is_refused(base_decoder, tmp_path, monkeypatch):
    folder = shutil.copytree(base_decoder, tmp_path / "judge")
    (folder / "chat_template.jinja").write_text("{{ messages[0].content }}")
    judge = Judge(str(folder), Device())
    monkeypatch.setattr(judge, "finds_abnormal", lambda asked: ["effusion" in q for q in asked])
    judge.sanity_check("sound")
    monkeypatch.setattr(judge, "finds_abnormal", lambda asked: [False] * len(asked))
    with pytest.raises(InputError, match=r"weak calls '.*effusion' normal"):
        judge.sanity_check("weak")
