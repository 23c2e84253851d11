import json
import math
import random
from collections import Counter

import pytest

from cgilightning.corpus.options import ReadOptions
from cgilightning.corpus.reader import read_corpus
from cgilightning.corpus.tree import Tree
from cgilightning.errors import UserError
from cgilightning.evaluation.scoring import Scorer, evaluate, format_summary

GOLD = "(ROOT (S (NP-SBJ (DT The) (NN fox)) (VP (VBZ mends) (NP (DT a) (NN kite))) (. .)))"
RIGHT = "(0 (t the) (1 (t fox) (2 (t mends) (3 (t a) (4 (t kite) (t .))))))"
UNPUNCTUATED = "(0 (t the) (1 (t fox) (2 (t mends) (3 (t a) (t kite)))))"
KEYS = ("recall", "precision", "f1")


def brackets(scores):
    return pytest.approx(tuple(scores[key] for key in KEYS))


def test_paper_counts_the_root_and_a_span_left_one_word_wide(trees):
    scores = evaluate(trees(GOLD), trees(RIGHT))
    assert brackets(scores) == (3 / 4, 3 / 5, 6 / 9)
    assert scores["recall_by_label"] == {"NP": 0.5, "ROOT": 1, "VP": 1}
    assert (scores["homogeneity"], scores["rh"], scores["labels"]) == pytest.approx((1, 0.75, 5))


def test_paper_with_punctuation_kept(trees):
    assert brackets(evaluate(trees(GOLD), trees(RIGHT), keep_punctuation=True)) == (
        1 / 4,
        1 / 5,
        2 / 9,
    )


def test_equal_spans_pair_outermost_first(trees):
    gold = trees("(ROOT (VP (VB sit) (RB still)) (. !))")
    scores = evaluate(gold, trees("(0 (t sit) (t still) (t !))"))
    assert scores["recall_by_label"] == {"ROOT": 1, "VP": 0}


def test_homogeneity_and_v_measure(trees):
    gold = trees(*(f"({label} (X a) (X b))" for label in "AABC"))
    parses = trees(*(f"({label} (X a) (X b))" for label in "0001"))
    # H(gold) is 1.5 bits, and label 0 leaves H(2/3, 1/3) three times in four.
    homogeneity = 1 - 0.75 * (math.log2(3) - 2 / 3) / 1.5
    scores = evaluate(gold, parses)
    assert scores["homogeneity"] == pytest.approx(homogeneity)
    assert scores["v_measure"] == pytest.approx(2 * homogeneity / (homogeneity + 1))


def test_kim_skips_short_sentences_and_scores_empty_sets(trees):
    flat, nested = "(S (X a) (X b) (X c))", "(S (X a) (S (X b) (X c)))"
    short = "(S ($ $) (CD 5) (. .))"
    gold, parses = trees(GOLD, flat, flat, nested, short), trees(RIGHT, flat, nested, flat, short)
    scores = evaluate(gold, parses, "kim")
    assert scores["sentences"] == 4
    assert scores["sentence_f1"] == pytest.approx((2 / 3 + 1 + 0 + 0) / 4)
    assert brackets(scores) == (2 / 4, 2 / 4, 2 / 4)


def random_tree(words, generator):
    if len(words) == 1 and generator.random() < 0.8:
        return Tree("," if words[0] == "," else "X", word=words[0])
    cuts = generator.sample(range(1, len(words)), min(len(words) - 1, generator.randrange(3)))
    edges = [0, *sorted(cuts), len(words)]
    parts = [words[edges[index] : edges[index + 1]] for index in range(len(cuts) + 1)]
    return Tree(generator.choice("ABC"), tuple(random_tree(part, generator) for part in parts))


def covered_words(tree):
    """For each distinct phrase of several tokens, the positions of its words."""
    words = tree.words()
    extents = {(start, end) for start, end, _ in tree.spans() if end - start > 1}
    covered = [tuple(i for i in range(*extent) if words[i] != ",") for extent in extents]
    return Counter(filter(None, covered))


