import torch
from hypothesis import given
from hypothesis import strategies as st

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
    plain = layer.plain_probabilities(hidden, chosen)
    expected, found = logits.softmax(1)[:, chosen].T, layer.probabilities(hidden, chosen)
    torch.testing.assert_close([found, plain], [expected.float()] * 2, rtol=1e-4, atol=1e-20)
    gradients = [torch.autograd.grad((value * outer).sum(), inputs) for value in (found, expected)]
    torch.testing.assert_close(*gradients, rtol=1e-3, atol=2e-5 * max(1, spread))


def test_several_forward_passes_can_await_their_backward_passes():
    torch.manual_seed(0)
    layer, chosen = WordSoftmax(8, 20), torch.tensor([3, 7])
    hidden = torch.randn(2, 5, 8, requires_grad=True)
    inputs = [hidden, layer.weight, layer.bias]
    found = sum(layer.probabilities(part, chosen).log().sum() for part in hidden)
    with torch.no_grad():
        layer.probabilities(torch.randn(5, 8), chosen)
    expected = torch.autograd.grad(layer(hidden).log_softmax(2)[..., chosen].sum(), inputs)
    for _ in range(2):
        torch.testing.assert_close(torch.autograd.grad(found, inputs, retain_graph=True), expected)
