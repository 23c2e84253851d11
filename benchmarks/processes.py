"""Timing a command or a call in a process of its own."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

_A_GIGABYTE = 2 ** (30 if sys.platform == "darwin" else 20)  # in the unit of `ru_maxrss`
_CALLS = """
import resource, time
import cgilightning as cg
if __name__ == "__main__":
    exec({first!r})
    timings = []
    for expression in {expressions!r}:
        start, cpu = time.perf_counter(), time.process_time()
        exec(expression)
        spent = [time.perf_counter() - start, time.process_time() - cpu]
        timings.append([*spent, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss])
    print(timings)
"""


class Timing(NamedTuple):
    seconds: float
    cpu_seconds: float
    gigabytes: float  # of the largest process
    output: str = ""  # its last line

    def __str__(self) -> str:
        return f"{self.seconds:.{2 if self.seconds < 10 else 0}f} s, {self.gigabytes:.2f} GB"


def python(*arguments, out: Path | None = None, code: Path | None = None) -> Timing:
    """A whole process. This one stays small, since a child's peak memory starts at its parent's.

    `code` is a folder with another `cgilightning` to import.
    """
    environment = os.environ | ({"PYTHONPATH": str(code)} if code else {})
    with out.open("w+b") if out else tempfile.TemporaryFile() as output:
        start = time.perf_counter()
        command = [sys.executable, *["-P"] * bool(code), *map(str, arguments)]
        with subprocess.Popen(
            command, stdout=output, stderr=subprocess.PIPE, env=environment
        ) as process:
            notices = process.stderr.read()
            _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        if status:
            sys.exit(f"{notices.decode()}failed: {' '.join(command)}")
        output.seek(max(0, output.seek(0, os.SEEK_END) - 4096))
        last = output.read().strip().rpartition(b"\n")[2].decode(errors="replace")
    return Timing(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / _A_GIGABYTE, last)


def command(*arguments, code: Path | None = None) -> Timing:
    return python("-m", "cgilightning", *arguments, code=code)


def calls(expressions: list[str], first: str, code: Path | None = None) -> list[Timing]:
    """Calls in one Python process, the smallest first, after `first` has paid for the imports."""
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "calls.py")
        script.write_text(_CALLS.format(first=first, expressions=expressions))
        found = json.loads(python(script, code=code).output)
    return [Timing(seconds, cpu, memory / _A_GIGABYTE) for seconds, cpu, memory in found]
