import io
import logging
import subprocess
import sys
import tomllib
from types import SimpleNamespace

import pytest

from cgilightning.cli.main import main
from cgilightning.display import progress


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def long_work(request, toy_treebank, monkeypatch):
    """Commands by what their bars say, with all work counting as long."""
    monkeypatch.setattr(progress, "_DELAY_SECONDS", 0)
    run = request.config.rootpath / "tests/runs/version1/categorial"
    return [
        ("reading", ["corpus", toy_treebank]),
        ("reading", ["corpus", toy_treebank, "--text"]),
        ("scoring", ["evaluate", toy_treebank, toy_treebank]),
        ("scoring", ["evaluate", toy_treebank, toy_treebank, "--protocol=evalb"]),
        ("parsed", ["parse", run, "--input", toy_treebank]),
        ("sampling", ["sample", run]),
        ("exporting", ["grammar", run, "--export"]),
    ]


def test_progress_shows_on_a_terminal_only(cli, long_work, monkeypatch):
    for doing, command in long_work:
        piped = cli(*command)
        assert (piped.status, piped.err) == (0, "")
        with monkeypatch.context() as patch:
            patch.setattr(sys, "stderr", terminal := Terminal())
            assert cli(*command) == piped
        assert f"\r{doing}:" in terminal.getvalue()
        # Nothing stays on the screen. A bar inside another goes down a line and up again.
        assert terminal.getvalue().count("\n") == terminal.getvalue().count("\x1b[A")


def test_a_notebook_shows_progress_unless_notices_are_off(monkeypatch, caplog):
    stream = type("OutStream", (io.StringIO,), {"__module__": "ipykernel.iostream"})
    monkeypatch.setattr(sys, "stderr", stream())
    assert progress.is_watched()
    caplog.set_level(logging.ERROR, "cgilightning")
    assert not progress.is_watched()


@pytest.mark.parametrize("stream", [None, SimpleNamespace(write=len, flush=int)])
def test_standard_error_may_be_closed_or_a_stand_in(cli, toy_treebank, monkeypatch, stream):
    expected = cli("corpus", toy_treebank)
    monkeypatch.setattr(sys, "stderr", stream)
    assert cli("corpus", toy_treebank) == expected


def test_a_notice_wipes_the_bar_from_its_line(tmp_path, monkeypatch):
    (tmp_path / "a.trees").write_text("(S (X a))\n(S (X b)))\n")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    assert main(["corpus", str(tmp_path)]) == 0
    assert terminal.getvalue().startswith(f"\r\x1b[K{tmp_path}")


def test_a_file_that_cannot_be_written_is_named(cli, request, tmp_path):
    run, out = request.config.rootpath / "tests/runs/version1/categorial", tmp_path / "no/a.pcfg"
    assert cli("grammar", run, "--export", out).refuses(f"cannot write {out}: No such file")


@pytest.mark.skipif(sys.platform != "linux", reason="limits the size of files")
@pytest.mark.parametrize("buffering", [[], ["-u"]])
def test_a_full_disk_fails_the_command_and_leaves_no_cut_file(request, tmp_path, buffering):
    run = str(request.config.rootpath / "tests/runs/version1/categorial")
    commands = [["grammar", run, "--export", "a.pcfg"], ["grammar", run, "--export"]]
    commands += [["sample", run], ["categories"], ["corpus", f"{run}/parses.trees"], ["--help"]]
    program = (
        "import os, resource, cgilightning.grammars.learned\n"
        "from cgilightning.cli.main import main\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (20, 20))\n"
        f"for command in {commands}:\n"
        "    os.lseek(1, 0, os.SEEK_SET)\n"
        "    assert main(command) == 2, command"
    )
    with (tmp_path / "out").open("w") as out:
        python = [sys.executable, "-B", *buffering, "-c", program]
        done = subprocess.run(python, stdout=out, stderr=subprocess.PIPE, cwd=tmp_path, text=True)
    assert done.stderr.splitlines() == [
        "cgilightning: cannot write a.pcfg: File too large",
        *["cgilightning: standard output: File too large"] * 5,
    ]
    assert (done.returncode, [path.name for path in tmp_path.iterdir()]) == (0, ["out"])


def test_version(request, capsys):
    project = tomllib.loads((request.config.rootpath / "pyproject.toml").read_text("utf-8"))
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == f"cgilightning {project['project']['version']}\n"


def test_quick_commands_import_nothing_slow(toy_treebank):
    program = (
        "import sys; from cgilightning.cli.main import main; path = sys.argv[1];"
        "assert not any(map(main, [['categories'], ['corpus', path], ['evaluate', path, path]]));"
        "slow = {'torch', 'numba', 'scipy', 'tqdm', 'cgilightning.display.svg'} & set(sys.modules);"
        "sys.exit(str(slow) if slow else 0)"
    )
    done = subprocess.run([sys.executable, "-c", program, toy_treebank], capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
