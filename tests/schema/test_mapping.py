import numpy as np
import pandas as pd
import pytest

from tadect.datasets.cohort import Cohort
from tadect.schema import mapping
from tadect.schema.mapping import asserted_findings
from tadect.schema.regions import REGIONS, grid_cells, region_named, region_of_box
from tadect.schema.tables import state_matrix, tuple_frame
from tadect.schema.tuples import AtomicTuple, State

POS, NEG, UNSURE, BLANK = State.POSITIVE, State.NEGATIVE, State.UNCERTAIN, State.BLANK


@pytest.mark.parametrize(
    ("state", "fields"),
    [(POS, ("pos", "certain")), (NEG, ("neg", "certain")), (UNSURE, ("pos", "uncertain"))],
)
def test_a_label_becomes_a_global_tuple(state, fields):
    atom = mapping.label_tuple("edema", state)
    assert atom == AtomicTuple("edema", "global", *fields)
    assert atom.state == state


def test_a_blank_has_no_tuple():
    assert mapping.label_tuple("edema", BLANK) is None


@pytest.mark.parametrize("field", range(4))
def test_a_tuple_with_any_field_outside_its_inventory_is_invalid(field):
    fields = ["edema", "global", "pos", "certain"]
    fields[field] = "other"
    with pytest.raises(ValueError, match="'other' is not one of"):
        AtomicTuple(*fields)


def test_parser_states_are_one_when_positive_or_uncertain():
    states = np.array([POS, UNSURE, NEG, BLANK])
    assert mapping.parser_indicator(states).tolist() == [True, True, False, False]


def test_the_native_threshold_is_inclusive():
    assert mapping.native_indicator(np.array([0.4999, 0.5])).tolist() == [False, True]


@pytest.mark.parametrize(
    ("box", "region"),
    [
        ((0.0, 0.0, 0.2, 0.2), "right_upper"),
        ((0.7, 0.7, 1.0, 1.0), "left_lower"),
        ((0.0, 0.0, 1.0, 1.0), "center_middle"),
        ((1.0, 0.0, 1.0, 0.0), "left_upper"),
    ],
)
def test_a_box_belongs_to_the_patients_region_at_its_centre(box, region):
    assert region_of_box(box) == region


def test_a_partial_location_is_global():
    assert [region_named("left", "lower"), region_named("left", None)] == ["left_lower", "global"]


def test_a_seven_by_seven_grid_splits_two_three_two():
    top_row = [region_of_box(cell) for cell in grid_cells(7)[:7]]
    assert top_row == ["right_upper"] * 2 + ["center_upper"] * 3 + ["left_upper"] * 2


def test_repeated_boxes_merge_and_overlapping_categories_stay():
    boxes = [
        (["edema"], (0.0, 0.0, 0.2, 0.2)),
        (["edema"], (0.1, 0.1, 0.3, 0.3)),
        (["pneumonia", "consolidation"], (0.0, 0.0, 0.2, 0.2)),
    ]
    assert sorted((atom.concept, atom.region) for atom in mapping.box_tuples(boxes)) == [
        ("consolidation", "right_upper"),
        ("edema", "right_upper"),
        ("pneumonia", "right_upper"),
    ]


def test_a_grid_cell_targets_its_region_and_a_box_only_its_concepts_there():
    concepts, box, column = ["edema", "fracture"], (0.7, 0, 1, 0.3), REGIONS.index("left_upper")
    assert np.argwhere(mapping.targeted_slots(concepts, box)).tolist() == [[0, column], [1, column]]
    assert np.argwhere(mapping.targeted_slots(concepts, box, ["fracture"])).tolist() == [
        [1, column]
    ]


@pytest.mark.parametrize(
    ("said", "precedence", "expected"),
    [
        ([POS, UNSURE, NEG], "pos>uncertain>neg", POS),
        ([UNSURE, NEG], "pos>uncertain>neg", UNSURE),
        ([UNSURE, NEG], "pos>neg>uncertain", NEG),
        ([], "pos>uncertain>neg", BLANK),
    ],
)
def test_sources_that_disagree_resolve_by_precedence(said, precedence, expected):
    rows = [("s", str(i), mapping.label_tuple("edema", state)) for i, state in enumerate(said)]
    rows.append(("s", "regional", mapping.label_tuple("edema", POS, "left_lower")))
    assert mapping.resolve(said, precedence) == expected
    matrix = state_matrix(tuple_frame(rows), ["s", "other", "s"], ["edema"], precedence)
    assert matrix[:, 0].tolist() == [expected, BLANK, expected]


def test_blank_as_negative_leaves_uncertain_excluded():
    states = mapping.apply_blank_policy(np.array([POS, BLANK, UNSURE]), "negative")
    assert mapping.evaluable(states).tolist() == [True, True, False]


def test_no_finding_stands_beside_a_device_and_beside_no_other_finding():
    concepts = ["no_finding", "edema", "support_devices"]
    probabilities = np.array([[0.9, 0.6, 0.1], [0.9, 0.4, 0.8], [0.2, 0.1, 0.1]])
    asserted = asserted_findings(probabilities, concepts, 0.5)
    assert asserted.astype(int).tolist() == [[0, 1, 0], [1, 0, 1], [0, 0, 0]]


def test_a_blank_no_finding_is_negative_beside_a_finding(phantoms):
    cohort = Cohort.read("mimic", phantoms / "data/mimic")
    concepts, sources = cohort.concepts(), cohort.training_sources
    states = cohort.states(
        cohort.split("train"), concepts, sources, "excluded", "pos>uncertain>neg"
    )
    labels = pd.DataFrame(states, columns=concepts)
    beside_effusion = labels.no_finding[labels.pleural_effusion == 1]
    assert (beside_effusion == State.NEGATIVE).any() and not (beside_effusion == State.BLANK).any()
    assert (labels.no_finding == 1).any()
