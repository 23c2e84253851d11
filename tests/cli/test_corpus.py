import io
import json
import subprocess
import sys

import pytest

import cgilightning

TREES = """(S (NP (NNS Owls)) (VP (VBP hoot) (NP (-NONE- *))) (. .))
(S (NP (NNS owls)) (. !))
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "a.mrg").write_text(TREES)
    (tmp_path / "README").write_text("About owls")
    return tmp_path


def test_counts_as_json(cli, folder):
    assert json.loads(cli("corpus", folder, "--json").out) == {
        "sentences": 2,
        "tokens": 5,
        "types": 4,
        "trees": 2,
        "files": {"trees": 1},
        "lengths": {"2": 1, "3": 1},
        "commonest": {"owls": 2, "hoot": 1, ".": 1, "!": 1},
        "left_out": {"null elements": 1},
        "skipped_files": [str(folder / "README")],
    }


def test_the_api_gives_the_same_counts(folder):
    summary = cgilightning.summarise(folder, cgilightning.ReadOptions(drop_punctuation=True))
    assert (summary["sentences"], summary["tokens"], summary["lengths"]) == (2, 3, {1: 1, 2: 1})


def test_the_summary_says_what_was_left_out(cli, folder):
    out = cli("corpus", folder, "--drop-punctuation").out
    for part in ("tokens     3", "1 null elements", "2 punctuation marks", "README"):
        assert part in out


def test_the_histogram_holds_every_sentence(cli, tmp_path):
    (tmp_path / "a").write_text("".join("a " * n + "\n" for n in [*range(1, 25)] * 10 + [900]))
    rows = [line.split()[:2] for line in cli("corpus", tmp_path).out.splitlines() if "#" in line]
    assert rows == [*([f"{n}-{n + 1}", "20"] for n in range(1, 25, 2)), ["25-900", "1"]]


def test_text_from_standard_input(cli, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"Where's the Owl?\n")))
    assert cli("corpus", "-", "--text", "--tokenize") == (0, "where 's the owl ?\n", "")


def test_speakers_are_listed_with_commas(cli, tmp_path):
    (tmp_path / "a.cha").write_text("@Begin\n*CHI:\tone .\n*MOT:\ttwo .\n*FAT:\tthree .\n")
    assert cli("corpus", tmp_path, "--text", "--speakers", "CHI,FAT").out == "one .\nthree .\n"


def test_mistakes(cli, tmp_path):
    assert cli("corpus", tmp_path).refuses("no sentences")
    assert cli("corpus", tmp_path / "owls").refuses("owls: no such file")
    (tmp_path / "broken").write_text(TREES[:-2])
    assert cli("corpus", tmp_path).refuses("broken:2: unbalanced")


def test_no_heavy_library_is_imported(folder):
    program = (
        "import sys; from cgilightning.cli.main import main; main(['corpus', sys.argv[1]]);"
        "assert not {'torch', 'numpy', 'pylangacq', 'sacremoses'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program, folder], check=True, capture_output=True)
