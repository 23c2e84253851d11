import re
from collections import Counter

import nltk
import pytest

from cgilightning.corpus.options import ReadOptions
from cgilightning.corpus.punctuation import is_punctuation_leaf
from cgilightning.corpus.reader import read_corpus
from cgilightning.corpus.summary import summarise
from cgilightning.corpus.tree import escape


@pytest.mark.parametrize(
    ("path", "counts"),
    [
        ("corpora/childes/brown-adam*", (16_689, 102_787, 3_049)),
        ("corpora/childes/brown-eve*", (14_222, 79_175, 1_958)),
        ("expected/eve.predicted.trees.gz", (14_222, 79_175, 1_958)),
        ("corpora/childes/hslld-hv1-er", (2_912, 17_713, 1_270)),
        ("corpora/childes/bates-wh.parsed", (1_800, 10_753, 567)),
        ("corpora/ptb-sample/combined", (3_914, 94_084, 10_947)),
        ("corpora/korean/Jong.010322.linetrees", (150, 707, 255)),
        ("corpora/korean/BGAA0001.test.gold", (148, 4_150, 988)),
        ("corpora/korean/306007.fid.utf8", (37,)),
        ("corpora/japanese", (3_778,)),
    ],
)
def test_published_counts(shared, path, counts):
    summary = summarise(shared / path)
    assert (summary["trees"], summary["tokens"], summary["types"])[: len(counts)] == counts


def test_tagged_words_agree_with_nltk(shared):
    path = shared / "corpora/ptb-sample/combined/wsj_0044.mrg"
    expected = [
        [(word, tag) for word, tag in tree.pos() if tag != "-NONE-"]
        for tree in nltk.Tree.fromstring(f"(FILE {path.read_text()})")
    ]
    assert expected == [
        [(escape(leaf.word), leaf.label) for leaf in tree.preterminals()]
        for tree in read_corpus(path).trees
    ]


@pytest.mark.parametrize(
    ("path", "tags"),
    [
        ("ptb-sample/combined", {",", ".", ":", "``", "''", "-LRB-", "-RRB-"}),
        ("japanese", {"PU", "-LRB-", "-RRB-"}),
        ("korean/Jong.010322.linetrees", {"sf"}),
        ("korean/BGAA0001.test.gold", {"SF", "SP", "SS", "SE", "SO"}),
        ("korean/306007.fid.utf8", {"SFN", "SCM", "SLQ", "SRQ", "SSY"}),
    ],
)
def test_punctuation_is_what_each_treebank_tags_so(shared, path, tags):
    trees = read_corpus(shared / "corpora" / path).trees
    leaves = [leaf for tree in trees for leaf in tree.preterminals()]
    assert not [leaf for leaf in leaves if is_punctuation_leaf(leaf) != (leaf.label in tags)]
    assert not [leaf for leaf in leaves if "*" in leaf.word]


def test_transcripts_give_the_words_of_their_treebank(shared):
    corpus = read_corpus(shared / "corpora/chat", ReadOptions(split_clitics=True))
    words = Counter(word.lower() for sentence in corpus.sentences for word in sentence)
    assert [word for word in words if not re.fullmatch(r"[a-z'_]+|[,.?!]", word)] == []
    treebank = summarise(shared / "corpora/childes/brown-eve*")["commonest"]
    assert len({word for word, _ in words.most_common(30)} & set(treebank)) >= 18


@pytest.mark.parametrize(
    ("pattern", "start", "options"),
    [
        ("cess.tbf", "el presidente del", {"encoding": "latin-1"}),
        ("greynir.gld", "styrkir og sjóðir", {}),
        ("farpahc.psd", "jesu christussa , dáva", {}),
        ("sinica.txt", "一 。", {}),
        ("*.trees", "kami minum teh", {}),
        ("unlabelled.txt", "the dog wants", {}),
        ("[st][qa]*.txt", "the dog sleeps", {}),
        ("[vd]er*", "we wait", {}),
        ("disc.discbracket", "is john rich ?", {}),
        ("*.[ctj]s*", "where is the dog", {}),
        ("prose.txt", "it was late .", {"split_sentences": True}),
    ],
)
def test_files_as_they_are_found(shared, pattern, start, options):
    paths = (shared / "corpora/as-found").glob(pattern)
    firsts = {" ".join(read_corpus(path, ReadOptions(**options)).sentences[0]) for path in paths}
    assert {first.lower()[: len(start)] for first in firsts} == {start}


def test_a_ccg_banks_categories_are_its_tags(shared):
    corpus = read_corpus(shared / "corpora/ccg/german.conll.xz")
    commonest = Counter(tag for tags in corpus.tags for tag in tags).most_common(5)
    assert {"n", "np", "np/n"} <= dict(commonest).keys()
