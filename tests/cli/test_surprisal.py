import csv
import io
import json
import math
import subprocess
import sys
from pathlib import Path

import pytest

import cgilightning
from cgilightning.corpus.vocabulary import Vocabulary
from cgilightning.evaluation.kneser_ney import KneserNey
from cgilightning.runs.metrics import format_metrics

COLUMNS = ["sentence", "position", "word", "surprisal", "unknown"]


@pytest.fixture
def table(cli, tiny_run, tmp_path):
    def run(text, *options, name="input.txt"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        status, out, err = cli("surprisal", tiny_run, "--input", tmp_path / name, *options)
        assert status == 0, err
        return list(csv.DictReader(io.StringIO(out), delimiter="\t"))

    return run


def column(rows, name):
    return [row[name] for row in rows]


def numbers(rows, name="surprisal"):
    return [float(cell or "nan") for cell in column(rows, name)]


def test_a_row_for_each_word_and_each_end(table, tiny_run):
    rows = table("the dog sleeps .\n\nThe zebra\n")
    assert list(rows[0]) == COLUMNS
    assert [tuple(row[name] for name in COLUMNS if name != "surprisal") for row in rows[4:]] == [
        ("1", "5", "</s>", "FALSE"),
        ("3", "1", "The", "FALSE"),
        ("3", "2", "zebra", "TRUE"),
        ("3", "3", "</s>", "FALSE"),
    ]
    [analysis] = cgilightning.analyse(tiny_run, ["The zebra"])
    mass = cgilightning.load_parser(tiny_run).parser.members[0].generation.mass
    expected = math.log2(mass) - analysis.log_probability / math.log(2)
    assert sum(numbers(rows[5:])) == pytest.approx(expected, abs=1e-3)


def test_python_gives_the_same_rows(table, tiny_run, tmp_path):
    rows = table("the dog sleeps .\n\nthe zebra\n", "--entropy", "--split", "--trigram")
    options = {"entropy": True, "split": True, "trigram": True}
    for text in (["the dog sleeps .", "", ["the", "zebra"]], tmp_path / "input.txt"):
        found = cgilightning.surprisal(tiny_run, text, **options)
        assert list(found[0]) == list(rows[0])
        assert column(found, "sentence") == [1] * 5 + [3] * 3
        for name in ("surprisal", "syntactic", "lexical", "entropy", "trigram"):
            assert column(found, name) == pytest.approx(numbers(rows, name), abs=1e-5, nan_ok=True)


def test_the_trigram_learns_from_the_runs_own_sentences(table, tiny_run, toy_treebank):
    sentences = cgilightning.read_corpus(toy_treebank).sentences
    model = KneserNey(Vocabulary.learn(sentences, min_count=2), sentences, 3)
    expected = model.log_probabilities([["the", "zebra", "sleeps"]]) / -math.log(2)
    assert numbers(table("the zebra sleeps", "--trigram"), "trigram") == pytest.approx(
        expected, abs=1e-5
    )


@pytest.mark.parametrize(
    ("options", "sizes"),
    [([], [2, 2, 1, 2, 3, 1]), (["--split-clitics", "--drop-punctuation"], [1, 2, 0, 2, 1, 1])],
)
def test_rows_can_follow_the_typed_words(table, options, sizes):
    text = "\"The dog's -- can't sleep!\""
    tokens = iter(table(text, "--tokenize", "--entropy", *options))
    rows = table(text, "--as-typed", "--entropy", *options)
    assert column(rows, "word") == ['"The', "dog's", "'--", "can't", 'sleep!"', "</s>"]
    for row, size in zip(rows, sizes, strict=True):
        parts = [next(tokens) for _ in range(size)]
        assert float(row["surprisal"]) == pytest.approx(sum(numbers(parts)), abs=1e-4)
        assert (row["unknown"] == "TRUE") == ("TRUE" in column(parts, "unknown"))
        assert not parts or row["entropy"] == parts[-1]["entropy"]
    assert next(tokens, None) is None


def test_a_tables_columns_are_carried(table, tiny_run, tmp_path):
    text = 'item,sentence,condition\n7,the dog,"a,b"\n8,sleeps,=1+1\n'
    rows = table(text, "--keep-columns", name="items.csv")
    assert list(rows[0]) == ["item", "sentence.1", "condition", *COLUMNS]
    assert column(rows, "item") == ["7", "7", "7", "8", "8"]
    assert column(rows, "condition")[2:4] == ["a,b", "'=1+1"]
    assert list(cgilightning.surprisal(tiny_run, tmp_path / "items.csv")[0]) == list(rows[0])


def test_awkward_words_keep_their_rows(table):
    rows = table('the " NA "a" =SUM(A1) # -1 \\ dog', "--format", "text")
    assert column(rows, "word")[1:-2] == ['"', "NA", '"a"', "'=SUM(A1)", "#", "-1", "\\"]


def test_a_mixture_of_unlike_grammars(tiny_run, tiny_pcfg_run):
    def probability(runs):
        return 2 ** -sum(column(cgilightning.surprisal(runs, ["the zebra sleeps ."]), "surprisal"))

    mean = (probability(tiny_run) + probability(tiny_pcfg_run)) / 2
    assert probability([tiny_run, tiny_pcfg_run]) == pytest.approx(mean, rel=1e-6, abs=0)


def test_refusals(cli, tiny_run, toy_treebank):
    assert cli("surprisal", tiny_run, toy_treebank).refuses("put --input before it")
    tsg = Path(__file__).parents[1] / "runs/version1/tsg"
    assert cli("surprisal", tsg, "--input", toy_treebank).refuses("cannot predict words")


def test_a_pipe_is_answered_at_once_and_without_torch(tiny_run):
    program = (
        "import sys; from cgilightning.cli.main import main; "
        "sys.exit(main(sys.argv[1:]) or 'torch' in sys.modules)"
    )
    command = [sys.executable, "-c", program, "surprisal", tiny_run, "--trigram"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(b"the dog\n")
        process.stdin.flush()
        lines = [process.stdout.readline() for _ in range(4)]
        process.stdin.close()
        assert process.wait() == 0
    assert lines[-1].startswith(b"1\t3\t</s>\t")


def test_held_out_perplexities_stand_beside_the_ngrams(train_tiny, tmp_path):
    sentences = ["we see them .", "the zebra sleeps ."]
    (tmp_path / "test.txt").write_text("\n".join(sentences))
    settings = {"categories.primitives": 2, "categories.depth": 1, "trainer.max_epochs": 1}
    run = train_tiny("paper-fast", settings | {"data.test": tmp_path / "test.txt"})
    metrics = json.loads((run / "metrics.json").read_text())
    test, rows = metrics["test"], cgilightning.surprisal(run, sentences, trigram=True)
    bits = column(rows, "trigram")
    assert test["ngrams"]["trigram"] == pytest.approx(
        {"perplexity": 2 ** (sum(bits) / 8), "known_perplexity": 2 ** (sum(bits[:5]) / 4)}
    )
    [known] = cgilightning.analyse(run, sentences[:1])
    assert test["known_sentences"] == 1
    assert test["known_perplexity"] == pytest.approx(math.exp(-known.log_probability / 4), rel=1e-4)
    assert "ngrams" not in metrics
    bigram = test["ngrams"]["bigram"]
    [line] = [line for line in format_metrics(metrics).splitlines() if "bigram" in line]
    assert line.split()[-2:] == [f"{value:.1f}" for value in bigram.values()]


def test_python_follows_typed_words_too(tiny_run):
    words = ["Where's", "the", "fox?"]
    rows = cgilightning.surprisal(tiny_run, [" ".join(words), words], as_typed=True)
    tokens = column(cgilightning.surprisal(tiny_run, ["Where 's the fox ?"]), "surprisal")
    assert column(rows, "word") == [*words, "</s>"] * 2
    expected = [sum(tokens[:2]), tokens[2], sum(tokens[3:5]), tokens[5]]
    assert column(rows, "surprisal") == pytest.approx(expected * 2)


@pytest.mark.parametrize("kind", ["categorial", "pcfg"])
def test_a_run_of_the_first_release_predicts(kind):
    run = Path(__file__).parents[1] / "runs/version1" / kind
    rows = cgilightning.surprisal(run, ["we see them ."], trigram=True, entropy=True, split=True)
    assert math.isfinite(sum(column(rows, "surprisal") + column(rows, "trigram")))
