import pytest
import torch

from tadect.config.workflow import DecodingSettings
from tadect.datasets.cache.reading import ImageCache
from tadect.datasets.cohort import Cohort
from tadect.datasets.release import read_table
from tadect.evaluation.evidence import occlude_boxes
from tadect.evaluation.predict import predict
from tadect.evaluation.stored import StoredRun
from tadect.models.device import Device
from tadect.schema.regions import REGIONS


@pytest.fixture
def saved(make_task, tmp_path):
    task, run = make_task(), StoredRun(tmp_path)
    task.save(run.checkpoint)

    def read(row, cache, rows=slice(0), columns=slice(0)):
        image = torch.from_numpy(cache.load(row.image_id))[None]
        image[..., rows, columns] = image.mean()
        return task.model.classifier.eval()(image).logits.sigmoid()[0].detach()

    return run, task.model.concepts, read


def test_stored_rows_belong_to_their_own_study_and_slot(saved, phantoms, base_decoder):
    run, concepts, read = saved
    cohort, decoding = (
        Cohort.read("mimic", phantoms / "data/mimic"),
        DecodingSettings(beams=3, max_tokens=4),
    )
    cache = ImageCache(phantoms / "cache/mimic/index.parquet")
    predict(
        run,
        cohort,
        cache,
        base_decoder,
        decoding,
        Device(),
    )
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
    cache = ImageCache(phantoms / "cache/mscxr/index.parquet")
    occlude_boxes(run, phantoms / "data/mscxr", cache, Device())
    stored = run.read("box_occlusion")
    assert len(stored) == len(read_table(phantoms / "data/mscxr", "boxes"))
    for box in stored.itertuples():
        x0, y0, x1, y1 = (round(48 * edge) for edge in (box.x0, box.y0, box.x1, box.y1))
        hidden = read(box, cache, slice(y0, y1), slice(x0, x1))
        assert box.box_hidden == pytest.approx(
            hidden[concepts.index(box.concept), -1].item(), abs=1e-6
        )
