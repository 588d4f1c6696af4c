from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from tadect.config.analyses import Degradation
from tadect.config.workflow import DecodingSettings
from tadect.datasets.cache.reading import ImageCache
from tadect.datasets.cohort import Cohort
from tadect.methods.registry import predict
from tadect.methods.tadect.evidence import (
    DegradedImages,
    Inference,
    occlude_finely,
    predict_degraded,
    probe_boxes,
    probe_case,
)
from tadect.models.device import Device
from tadect.schema.regions import REGIONS
from tadect.schema.storage import read_table
from tadect.schema.stored_run import StoredRun


@pytest.fixture
def saved(make_task, tmp_path):
    task, run = make_task(), StoredRun(tmp_path)
    task.save(run.checkpoint)

    def read(row, cache, rows=slice(0), columns=slice(0)):
        image = torch.from_numpy(cache.load(row.image_id))[None]
        image[..., rows, columns] = image.mean()
        return task.model.classifier.eval()(image).logits.sigmoid()[0].detach()

    return run, task.model.concepts, read


def opened(run, phantoms, dataset):
    cache = ImageCache(phantoms / "cache" / dataset / "index.parquet")
    tables = phantoms / "data" / dataset
    return (
        Inference.load(run, cache, Device()),
        Cohort.read(dataset, tables),
        read_table(tables, "boxes"),
    )


def test_a_fold_is_predicted_without_occlusion(saved, phantoms, base_decoder):
    run, cohort = saved[0], Cohort.read("manifest_fold1of2", phantoms / "data/mimic")
    cache = ImageCache(phantoms / "cache/mimic/index.parquet")
    predict(run, cohort, cache, base_decoder, DecodingSettings(beams=1, max_tokens=4), Device())
    assert run.read("grid_occlusion").empty
    assert len(run.read("reports")) == len(cohort.split("test"))


def test_stored_rows_belong_to_their_own_study_and_slot(saved, phantoms, base_decoder):
    run, concepts, read = saved
    cohort = Cohort.read("mimic", phantoms / "data/mimic")
    decoding = DecodingSettings(beams=3, max_tokens=4)
    cache = ImageCache(phantoms / "cache/mimic/index.parquet")
    predict(run, cohort, cache, base_decoder, decoding, Device())
    study = cohort.split("test").iloc[5]
    clean = read(study, cache)

    stored = run.read("probabilities").set_index(["study_id", "concept", "anatomy_region_id"])
    found = stored.probability[study.study_id, concepts[2], "left_lower"]
    assert found == pytest.approx(clean[2, REGIONS.index("left_lower")].item(), abs=1e-6)

    thirds = [slice(0, 16), slice(16, 32), slice(32, 48)]
    drops = torch.stack(
        [clean - read(study, cache, rows, columns) for rows in thirds for columns in thirds]
    )
    targeted = torch.eye(9, 10, dtype=torch.bool)[:, None].expand_as(drops)
    rows = run.read("grid_occlusion").query("study_id == @study.study_id")
    assert rows.targeted_drop.mean() == pytest.approx(
        drops[targeted].relu().mean().item(), abs=1e-6
    )
    assert rows.untargeted_change.mean() == pytest.approx(
        drops[~targeted].abs().mean().item(), abs=1e-6
    )


def test_each_box_is_hidden_on_its_own_image(saved, phantoms):
    run, concepts, read = saved
    inference, cohort, boxes = opened(run, phantoms, "mscxr")
    probe_boxes(run, inference, cohort, boxes)
    cache = inference.images
    stored = run.read("box_occlusion")
    assert len(stored) == len(read_table(phantoms / "data/mscxr", "boxes"))
    for box in stored.itertuples():
        x0, y0, x1, y1 = (round(48 * edge) for edge in (box.x0, box.y0, box.x1, box.y1))
        hidden = read(box, cache, slice(y0, y1), slice(x0, x1))
        assert box.box_hidden == pytest.approx(
            hidden[concepts.index(box.concept), -1].item(), abs=1e-6
        )