@pytest.mark.parametrize("seed", range(5))
def test_random_trees_against_counting_by_sentence(seed):
    generator = random.Random(seed)
    sentences = [generator.choices("ab,", k=generator.randint(1, 9)) for _ in range(60)]
    gold, parses = ([random_tree(words, generator) for words in sentences] for _ in range(2))
    matched = expected = predicted = 0
    sentence_f1 = []
    for words, first, second in zip(sentences, gold, parses, strict=True):
        ours, theirs = covered_words(first), covered_words(second)
        matched += (ours & theirs).total()
        expected += ours.total()
        predicted += theirs.total()
        if (length := len(words) - words.count(",")) > 1:
            a, b = ({span for span in side if 1 < len(span) < length} for side in (ours, theirs))
            sentence_f1.append(2 * len(a & b) / (len(a) + len(b)) if a or b else 1)
    summary = Scorer(gold).summary(parses)
    assert summary["recall"] == pytest.approx(matched / expected)
    assert summary["precision"] == pytest.approx(matched / predicted)
    assert summary["sentence_f1"] == pytest.approx(sum(sentence_f1) / len(sentence_f1))


def test_a_summary_holds_both_protocols_and_prints_them(trees):
    summary = json.loads(json.dumps(Scorer(trees(GOLD)).summary(trees(RIGHT))))
    assert summary["baselines"]["final_punctuation_right"]["corpus_f1"] == pytest.approx(2 / 3)
    titles, _, parses, right, *_ = (
        line.replace("|", "").split() for line in format_summary(summary).splitlines()
    )
    assert " ".join(titles) == "paper protocol kim protocol"
    assert " ".join(parses) == "parses 0.750 5 1.000 1.000 0.750 0.600 0.667 0.667 0.667"
    assert " ".join(right) == "right branching - - - - 0.750 0.600 0.667 0.667 0.667"


@pytest.mark.parametrize("tree", ["(S (X hello))", "(S (. ?) (. !))"])
def test_a_corpus_without_phrases_scores_zero(trees, tree):
    summary = Scorer(trees(tree)).summary(trees(tree))
    assert (summary["f1"], summary["rh"], summary["sentence_f1"]) == (0, 0, 0)
    assert "nan" not in format_summary(summary)


def test_a_tree_deeper_than_python_recurses():
    tree = leaf = Tree("X", word="a")
    for _ in range(3000):
        tree = Tree("S", (leaf, tree))
    assert Scorer([tree]).summary([tree])["baselines"]["right_branching"]["f1"] == 1


def test_parses_without_punctuation_meet_gold_trees_without_it(trees):
    scores = evaluate(trees("(S (. ?) (. !))", GOLD), trees(UNPUNCTUATED))
    assert brackets(scores) == (3 / 4, 3 / 4, 3 / 4)
    assert scores["baselines"]["right_branching"]["f1"] == scores["f1"]
    assert evaluate(trees(GOLD), trees(RIGHT), options=ReadOptions(drop_punctuation=True)) == scores


@pytest.mark.parametrize("parse", ["(0 (t Ida) (t ') (t 5))", "(0 (t Ida) (t $) (t 5))"])
def test_punctuation_may_have_been_dropped_by_tag_or_by_spelling(trees, parse):
    gold = trees("(S (NNP Ida) (POS ') ($ $) (CD 5) (. .))")
    assert evaluate(gold, trees(parse))["f1"] == 1


def test_case_and_bracket_spellings_are_no_mismatch():
    gold = Tree("S", (Tree("X", word="É"), Tree("X", word="-LRB-")))
    parse = Tree("0", (Tree("1", word="e\u0301"), Tree("1", word="(")))
    assert evaluate([gold], [parse])["f1"] == 1


@pytest.mark.parametrize(
    ("parses", "cause"),
    [
        ([RIGHT], "2 gold trees but 1 parses"),
        ([RIGHT, RIGHT.replace("kite", "drum")], "sentence 2 differs at word 5.*'kite'.*'drum'"),
        ([RIGHT, UNPUNCTUATED], "sentence 2 differs at word 6.*no more words"),
        ([UNPUNCTUATED, UNPUNCTUATED.replace("fox", "crow")], "sentence 2 differs at word 2"),
    ],
)
def test_parses_that_do_not_line_up(trees, parses, cause):
    with pytest.raises(UserError, match=cause):
        evaluate(trees(GOLD, GOLD), trees(*parses))


def test_an_unknown_protocol(trees):
    with pytest.raises(UserError, match="paper, kim, evalb"):
        evaluate(trees(GOLD), trees(RIGHT), "parseval")


def test_a_corpus_stands_for_its_trees(toy_treebank, tmp_path):
    corpus = read_corpus(toy_treebank)
    assert evaluate(corpus, corpus) == evaluate(toy_treebank, toy_treebank)
    (tmp_path / "text").write_text("the fox mends a kite .")
    text = read_corpus(tmp_path / "text")
    for gold in (text, text.trees):
        with pytest.raises(UserError, match="the corpus has none"):
            evaluate(gold, corpus)
