"""Each term against a case worked by hand."""

from math import log

import pytest
import torch

from tadect.config.run import CounterfactualSettings
from tadect.methods.tadect.objective import (
    anchor_gate,
    completeness_loss,
    counterfactual_loss,
    intervention_sets,
    minimax_loss,
    occlude,
    slot_weights,
    structured_loss,
)
from tadect.metrics.classification import prevalence
from tadect.models.tokens import IGNORE_INDEX, text_loss
from tadect.schema.regions import grid_cells
from tadect.schema.tuples import State

POS, NEG, UNSURE, BLANK = State.POSITIVE, State.NEGATIVE, State.UNCERTAIN, State.BLANK
STATES = torch.tensor([[POS, NEG, UNSURE, BLANK]])
LOGITS = torch.tensor([[0.8, 0.4, 0.3, 0.1]]).logit()


def test_eq_3_weighs_only_the_evaluable_slots():
    loss = structured_loss(LOGITS, STATES, torch.tensor([2.0, 0.5, 9.0, 9.0]))
    assert loss.item() == pytest.approx(-2 * log(0.8) - 0.5 * log(0.6))


def test_weights_are_the_inverse_root_of_prevalence_with_a_mean_of_1():
    states = torch.tensor([[POS, POS], [NEG, BLANK], [NEG, UNSURE], [NEG, BLANK]])
    assert prevalence(states.numpy()).tolist() == [0.25, 1.0]
    # 1/sqrt(0.04) = 5 and 1/sqrt(0.25) = 2, whose mean is 3.5.
    weights = slot_weights(torch.tensor([0.039, 0.249]), epsilon=0.001)
    assert weights.tolist() == pytest.approx([5 / 3.5, 2 / 3.5])


def test_eq_5_opens_for_a_blank_or_for_agreement():
    extracted = torch.tensor([[[True] * 4], [[False] * 4]])
    assert anchor_gate(STATES, extracted)[:, 0].int().tolist() == [[1, 0, 0, 1], [0, 1, 0, 1]]


def test_eq_4_takes_the_worse_extractor_of_each_example():
    logits, states = LOGITS.repeat(2, 1), STATES.repeat(2, 1)
    worse, better = [1, 1, 1, 1], [1, 0, 0, 0]
    extracted = torch.tensor([[worse, better], [better, worse]]).bool()
    # The worse passes the gate on slots 0 and 3; the better would give -log(0.8 * 0.6 * 0.9).
    loss = minimax_loss(logits, extracted, anchor_gate(states, extracted))
    assert loss.tolist() == pytest.approx([-log(0.8) - log(0.1)] * 2)


def test_with_normal_reports_eq_4_only_adds_weight_to_the_negative_labels():
    """So the odds of a finding fall by 1 + beta, whatever the image shows."""
    states, logit = torch.tensor([[POS], [NEG]]), torch.tensor(1 / 1.5).log().requires_grad_()
    logits, normal = logit.expand(2, 1), torch.zeros(2, 2, 1, dtype=torch.bool)
    minimax = minimax_loss(logits, normal, anchor_gate(states, normal))
    (structured_loss(logits, states, torch.ones(1)) + 0.5 * minimax).sum().backward()
    assert minimax[0] == 0 and logit.grad.item() == pytest.approx(0, abs=1e-6)


def test_a_parser_output_that_conflicts_with_a_label_gives_no_gradient():
    logits, extracted = LOGITS.clone().requires_grad_(), torch.tensor([[[False, True, True, True]]])
    minimax_loss(logits, extracted, anchor_gate(STATES, extracted)).backward()
    assert logits.grad[0, :3].tolist() == [0, 0, 0]
    assert logits.grad[0, 3].item() == pytest.approx(0.1 - 1)


def test_eqs_6_and_7_and_an_intervention_without_targets():
    clean = torch.tensor([[0.9, 0.5], [0.3, 0.2]]).expand(2, 2, 2)
    occluded = torch.tensor([[0.6, 0.4], [0.32, 0.5]]).expand(2, 2, 2)
    targeted = torch.tensor([[[1, 0], [1, 0]], [[0, 0], [0, 0]]]).bool()
    # Drops of 0.3 and -0.02 fall short of the margin by 0 and 0.07; the rest move by 0.1 and 0.3.
    loss = counterfactual_loss(clean, occluded, targeted, ~targeted, 0.05, stability_weight=2)
    assert loss.tolist() == pytest.approx([0.07 / 2 + 2 * 0.4 / 2, 0])


def test_eq_8_counts_only_positive_labels():
    assert completeness_loss(LOGITS, STATES).item() == pytest.approx(-log(0.8))


def test_the_text_loss_skips_padding():
    logits = torch.tensor([[[0.5, 0.25, 0.25], [0.1, 0.7, 0.2], [0.3, 0.3, 0.4]]]).log()
    loss = text_loss(logits, torch.tensor([[0, 2, IGNORE_INDEX]]))
    assert loss.item() == pytest.approx(-log(0.5) - log(0.2))


def test_a_cell_takes_the_images_mean_on_every_slice():
    images = torch.arange(18.0).view(1, 2, 3, 3)
    expected = images.clone()
    expected[0, :, 0, 2] = 8.5
    assert torch.equal(occlude(images, [grid_cells(3)[2]]), expected)
    assert images[0, 0, 0, 2] == 2


@pytest.mark.parametrize("grid", [3, 7, 16])
def test_a_grids_cells_hide_each_pixel_once(grid):
    image, cells = torch.arange(50.0 * 50).view(1, 1, 50, 50), grid_cells(grid)
    hidden = occlude(image.expand(len(cells), -1, -1, -1), cells) != image
    assert (hidden.sum(dim=0) == 1).all()


@pytest.mark.parametrize(
    ("options", "sizes"),
    [({}, (4, 36)), ({"targets": "present"}, (1, 39)), ({"global_slots": "ignored"}, (4, 32))],
)
def test_the_sizes_of_the_targeted_and_untargeted_sets(options, sizes):
    settings = CounterfactualSettings(margin=0.05, stability_weight=1, grids=[3], **options)
    sets = intervention_sets("abcd", grid_cells(3)[:1], STATES, settings)
    assert tuple(int(chosen.sum()) for chosen in sets) == sizes