def test_a_radiograph_model_reads_volumes_even_of_another_size(saved, phantoms):
    inference, cohort, _ = opened(saved[0], phantoms, "ctrate")
    studies, cache = cohort.primary_studies().head(2), inference.images
    larger = SimpleNamespace(load=lambda image: cache.load(image).repeat(2, 1).repeat(2, 2))
    found = replace(inference, images=larger).probabilities_of(studies)
    assert found == pytest.approx(inference.probabilities_of(studies), abs=0.05)


def test_a_fine_cell_targets_the_region_of_its_centre(saved, phantoms):
    run, _, read = saved
    inference, cohort, _ = opened(run, phantoms, "mimic")
    occlude_finely(run, inference, cohort, [4], studies=1)
    rows = run.read("fine_occlusion")
    clean, quarters, drops = read(rows.iloc[0], inference.images), range(4), []
    third = [0, 1, 1, 2]
    for down, across in ((down, across) for down in quarters for across in quarters):
        cell = (slice(12 * n, 12 * n + 12) for n in (down, across))
        drop = clean - read(rows.iloc[0], inference.images, *cell)
        drops.append(drop[:, 3 * third[down] + third[across]].relu().mean().item())
    assert rows.study_id.nunique() == 1
    assert rows.targeted_drop.mean() == pytest.approx(np.mean(drops), abs=1e-6)


def test_a_severity_scales_the_gamma_the_blur_and_the_noise():
    def degraded(image, severity, **settings):
        settings = Degradation(**{"gamma": 0, "blur": 0, "noise": 0} | settings)
        return DegradedImages(SimpleNamespace(load=lambda _: image), settings, severity).load("a")

    grey, dot = np.full((2, 100, 100), 0.5, np.float32), np.zeros((2, 100, 100), np.float32)
    dot[0, 50, 50] = 1
    assert degraded(grey, 2, gamma=0.5) == pytest.approx(np.full_like(grey, 0.25))
    assert degraded(grey, 2, noise=0.02).std() == pytest.approx(0.04, rel=0.03)
    assert np.array_equal(degraded(grey, 2, noise=0.02), degraded(grey, 2, noise=0.02))
    blurred = degraded(dot, 2, blur=0.01)
    assert [blurred[0].max(), blurred[1].max()] == pytest.approx([1 / (8 * np.pi), 0], rel=0.01)


def test_each_stratum_is_the_model_on_its_own_degraded_images(saved, phantoms):
    run, concepts, read = saved
    inference, cohort, _ = opened(run, phantoms, "chexpert")
    settings = Degradation(gamma=0.5, blur=0.01, noise=0.05)
    predict_degraded(run, inference, cohort, settings, {"mild": 0.5, "severe": 2})
    for row in run.read("degraded").groupby("stratum").tail(1).itertuples():
        expected = read(row, DegradedImages(inference.images, settings, row.severity)).numpy()
        assert row.probability == pytest.approx(expected[concepts.index(row.concept), -1], abs=1e-6)


@pytest.mark.parametrize("dataset", ["vindr", "ctrate"])
def test_a_case_has_two_findings_and_their_probabilities_under_its_occlusion(
    saved, phantoms, dataset
):
    run, _, read = saved
    inference, cohort, boxes = opened(run, phantoms, dataset)
    probe_case(run, inference, cohort, boxes)
    case = run.read("case")
    x0, y0, x1, y1 = (round(48 * case[edge].iat[0]) for edge in ("x0", "y0", "x1", "y1"))
    hidden = read(case.iloc[0], inference.images, slice(y0, y1), slice(x0, x1))
    assert (case.state == 1).sum() >= 2
    assert case.hidden.to_numpy() == pytest.approx(hidden[:, -1].numpy(), abs=1e-6)
