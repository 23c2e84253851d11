import os
import re
import subprocess
import sys
from pathlib import Path

import cgilightning

KERNEL = """
import sys
from llvmlite import binding

binding.get_host_cpu_features = lambda: binding.FeatureMap(avx512f=sys.argv[1] == "avx512")

import numpy as np
from callee import value
from cgilightning.kernels.compiling import cached_kernel
from cgilightning.kernels.lanes import splat_floats, store

@cached_kernel()
def kernel(row):
    store(row, 0, 0, splat_floats(np.float32(value())))

row = np.zeros((1, 32), np.float32)
kernel(row)
print(int(row.max()), np.count_nonzero(row), len(kernel.stats.cache_hits))
"""


def test_a_kernel_is_reused_only_for_the_same_callees_and_vector_width(tmp_path):
    def run(value, host):
        """The value written, the number of floats written, and whether the cache was used."""
        callee = f"import numba\n@numba.njit\ndef value():\n    return {value}\n"
        (tmp_path / "callee.py").write_text(callee)
        shared = {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "NUMBA_CPU_NAME": "generic"}
        command = [sys.executable, "-B", tmp_path / "kernel.py", host]
        return subprocess.check_output(command, env=os.environ | shared, text=True).strip()

    (tmp_path / "kernel.py").write_text(KERNEL)
    assert run(1, "avx512") == "1 16 0"
    assert run(1, "avx2") == "1 8 0"
    assert run(1, "avx512") == "1 16 1"
    assert run(2, "avx512") == "2 16 0"


def test_no_kernel_is_cached_in_another_way():
    sources = Path(cgilightning.__file__).parent.rglob("*.py")
    caching = re.compile(rb"\bcache=|\benable_caching\b")
    assert [path.name for path in sources if caching.search(path.read_bytes())] == ["compiling.py"]
