"""Random corpora, written in each format by the test's own code, come back as they were."""

import contextlib
import csv
import io
import json
import random

import pytest

from cgilightning.corpus.formats import FORMAT_CHOICES
from cgilightning.corpus.tree import Tree
from cgilightning.errors import UserError

WORDS = "the owl hoots I A 3.5 and/or x_y naïve 犬 n't , ; ? \" & U.S. well-fed Ann"


def random_tree(generator, depth=0):
    if depth > 3 or (depth and generator.random() < 0.4):
        word = generator.choice(WORDS.split())
        return Tree(generator.choice(["NN", "VBZ", "DT"]), (), word)
    children = [random_tree(generator, depth + 1) for _ in range(generator.randint(2, 3))]
    return Tree(generator.choice(["S", "NP", "VP"]), tuple(children))


def nested(leaf, phrase, between=" "):
    def write(tree, position):
        if tree.word:
            return leaf.format(tag=tree.label, word=tree.word, position=next(position))
        return phrase.format(
            tree.label, between.join(write(each, position) for each in tree.children)
        )

    return lambda trees: "\n".join(write(tree, iter(range(1000))) for tree in trees)


def flat(leaf, between, after):
    return lambda trees: after.join(
        between.join(leaf.format(each.word, each.label) for each in tree.preterminals())
        for tree in trees
    )


def records(trees):
    return [{"id": number, "text": " ".join(tree.words())} for number, tree in enumerate(trees)]


def delimited(**dialect):
    def write(trees):
        text = io.StringIO()
        csv.writer(text, **dialect).writerows([["id", "text"], *map(dict.values, records(trees))])
        return text.getvalue()

    return write


# What each keeps, and how it is written.
WRITERS = {
    "penn": ("trees", nested("({tag} {word})", "({} {})", "\n  ")),
    "lemmas": ("trees", nested("({tag} {word} {word})", "({} {})")),
    "lemma nodes": ("trees", nested("({tag} {word} (lemma {word}))", "({} {})")),
    "words in brackets": ("trees", nested("({tag} ({word}))", "({} {})")),
    "square": ("trees", nested("[{tag} {word}]", "[{} {}]")),
    "qtree": ("trees", nested("[.{tag} {word} ]", "[.{} {} ]")),
    "forest": ("trees", nested("[{tag} [{{{word}}}]]", "[{} {}]")),
    "sinica": ("trees", nested("Head:{tag}:{word}", "{}({})", "|")),
    "ccgbank": ("trees", nested("(<L {tag} X X {word} {tag}>)", "(<T {} 0 2> {} )")),
    "discbracket": ("trees", nested("({tag} {position}={word})", "({} {})")),
    "by hand": ("brackets", nested("{word}", "({1})")),
    "by hand, square": ("brackets", nested("{word}", "[{1}]")),
    "slashes": ("tags", flat("{}/{}", " ", "\n")),
    "underscores": ("tags", flat("{}_{}", " ", "\n")),
    "vertical": ("tags", flat("{}\t{}", "\n", "\n\n")),
    "text": ("words", flat("{}", " ", "\n")),
    "csv": ("words", delimited()),
    "semicolons": ("words", delimited(delimiter=";", quoting=csv.QUOTE_ALL)),
    "tsv": ("words", delimited(delimiter="\t")),
    "json": ("words", lambda trees: json.dumps(records(trees), indent=1)),
    "json lines": ("words", lambda trees: "\n".join(map(json.dumps, records(trees)))),
}


@pytest.mark.parametrize("name", WRITERS)
def test_round_trip(read, name):
    kept, write = WRITERS[name]
    for seed in range(15):
        generator = random.Random(seed)
        trees = [random_tree(generator) for _ in range(generator.randint(3, 12))]
        corpus = read(write(trees))
        assert corpus.sentences == [tree.words() for tree in trees]
        if kept == "trees":
            assert corpus.trees == trees
        elif kept == "brackets":
            for ours, theirs in zip(corpus.trees, trees, strict=True):
                assert [span[:2] for span in ours.spans()] == [span[:2] for span in theirs.spans()]
        elif kept == "tags":
            assert corpus.tags == [[leaf.label for leaf in tree.preterminals()] for tree in trees]


@pytest.mark.parametrize("format", FORMAT_CHOICES)
def test_damaged_files_are_read_soundly_or_refused(read, format):
    generator = random.Random(0)
    tree = Tree(
        "S", (Tree("NP", (Tree("DT", (), "an"), Tree("NN", (), "owl"))), Tree("V", (), "naps"))
    )
    samples = [
        *(write([tree] * 2) for _, write in WRITERS.values()),
        "( (S (NN Owls) (. .))\n  (ID 1))\n(CODE x)\n(S (NN Rain))\n",
        ";; a\n(S (NP 비/NNC+가/PCA)\n   (VP *T*-1 오/VV + 다/EFN) ./SFN)\n",
        "@Begin\n@Participants:\tMOT Mother\n*MOT:\t<an owl> [/] an o:wl@c +...\n%mor:\tn|owl\n",
        "# a\n1\tOwls\t_\t_\t_\t_\t0\t_\t_\t_\n\n",
    ]
    debris = [*'()()\n\t /*+;#0:[]<>&@",{}|=\\', "", "", "(ID ", "#!#!", "/*", "\n*", "\x15"]
    for _ in range(1500 if format == "auto" else 150):
        characters = list(generator.choice(samples))
        for _ in range(generator.randint(1, 5)):
            characters[generator.randrange(len(characters))] = generator.choice(debris)
        with contextlib.suppress(UserError):
            corpus = read("".join(characters), format=format, drop_punctuation=len(characters) % 2)
            assert all(word.split() == [word] for words in corpus.sentences for word in words)
            if corpus.trees:
                assert [tree.words() for tree in corpus.trees] == corpus.sentences
            if corpus.tags:
                assert list(map(len, corpus.tags)) == list(map(len, corpus.sentences))
