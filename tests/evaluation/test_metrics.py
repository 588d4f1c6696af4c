import numpy as np
import pytest
from sklearn.metrics import f1_score, precision_score, recall_score

from tadect.evaluation.bootstrap import intervals
from tadect.evaluation.metrics import calibration_error, outcomes, rates
from tadect.evaluation.selectivity import control_box, grid_components


@pytest.mark.parametrize("seed", range(5))
def test_rates_equal_scikit_learns_on_the_evaluable_slots(seed):
    rng = np.random.default_rng(seed)
    states, predicted = rng.integers(-2, 2, (60, 14)), rng.random((60, 14)) < 0.4
    ours = rates(outcomes(predicted, states).sum(axis=(0, 1)))
    pairs = states[states >= 0], predicted[states >= 0]
    assert ours["f1"] == pytest.approx(f1_score(*pairs))
    assert [ours["precision"], 1 - ours["unsupported"]] == pytest.approx(
        [precision_score(*pairs)] * 2
    )
    assert [ours["recall"], 1 - ours["miss"]] == pytest.approx([recall_score(*pairs)] * 2)


def test_a_ratio_without_a_denominator_is_empty():
    silent = intervals(np.array([[[0, 0, 2], [0, 0, 1]]]), ["a", "b"], rates, 50, 0)
    assert silent["f1"] == 0
    assert np.isnan([silent["precision"], silent["precision_low"]]).all()


def test_calibration_error_by_hand():
    # The top bin has 0.975 against 1/2, the bottom one 0.05 against 0; the uncertain slot is out.
    found = calibration_error(np.array([1.0, 0.95, 0.05, 0.5]), np.array([1, 0, 0, -1]), 15)
    assert found == pytest.approx(2 / 3 * 0.475 + 1 / 3 * 0.05)


def test_the_interval_matches_a_plain_loop_over_seeds_and_patients():
    rng = np.random.default_rng(0)
    counts = rng.poisson(rng.uniform(0.5, 2, (3, 1, 3)), (3, 40, 3))
    draws = []
    for _ in range(3000):
        seeds, patients = rng.integers(3, size=3), rng.integers(20, size=20)
        tp, fp, fn = counts[seeds][:, [*2 * patients, *2 * patients + 1]].sum(axis=1).T
        draws.append(np.mean(2 * tp / (2 * tp + fp + fn)))
    found = intervals(counts, [f"p{study // 2}" for study in range(40)], rates, 3000, 0)
    expected = np.percentile(draws, [2.5, 97.5])
    assert [found["f1_low"], found["f1_high"]] == pytest.approx(expected, abs=0.012)


def test_repeating_a_patients_study_does_not_narrow_the_interval():
    counts, patients = np.random.default_rng(0).poisson(1, (1, 30, 3)), list(map(str, range(30)))
    once = intervals(counts, patients, rates, 200, 0)
    assert intervals(np.tile(counts, (1, 4, 1)), patients * 4, rates, 200, 0) == pytest.approx(once)


def test_the_point_is_the_mean_of_the_seeds_scores_and_seeds_are_drawn():
    found = intervals(np.array([[[9, 0, 0]], [[0, 1, 0]]]), ["a"], rates, 200, 0)
    assert [found["f1"], found["f1_low"], found["f1_high"]] == [0.5, 0, 1]


def test_eqs_12_and_13_by_hand():
    clean = np.array([[[0.9, 0.5, 0.5], [0.3, 0.2, 0.2]]])
    occluded = np.array([[[0.6, 0.4, 0.5], [0.4, 0.5, 0.2]]])
    found = grid_components(clean, occluded, np.array([[True, False, False]] * 2))
    assert found.mean(axis=1)[0] == pytest.approx([(0.3 + 0) / 2, (0.1 + 0.3) / 4])


def test_a_control_box_has_the_same_size_and_misses_the_findings():
    box, rng = (0.1, 0.1, 0.4, 0.3), np.random.default_rng(0)
    for _ in range(20):
        x0, y0, x1, y1 = control_box(box, [box, (0, 0.6, 1, 1)], rng)
        assert (x1 - x0, y1 - y0) == pytest.approx((0.3, 0.2))
        assert (x0 >= 0.4 or y0 >= 0.3) and y1 <= 0.6 and x1 <= 1
