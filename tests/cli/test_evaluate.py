import json
import subprocess
import sys

import pytest

GOLD = "(S (NP (DT the) (NN café)) (VP (VBZ opens) (RB late)) (. .))\n"
PARSE = "(0 (1 (0/1 the) (2 (2/3 café) (3 (3/4 opens) (4 late)))) (. .))\n"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "gold").write_text(GOLD, encoding="utf-8")
    (tmp_path / "windows").write_text(f"\n{GOLD}\n", encoding="utf-8-sig", newline="\r\n")
    (tmp_path / "latin").write_text(GOLD, encoding="latin-1")
    (tmp_path / "parse").write_text(PARSE, encoding="utf-8")
    (tmp_path / "twice").write_text(PARSE * 2, encoding="utf-8")
    (tmp_path / "text").write_text("the café opens late .\n", encoding="utf-8")


@pytest.mark.parametrize(("protocol", "f1"), [("paper", 4 / 7), ("kim", 0.5), ("evalb", 0)])
def test_each_protocol_is_named_in_json_and_in_the_table(cli, protocol, f1):
    command = ("evaluate", "gold", "parse", "--protocol", protocol)
    scores = json.loads(cli(*command, "--json").out)
    assert (scores["protocol"], scores["sentences"], scores["f1"]) == (protocol, 1, f1)
    table = cli(*command).out
    assert f"{protocol} protocol" in table
    assert f"{f1:.3f}" in table
    assert ("right branching" in table) == (protocol != "evalb")


@pytest.mark.parametrize(
    "arguments", ["windows parse", "latin parse --encoding latin-1 --predicted-encoding utf-8"]
)
def test_other_ways_of_saving_give_the_same_scores(cli, arguments):
    assert cli("evaluate", *arguments.split()) == cli("evaluate", "gold", "parse")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("gold twice", "1 gold trees but 2 parses"),
        ("gold absent", "absent: no such file"),
        ("text parse", "text: scoring needs bracketed trees"),
        ("gold text --protocol evalb", "text: scoring needs bracketed trees"),
        ("gold parse --protocol evalb --params absent.prm", "absent.prm"),
        ("gold parse --params my.prm", "for the evalb protocol"),
        ("gold parse --protocol kim --keep-punctuation", "only the paper protocol"),
    ],
)
def test_mistakes(cli, arguments, cause):
    assert cli("evaluate", *arguments.split()).refuses(cause)


@pytest.mark.parametrize("arguments", [["evaluate", "gold", "parse"], ["categories"]])
def test_light_commands_import_no_heavy_library(arguments):
    code = (
        f"import sys; from cgilightning.cli.main import main; assert main({arguments}) == 0;"
        "assert not {'torch', 'lightning', 'numba', 'scipy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)
