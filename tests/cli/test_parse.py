import csv
import json
import os
import shutil
import subprocess
import sys
from subprocess import PIPE

import nltk
import pytest

import cgilightning

LINES = ["The dog sleeps .", "", "Zoë saw 猫 ( twice ) :-) a\\ .", "   ", "dog", 'it \'s "so" .']
COMMAND = [sys.executable, "-m", "cgilightning", "parse"]


@pytest.fixture
def text(tmp_path):
    path = tmp_path / "text"
    path.write_text("\n".join(LINES), encoding="utf-8")
    return path


@pytest.fixture(params=["categorial", "pcfg", "ensemble"])
def runs(request, tiny_run, tiny_pcfg_run):
    kinds = {"categorial": [tiny_run], "pcfg": [tiny_pcfg_run]}
    return kinds.get(request.param, [tiny_run, tiny_pcfg_run])


def leaves(line):
    words = nltk.Tree.fromstring(line).leaves() if line else []
    return [word.replace("-LRB-", "(").replace("-RRB-", ")") for word in words]


def test_each_line_gives_one_tree_that_nltk_reads_in_the_inputs_spelling(cli, runs, text):
    lines = cli("parse", *runs, "--input", text).out.splitlines()
    assert list(map(leaves, lines)) == [line.split() for line in LINES]


def test_json_describes_the_same_trees(cli, runs, text):
    trees = cli("parse", *runs, "--input", text).out.splitlines()
    lines = cli("parse", *runs, "--input", text, "--json").out.splitlines()
    objects = [json.loads(line, parse_constant=pytest.fail) for line in lines]
    assert [item["tree"] or "" for item in objects] == trees
    assert [item["words"] for item in objects] == [line.split() for line in LINES]
    for item in filter(lambda item: item["words"], objects):
        tree = nltk.Tree.fromstring(item["tree"])
        phrases = [(len(node.leaves()), node.label()) for node in tree.subtrees() if len(node) == 2]
        assert [(span["end"] - span["start"], span["label"]) for span in item["spans"]] == phrases
        assert all(0 < span["confidence"] <= 1 for span in item["spans"])
        assert (item["tree_log_probability"] or -1e9) <= item["log_probability"] < 0


@pytest.mark.parametrize("kind", ["tiny_run", "tiny_pcfg_run"])
def test_k_best_stay_on_one_line(cli, request, kind, text):
    command = ("parse", request.getfixturevalue(kind), "--input", text, "--decoder", "viterbi")
    best = cli(*command).out.splitlines()
    rows = [line.split("\t") for line in cli(*command, "--k-best", 3).out.splitlines()]
    objects = map(json.loads, cli(*command, "--k-best", 3, "--json").out.splitlines())
    assert [row[0] for row in rows] == best
    assert [len(set(row)) for row in rows] == [3, 1, 3, 1, 3, 3]
    assert [[one["tree"] for one in item["k_best"]] or [""] for item in objects] == rows


def test_no_parse_is_valid_json_and_is_told(cli, train_tiny, tmp_path, text):
    (tmp_path / "categories").write_text("0\n1\n0/1\n")
    (tmp_path / "pairs").write_text("a b\nb a\n")
    settings = {"categories.file": tmp_path / "categories", "data.train": tmp_path / "pairs"}
    outcome = cli(
        "parse", train_tiny("paper-fast", settings), "--input", text, "--json", "--k-best=2"
    )
    first = json.loads(outcome.out.splitlines()[0], parse_constant=pytest.fail)
    assert first["tree"] == "(? (? The) (? dog) (? sleeps) (? .))"
    assert (first["log_probability"], first["tree_log_probability"]) == (None, None)
    assert first["k_best"] == []
    assert "no tree for 3 of 4 sentences" in outcome.err


def test_a_run_repeats_its_own_parses(cli, tiny_run, tiny_pcfg_run, toy_treebank):
    for run in (tiny_run, tiny_pcfg_run):
        assert cli("parse", run, "--input", toy_treebank).out == (run / "parses.trees").read_text()


def test_the_runs_text_options_apply_unless_turned_off(cli, train_tiny, tiny_run, tmp_path):
    settings = {"data.tokenize": True, "data.drop_punctuation": True, "trainer.max_steps": 1}
    run = train_tiny("paper-fast", settings | {"categories.primitives": 2, "categories.depth": 1})
    (tmp_path / "typed").write_text("Where's the dog?\n?!\n")

    def words(*options):
        lines = cli("parse", run, "--input", tmp_path / "typed", *options).out.splitlines()
        return list(map(leaves, lines))

    assert words() == [["Where", "'s", "the", "dog"], []]
    assert words("--no-drop-punctuation")[0] == ["Where", "'s", "the", "dog", "?"]
    assert words("--no-tokenize")[0] == ["Where's", "the", "dog?"]
    corpus = cgilightning.read_corpus(tmp_path / "typed")
    split = [["Where", "'s", "the", "dog", "?"], ["?", "!"]]
    for given in (["Where's the dog?", "?!"], corpus, corpus.sentences, split):
        for tree, blank in (
            cgilightning.parse(run, given),
            cgilightning.load_parser(run).parse(given),
        ):
            assert (tree.words(), blank) == (words()[0], None)
    assert cli("parse", run, tiny_run).refuses("only one was trained with data.drop_punctuation")
    (tmp_path / "typed").unlink()
    assert cgilightning.parse(run, corpus)[0].words() == split[0][:-1]


