import csv

import pytest

from tadect.schema.concepts import CONCEPT_IDS, released_names


@pytest.mark.parametrize(("vocabulary", "count"), [("chexpert", 14), ("vindr", 28), ("ctrate", 18)])
def test_every_released_label_has_a_concept(vocabulary, count):
    assert len(set(released_names(vocabulary).values())) == count


def test_no_two_concepts_share_an_id():
    assert len(set(CONCEPT_IDS.values())) == len(CONCEPT_IDS)


def test_radlex_ids_are_exactly_the_confirmed_ones(real_data):
    lines = (real_data.parent / "reference/radlex.tsv").read_text().splitlines()
    confirmed = {row["label"]: row["radlex_id"] for row in csv.DictReader(lines, delimiter="\t")}
    for vocabulary in ("chexpert", "vindr", "ctrate"):
        for label, concept in released_names(vocabulary).items():
            assert CONCEPT_IDS[concept] == (confirmed[label] or f"TADECT:{concept}")
