"""Counting what a GPU would be asked to do, on torch's meta device, which needs no GPU."""

from unittest import mock

import torch
from torch.utils._python_dispatch import TorchDispatchMode


class Launches(TorchDispatchMode):
    """Counts the operators that compute on the device, the copies to it, and our own kernels."""

    def __init__(self):
        super().__init__()
        self.count = self.copies = self.elements = self.kernels = 0
        self.names = set()

    def __torch_dispatch__(self, operator, types, arguments=(), options=None):
        result = operator(*arguments, **options or {})
        first = result[0] if isinstance(result, tuple) else result
        if isinstance(first, torch.Tensor) and first.is_meta and not operator.is_view:
            self.count += 1
            self.names.add(operator.overloadpacket.__name__.rstrip("_"))
            self.elements += first.numel()
            self.copies += operator is torch.ops.aten._to_copy.default and arguments[0].is_cpu
        return result

    def with_kernels(self):
        """While this is entered, the Triton kernels are counted and not run."""

        def count(*_, **__):
            self.count += 1
            self.kernels += 1

        return mock.patch("cgilightning.chart.gpu.launch._launch", count)