@pytest.mark.parametrize(
    ("option", "trees", "words"),
    [
        ("--drop-punctuation", "(S (N dogs) (POS ') (, ,) ($ $) (V bark))", ["dogs", "'", "bark"]),
        ("--morphemes", "(S (NP gae/NNC+ga/PCA) (VP jin/VV+da/EFN))", ["gae", "ga", "jin", "da"]),
    ],
)
def test_a_tsgs_text_options_apply_in_the_shell_and_in_python(cli, tmp_path, option, trees, words):
    run, path = tmp_path / "run", tmp_path / "a.trees"
    path.write_text(f"{trees}\n" * 3)
    assert cli("tsg", "train", path, "--out", run, "--cycles", 0, option).status == 0
    lines = cli("parse", run, "--input", path).out.splitlines()
    assert leaves(lines[0]) == words
    assert list(map(str, cgilightning.parse(run, cgilightning.read_corpus(path)))) == lines


@pytest.mark.parametrize(
    ("members", "options", "cause"),
    [
        (1, "--k-best 0", "between 1 and"),
        (2, "--k-best 2", "ask one run"),
        (2, "--decoder viterbi", "use the mbr decoder"),
        (1, "--input absent", "absent: no such file"),
    ],
)
def test_mistakes(cli, tiny_run, members, options, cause):
    assert cli("parse", *[tiny_run] * members, *options.split()).refuses(cause)


@pytest.mark.parametrize("name", ["config.yaml", "grammar.npz", "vocabulary.txt"])
def test_a_damaged_run_is_refused(cli, tiny_run, tmp_path, text, name):
    copy = shutil.copytree(tiny_run, tmp_path / "copy")
    (copy / name).write_text("[")
    assert cli("parse", copy, "--input", text).refuses(name)


def test_a_file_in_place_of_a_run_is_told_how_to_be_parsed(tiny_run, text, cli):
    assert cli("parse", tiny_run, text).refuses("put --input before it")


def test_a_coprocess_answers_each_line_in_utf8_and_leaves_quietly_when_its_reader_does(tiny_run):
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    with subprocess.Popen(
        [*COMMAND, tiny_run], stdin=PIPE, stdout=PIPE, stderr=PIPE, bufsize=0, env=environment
    ) as process:
        for line in LINES:
            process.stdin.write(f"{line}\n".encode())
            assert leaves(process.stdout.readline().decode().strip()) == line.split()
        process.stdout.close()
        process.stdin.write(b"one more\n")
        assert process.wait(60) == 141
        assert process.stderr.read() == b""


def test_no_verb_but_train_imports_torch(tiny_run, tiny_pcfg_run):
    runs = [str(tiny_run), str(tiny_pcfg_run)]
    commands = [["parse", *runs, "--json"], ["parse", runs[0], "--k-best=2"]]
    commands += [["grammar", runs[0]], ["grammar", runs[1], "--export"], ["sample", runs[0]]]
    code = (
        "import sys; from cgilightning.cli.main import main;"
        f"assert not any(map(main, {commands}));"
        "assert not {'torch', 'lightning', 'triton'} & set(sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", code], input=b"a dog\n", capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")


def test_a_tables_columns_stay_with_their_rows(cli, tiny_run, tmp_path):
    path = tmp_path / "items.csv"
    path.write_text(
        'item,sentence,tree,rt\n007,=the dog sleeps,oak,-1.5\n8,,"a\tb",\n9,a dog,@elm,2\n'
    )
    trees = cli("parse", tiny_run, "--input", path).out.splitlines()
    table = cli("parse", tiny_run, "--input", path, "--keep-columns").out
    assert list(csv.reader(table.splitlines(), delimiter="\t")) == [
        ["item", "sentence", "tree.1", "rt", "tree"],
        ["007", "'=the dog sleeps", "oak", "-1.5", trees[0]],
        ["8", "", "a\tb", "", ""],
        ["9", "a dog", "'@elm", "2", trees[2]],
    ]
    objects = cli("parse", tiny_run, "--input", path, "--keep-columns", "--json").out.splitlines()
    assert [json.loads(line)["columns"]["item"] for line in objects] == ["007", "8", "9"]


def test_a_runs_own_options_apply_where_they_can(cli, train_tiny, toy_treebank, tmp_path):
    (path := tmp_path / "prose").write_text("The dog sleeps. A cat\nwaits.\n" * 9)
    settings = {"categories.primitives": 4, "categories.depth": 1, "data.split_sentences": True}
    run = train_tiny("paper-fast", settings | {"data.train": path, "data.test": toy_treebank})
    path.write_text("A dog waits.")
    assert leaves(cli("parse", run, "--input", path).out) == ["A", "dog", "waits", "."]
    assert cli("parse", run, "--input", toy_treebank).status == 0
    assert cli("parse", run, "--input", toy_treebank, "--tokenize").refuses("would do nothing")
