import os
import subprocess
import sys

KERNEL = """
from callee import value
from cgilightning.kernels.compiling import cached_kernel

@cached_kernel()
def kernel():
    return value()

print(kernel(), len(kernel.stats.cache_hits))
"""


def test_a_kernel_is_reused_until_code_that_it_calls_changes(tmp_path):
    def run(value):
        callee = f"import numba\n@numba.njit\ndef value():\n    return {value}\n"
        (tmp_path / "callee.py").write_text(callee)
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        command = [sys.executable, "-B", tmp_path / "kernel.py"]
        return subprocess.check_output(command, env=environment, text=True).split()

    (tmp_path / "kernel.py").write_text(KERNEL)
    assert [run(1), run(1), run(2)] == [["1", "0"], ["1", "1"], ["2", "0"]]
