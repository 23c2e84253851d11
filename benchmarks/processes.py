"""Timing a command or a call in a process of its own."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple


class Timing(NamedTuple):
    seconds: float
    gigabytes: float  # of the largest process
    output: str  # its last line

    def __str__(self) -> str:
        return f"{self.seconds:.{2 if self.seconds < 10 else 0}f} s, {self.gigabytes:.2f} GB"


def python(*arguments, out: Path | None = None) -> Timing:
    """A whole process. This one stays small, since a child's peak memory starts at its parent's."""
    with out.open("w+b") if out else tempfile.TemporaryFile() as output:
        start = time.perf_counter()
        command = [sys.executable, *map(str, arguments)]
        with subprocess.Popen(command, stdout=output, stderr=subprocess.PIPE) as process:
            notices = process.stderr.read()
            _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        if status:
            sys.exit(f"{notices.decode()}failed: {' '.join(command)}")
        output.seek(max(0, output.seek(0, os.SEEK_END) - 4096))
        last = output.read().strip().rpartition(b"\n")[2].decode(errors="replace")
    return Timing(seconds, usage.ru_maxrss / 2 ** (30 if sys.platform == "darwin" else 20), last)


def command(*arguments) -> Timing:
    return python("-m", "cgilightning", *arguments)


def call(expression: str, first: str) -> Timing:
    """A call from Python, after a `first` one has paid for the imports."""
    timed = f"start = time.perf_counter()\n{expression}\nprint(time.perf_counter() - start)"
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "call.py")
        script.write_text(f"import time\nimport cgilightning as cg\n{first}\n{timed}")
        found = python(script)
    return found._replace(seconds=float(found.output))
