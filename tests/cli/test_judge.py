import csv
import io
import json
import zipfile

import pytest

import cgilightning

GOOD, BAD = "we see them .", "them . see we"
# One that is right, one that is wrong, one tie, and one with an unknown word that is right.
PAIRS = [(GOOD, BAD), (BAD, GOOD), (GOOD, GOOD.title()), (GOOD, "we see quixotry .")]
FIGURES = {"pairs": 4, "accuracy": 0.625, "ties": 0.25, "unknown": 0.25}


def lines(template, pairs=PAIRS):
    return "".join(template.format(good=good, bad=bad) for good, bad in pairs)


FILES = {
    "zorro.txt": lines("{bad}\n{good}\n"),
    "spaced.txt": lines("{bad}\r\n{good}\r\n\r\n"),
    "double.txt": lines("{bad}\n\n{good}\n\n"),
    "starred.txt": lines("{good}\n*{bad}\n"),
    "starred.tsv": lines("{good}\t* {bad}\n"),
    "blimp.jsonl": lines('{{"sentence_good": "{good}", "sentence_bad": "{bad}", "n": 1}}\n'),
    "bare.tsv": lines("{good}\t{bad}\n"),
    "trailing.tsv": lines("{good}\t{bad}\t\n"),
    "named.csv": "\ufeffUngrammatical;item;Grammatical\n" + lines("{bad};1;{good}\n"),
}


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_figures(name, tiny_run, tmp_path):
    (tmp_path / name).write_bytes(FILES[name].encode())
    scores = cgilightning.judge(tiny_run, tmp_path / name)
    assert scores == FIGURES | {"paradigms": {name.split(".")[0]: FIGURES}}


def test_every_paradigm_counts_the_same(cli, tiny_run, tiny_pcfg_run, tmp_path):
    with zipfile.ZipFile(tmp_path / "pairs.zip", "w") as archive:
        archive.writestr("LICENSE", "one line")
        archive.writestr("first.txt", FILES["zorro.txt"])
        archive.writestr("x.csv", "UID,good,bad\n" + lines("second,{good},{bad}\n", PAIRS[:1]))
    outcome = cli("judge", tiny_run, tiny_pcfg_run, tmp_path / "pairs.zip", "--trigram", "--json")
    scores = json.loads(outcome.out)
    assert list(scores["paradigms"]) == ["first", "second"]
    assert scores["accuracy"] == scores["trigram"] == (0.625 + 1) / 2
    last = cli("judge", tiny_run, tmp_path / "pairs.zip").out.splitlines()[-1]
    assert last.split()[-4:] == ["5", "0.812", "0.125", "0.125"]


def test_typed_pairs_are_tokenized_and_each_can_have_a_row(cli, tiny_run, tmp_path):
    path = tmp_path / "typed.csv"
    path.write_text("item,good,bad\n7,We see them.,See them we.\n")
    [row] = csv.DictReader(
        io.StringIO(cli("judge", tiny_run, path, "--by-pair").out), delimiter="\t"
    )
    assert (row["item"], row["good"], row["unknown"]) == ("7", "We see them .", "FALSE")
    total = sum(each["surprisal"] for each in cgilightning.surprisal(tiny_run, [GOOD]))
    assert float(row["grammar_good"]) == pytest.approx(total, abs=1e-4)
    assert json.loads(cli("judge", tiny_run, path, "--no-tokenize", "--json").out)["unknown"] == 1


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"{BAD}\n{GOOD}\n{BAD}\n", "pairs:3: an odd number of lines"),
        (f"{BAD}\n{GOOD}\n\n{BAD}\n\n{GOOD}\n", "pairs:4: an odd number of lines"),
        (f"good\tbad\n{GOOD}\t{BAD}\n{GOOD}\t\n", "pairs:3: the row has no bad"),
        (f"{GOOD}\t{BAD}\n{GOOD}\t{BAD}\n{GOOD}\n", "pairs:3: the row has no bad"),
        (FILES["blimp.jsonl"] + '{"sentence_good": "a"}\n', "pairs:5: the row has no bad"),
        (FILES["blimp.jsonl"] + '{"sentence_good"\n', "pairs:5: not valid JSON"),
        (f"1\t{GOOD}\t{BAD}\n2\t{GOOD}\t{BAD}\n", "pairs:1: expected the columns 'good' and 'bad'"),
        (f"1\t{GOOD}\n2\t{BAD}\n", "pairs:1: the pair has a number in place of a sentence"),
        (f"one\ttwo\n{GOOD}\t{BAD}\n", "pairs:2: expected the columns 'good' and 'bad'"),
        ("(S (N dog) (V sleeps))\n(S (V sleeps) (N dog))\n", "looks like a corpus"),
        (f"{'a ' * 1001}\n{GOOD}\n", "pairs:1: the sentence is longer than the limit"),
        ("\n", "pairs: the file is empty"),
    ],
)
def test_bad_pairs_get_one_line(text, cause, cli, tiny_run, tmp_path):
    (tmp_path / "pairs").write_text(text)
    outcome = cli("judge", tiny_run, tmp_path / "pairs")
    assert outcome.refuses(cause), outcome.err
