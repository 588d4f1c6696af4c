import copy

import pytest
import torch
from torch import nn
from torch.nn import functional

from tadect.models.linear import linear, prepacked, speed_up_linear_layers


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="torch lacks oneDNN")
@pytest.mark.parametrize("is_trained", [False, True])
@pytest.mark.parametrize("has_bias", [False, True])
@pytest.mark.parametrize(("capability", "form"), [("AVX512", "Frozen"), ("AVX2", "Clone")])
def test_a_large_product_and_its_gradients_are_torchs_own(
    is_trained, has_bias, capability, form, monkeypatch
):
    monkeypatch.setattr("tadect.models.linear.CAPABILITY", capability)
    torch.manual_seed(0)
    weight = torch.randn(640, 512, requires_grad=is_trained)
    bias = torch.randn(640) if has_bias else None
    # Half of a wider tensor is not contiguous, as the MLP's halves are not.
    wide, upstream = torch.randn(33, 1024, requires_grad=True), torch.randn(640, 33).T
    ours, theirs = (product(wide[:, :512], weight, bias) for product in (linear, functional.linear))
    last_steps = [ours.grad_fn, *(step for step, _ in ours.grad_fn.next_functions if step)]
    assert any(form in step.name() for step in last_steps) != is_trained
    torch.testing.assert_close(ours, theirs, atol=1e-3, rtol=0)
    leaves = [wide, weight][: 1 + is_trained]
    gradients = (torch.autograd.grad(each, leaves, upstream) for each in (ours, theirs))
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=0)


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="torch lacks oneDNN")
@pytest.mark.parametrize("has_bias", [False, True])
@torch.inference_mode()
def test_a_prepacked_weight_gives_torchs_product_for_any_number_of_rows(has_bias, monkeypatch):
    monkeypatch.setattr("tadect.models.linear.CAPABILITY", "AVX2")
    torch.manual_seed(0)
    weight, bias = torch.randn(650, 510), torch.randn(650) if has_bias else None
    packed = prepacked(weight)
    assert packed.is_mkldnn and not prepacked(weight[:8]).is_mkldnn
    for rows in (1, 7, 64, 300):
        inputs = torch.randn(rows, 1020)[:, :510]
        expected = functional.linear(inputs, weight, bias)
        torch.testing.assert_close(linear(inputs, packed, bias), expected, atol=1e-3, rtol=0)


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="torch lacks oneDNN")
@pytest.mark.parametrize(
    ("namespace", "name", "arguments"),
    [
        ("mkldnn", "_linear_pointwise", ["X", "W", "B", "attr", "scalars", "algorithm"]),
        ("mkldnn", "_reorder_linear_weight", ["self", "batch_size"]),
        ("aten", "mkldnn_linear_backward_input", ["input_size", "grad_output", "weight"]),
    ],
)
def test_torchs_undocumented_operators_still_take_the_arguments_that_we_pass(
    namespace, name, arguments
):
    operator = getattr(getattr(torch.ops, namespace), name).default
    assert [argument.name for argument in operator._schema.arguments] == arguments


@pytest.mark.parametrize("is_trained", [False, True])
def test_a_sped_up_model_keeps_its_weights_outputs_and_gradients(is_trained, monkeypatch):
    monkeypatch.setattr("tadect.models.linear.CAPABILITY", "AVX512")
    torch.manual_seed(0)
    plain = nn.Sequential(nn.Linear(384, 512), nn.GELU(), nn.Linear(512, 3))
    fast = copy.deepcopy(plain.requires_grad_(is_trained))
    speed_up_linear_layers(fast)
    inputs = torch.randn(2, 384, 30).mT.requires_grad_()
    assert fast.state_dict().keys() == plain.state_dict().keys()
    assert ("Frozen" in fast[0](inputs).grad_fn.next_functions[0][0].name()) != is_trained
    torch.testing.assert_close(fast(inputs), plain(inputs))
    gradients = (torch.autograd.grad(model(inputs).sum(), inputs) for model in (fast, plain))
    torch.testing.assert_close(*gradients)
