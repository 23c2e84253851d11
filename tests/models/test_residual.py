import copy

import pytest
import torch

from cgilightning.models.residual import ResidualNetwork


@pytest.mark.parametrize(("rows", "size"), [(1, 32), (33, 64), (200, 96)])
def test_the_kernel_equals_torch_in_doubles(rows, size):
    torch.manual_seed(0)
    fused = ResidualNetwork(size)
    inputs, outer = torch.randn(2, rows, size)
    results = []
    for network in (fused, copy.deepcopy(fused).double()):
        own = inputs.to(network.weight.dtype).requires_grad_()
        outputs = network(own)
        gradients = torch.autograd.grad((outputs * outer).sum(), [own, *network.parameters()])
        results.append([tensor.float() for tensor in (outputs, *gradients)])
    torch.testing.assert_close(*results, rtol=1e-4, atol=1e-4)
