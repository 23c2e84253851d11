"""Compile every kernel for a card that need not be there, and print what came of each as JSON.

python -m tests.chart.gpu.compiling 80 90

It is a process of its own, since a Triton that interprets kernels cannot also compile them.
"""

import json
import re
import subprocess
import sys
import tempfile
from types import SimpleNamespace

import numpy as np
import torch
import triton
from triton.backends.compiler import GPUTarget

from cgilightning.categories.selection import select_categories
from cgilightning.chart.batch import Batch, ObjectiveTerm
from cgilightning.chart.gpu import launch
from cgilightning.chart.rules import Rules, Weights


def compiled(capability, rules, length):
    """Through Triton's own launcher, which hands `triton.compile` the types of real arguments."""
    target, found = GPUTarget("cuda", capability, 32), []
    driver = SimpleNamespace(
        get_current_target=lambda: target,
        get_current_device=lambda: capability,
        get_current_stream=lambda _: 0,
    )
    triton.runtime.driver.set_active(driver)
    run = triton.JITFunction.run

    def only_compile(kernel, *arguments, **options):
        found.append(run(kernel, *arguments, **options | {"warmup": True}))

    triton.JITFunction.run = only_compile
    shapes = rules.primitive_count, len(rules), (1, len(rules.categories))
    work = rules, Weights(*map(torch.ones, shapes)), Batch.of([[0] * length])
    launch.likelihoods_and_gradient(*work, [ObjectiveTerm()] * 2)
    launch.viterbi(rules, Weights(*map(np.ones, shapes)), work[2], None, 0, "cpu")
    triton.JITFunction.run = run
    return found


def facts(kernel):
    with tempfile.NamedTemporaryFile() as file:
        file.write(kernel.asm["cubin"])
        file.flush()
        command = [triton.knobs.nvidia.cuobjdump.path, "--dump-resource-usage", file.name]
        usage = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    ptx, code = kernel.asm["ptx"], kernel.asm["ttgir"]
    layouts = dict(re.findall(r"^(#\w+) = #ttg.blocked<\{(.*warpsPerCTA = .\d+)", code, re.M))
    gathers = re.findall(r"tt.load .*tensor<\d+x(?!1x)\d+x\d+x!tt.ptr<f\d+>, (#\w+)>", code)
    return {
        "name": kernel.name,
        "target": re.search(r"\.target (sm_\d+)", ptx)[1],
        "threads": 32 * kernel.metadata.num_warps,
        "registers": int(re.search(r"REG:(\d+)", usage)[1]),
        "spilled_bytes": int(re.search(r"STACK:(\d+)", usage)[1]),
        "shared_bytes": kernel.metadata.shared,
        "gather_layouts": sorted({layouts[name] for name in gathers}),
        "barriers": len(re.findall(r"\bbar(?:rier)?\.sync", ptx)),
        "atomics": len(re.findall(r"\b(?:atom|red)\.", ptx)),
        # Such a load may use a cache that does not see the kernel's own stores.
        "read_only_loads": len(re.findall(r"\bld\.global\S*\.nc", ptx)),
    }


if __name__ == "__main__":
    # Of the paper's sets, the one with the most symbols and phrasal functors.
    largest = Rules(select_categories(p=0.5, q=0.5, max=7500))
    kernels = [each for name in sys.argv[1:] for each in compiled(int(name), largest, 40)]
    print(json.dumps(list(map(facts, kernels))))
