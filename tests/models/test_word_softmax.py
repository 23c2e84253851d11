import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from cgilightning.models.layers import linear
from cgilightning.models.word_softmax import WordSoftmax


@given(
    categories=st.integers(1, 100),
    size=st.integers(1, 70),
    words=st.integers(1, 150),
    spread=st.sampled_from([0.1, 1.0, 10.0]),
)
def test_the_kernel_equals_a_plain_softmax_in_doubles(categories, size, words, spread):
    torch.manual_seed(0)
    layer = WordSoftmax(size, words)
    hidden = (spread * torch.randn(categories, size)).requires_grad_()
    chosen = torch.randperm(words)[:5]
    outer = torch.randn(len(chosen), categories)
    inputs = [hidden, layer.weight, layer.bias]
    logits = hidden.double() @ layer.weight.double().T + layer.bias.double()
    expected, found = logits.softmax(1)[:, chosen].T, layer.probabilities(hidden, chosen)
    torch.testing.assert_close(found, expected.float(), rtol=1e-4, atol=1e-20)
    gradients = [torch.autograd.grad((value * outer).sum(), inputs) for value in (found, expected)]
    torch.testing.assert_close(*gradients, rtol=1e-3, atol=2e-5 * max(1, spread))


@pytest.mark.parametrize("rows", [3, 2000])
def test_linear_equals_torchs(rows):
    torch.manual_seed(0)
    inputs = [torch.randn(shape, requires_grad=True) for shape in [(rows, 64), (40, 64), (40,)]]
    outer = torch.randn(rows, 40)
    found, expected = linear(*inputs), torch.nn.functional.linear(*inputs)
    gradients = [torch.autograd.grad((value * outer).sum(), inputs) for value in (found, expected)]
    torch.testing.assert_close(
        (found, gradients[0]), (expected, gradients[1]), rtol=1e-3, atol=1e-3
    )
