"""Input past a limit is refused, in a process whose memory and processor time are capped."""

import gzip
import io
import subprocess
import sys
import zipfile

import pytest

CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
from cgilightning.cli.main import main
sys.exit(main(["corpus", sys.argv[1]]))
"""


def zip_bomb():
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in range(9):
            archive.writestr(str(name), b"a\n" * 2**22)
    return content.getvalue()


CASES = {
    "sentence": (lambda: b"owl " * 1001, "1,000 words"),
    "line": (lambda: b"a" * 11_000_000, "10,000,000 characters"),
    "wide": (lambda: b"(S (A a)\n" + b" (A a)\n" * 500_000 + b")", "1,000 words"),
    "deep": (lambda: b"(S " * 500_000 + b"a" + b")" * 500_000, "2,500 nested"),
    "brackets": (lambda: b"(" * 5_000_000, "2,500 nested"),
    "bare": (lambda: b"(S (A a)\n(A " + b"a\n" * 2_000_000, "1,000 words"),
    "rows": (lambda: b"1\ta\t_\t_\t_\t_\t_\t_\t_\t_\n" + b"2\ta\n" * 2000, "1,000 words"),
    "transcript": (lambda: b"@Begin\n" + (b"%com:" + b"a" * 999 + b"\n") * 21_000, "20,000,000"),
    "tier": (lambda: b"@Begin\n*MOT:\t" + b"<" * 200_000, "50,000 characters"),
    "cell": (lambda: b"id,text\n1," + b"a " * 1001, "1,000 words"),
    "quote": (lambda: b'id,text\n1,a b\n2,"' + b"a\n" * 2**20, "quotation marks"),
    "json": (lambda: b'{"text": ' + b"[" * 100_000, "nested too deeply"),
    "tagged": (lambda: b"a/DT " * 500_000, "1,000 words"),
    "vertical": (lambda: b"a\tDT\n" * 500_000, "1,000 words"),
    "by hand": (lambda: b"((a b) (c d))\n(a\n" + b" (a b)\n" * 500_000, "50,000 characters"),
    "square": (lambda: b"[S [N a] " * 500_000, "2,500 nested"),
    "bomb.gz": (lambda: gzip.compress(b"a\n" * 2**22) * 16, "64 MiB"),
    "bomb.zip": (zip_bomb, "64 MiB"),
}


@pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")
@pytest.mark.parametrize("name", CASES)
def test_refusal(tmp_path, name):
    make, limit = CASES[name]
    path = tmp_path / name
    path.write_bytes(make())
    result = subprocess.run([sys.executable, "-c", CAPPED, path], capture_output=True, text=True)
    path.unlink()
    assert result.returncode == 2
    assert limit in result.stderr.splitlines()[-1]
