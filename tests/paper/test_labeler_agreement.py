import pandas as pd
import pytest

from tadect.labelers import LABELERS
from tadect.paper.tadect.labeler_agreement import labeler_agreement
from tadect.schema.mapping import label_tuple
from tadect.schema.storage import write_parquet
from tadect.schema.tables import tuple_frame

OURS = LABELERS["chexpert"].identity


@pytest.fixture
def folder(tmp_path):
    studies = pd.DataFrame(
        [
            ("a", "No edema.", "Edema.", "chexpert,curated"),
            ("b", "Possible edema.", None, "chexpert"),
            ("c", None, "Fracture.", "chexpert"),
            ("without text", None, None, "chexpert"),
            ("without labels", None, "Edema.", ""),
        ],
        columns=["study_id", "findings", "impression", "label_sources"],
    )
    said = [("a", "chexpert", 1), ("b", "chexpert", 1), ("c", "chexpert", 1), ("a", "curated", 0)]
    tuples = tuple_frame((study, by, label_tuple("edema", state)) for study, by, state in said)
    write_parquet(studies, tmp_path / "studies.parquet", "studies")
    write_parquet(tuples, tmp_path / "tuples.parquet", "tuples")
    return tmp_path


def test_each_pair_is_compared_on_the_studies_that_both_read(folder):
    table = labeler_agreement(folder, LABELERS, None).set_index(["labeler", "against", "concept"])
    shown = ["studies", "positives", "same_label", "same_reading", "f1", "precision"]
    # We read edema as positive, uncertain and blank, and add a fracture.
    edema, overall = (table.loc[(OURS, "released chexpert", c), shown] for c in ("edema", "all"))
    assert edema.tolist() == pytest.approx([3, 3, 1 / 3, 2 / 3, 4 / 5, 1])
    assert overall.tolist() == pytest.approx([3, 3, 39 / 42, 40 / 42, 4 / 6, 2 / 3])
    assert table.same_reading["released chexpert", "curated", "edema"] == 0
    assert "released negbio" not in table.index.get_level_values("against")


def test_a_sample_always_holds_the_curated_studies(folder):
    table = labeler_agreement(folder, LABELERS, 1)
    assert table.studies.max() <= 2
    assert "curated" in set(table.against)
