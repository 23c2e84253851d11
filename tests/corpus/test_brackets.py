import nltk
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cgilightning.corpus.reader import iter_sentences, read_corpus
from cgilightning.corpus.tree import Tree, escape
from cgilightning.errors import UserError

OWLS = "(S (NP (NNS Owls)) (VP (VBP hoot)) (. .))"
RAIN = "(S (NP (NN Rain)) (VP (VBZ falls)))"


def written(corpus):
    return [str(tree) for tree in corpus.trees]


@pytest.mark.parametrize(
    "text",
    [
        f"{OWLS}\n{RAIN}\n",
        f"{OWLS}{RAIN}",
        f"\n\n  {OWLS}\n\n\n  {RAIN}",
        f"{OWLS}\n{RAIN}".replace(" (", "("),
        f"{OWLS}\n{RAIN}".replace(" (", "\n\t("),
        f"{OWLS}\n{RAIN}".replace(" (", "\n("),
        f"{OWLS}\n{RAIN}".replace(" ", "\n"),
        f"{OWLS}\n{RAIN}".replace("(", "( ").replace(")", " )"),
        f"0#!#!{OWLS}\n1#!#!{RAIN}",
        *(f"{n.format(1)}{OWLS}\n{n.format(2)}{RAIN}" for n in ["{}\t", "{}. ", "({}) ", "s_{}\t"]),
        f";; Owls (all of them hoot\n{OWLS}\n# two :)\n  {RAIN}\n// end",
        f"/*\n(S (NN unused))\n*/\n{OWLS}\n/~*\nRain (falls\n*~/\n{RAIN}",
        f"*x*   Copyright (C)   *x*\n<DOC>\n<S ID=1>\n{OWLS}\n</S>\n{RAIN}\n</DOC>",
    ],
)
def test_layout_does_not_matter(read, caplog, text):
    assert written(read(text)) == [OWLS, RAIN]
    assert not caplog.text


def test_sentences_know_their_lines(tmp_path):
    path = tmp_path / "trees"
    path.write_text(f"; note\n{OWLS}\n\n(S\n  (NN Rain))\n  {RAIN} {OWLS}\n(3 word)\n" * 3000)
    expected = [7 * copy + line for copy in range(3000) for line in (2, 4, 6, 6, 7)]
    assert [sentence.line for sentence in iter_sentences(path)] == expected


@pytest.mark.parametrize(
    ("text", "notice"),
    [
        (f"{OWLS}q7\n{RAIN}", "corpus:1: left out stray text between trees: 'q7'"),
        (f"{OWLS}\n{RAIN}q7", "corpus:2: left out stray text"),
        (f"{OWLS}\n\nchecked (by Ann) and (found good)\n{RAIN}", "corpus:3: "),
        (f"My treebank\n{OWLS}\n{RAIN}", "corpus:1: left out stray text"),
        (f"{OWLS})\n{RAIN}", "corpus:1: left out an extra closing bracket"),
        (f"{OWLS}\n)\n{RAIN}", "corpus:2: left out an extra closing bracket"),
        (f"{OWLS}\n{RAIN[:-1]}\n  (PP))", "corpus:3: left out the empty node (PP)"),
        (f"{OWLS}\n(S (-NONE- *))\n{RAIN}", "corpus:2: left out a sentence with no words left"),
    ],
)
def test_small_faults_give_a_notice(read, caplog, text, notice):
    assert written(read(text)) == [OWLS, RAIN]
    assert notice in caplog.text


def test_many_faults_are_totalled(read, caplog):
    read(f"{OWLS})\n" * 50)
    assert len(caplog.messages) == 6
    assert "50 in all" in caplog.messages[-1]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (OWLS[:-1], ":1: unbalanced"),
        ("(S (NP", ":1: unbalanced"),
        (f"{OWLS}\n(S", ":2: unbalanced"),
        (f"{OWLS}\n{RAIN[:-1]}\n{OWLS}", ":2: unbalanced.*line 3"),
        (f"{OWLS[:-1]}\n{RAIN}\n{OWLS})", ":1: unbalanced.*line 2"),
        (f"0#!#!{OWLS[:-1]}\n1#!#!{RAIN})", ":1: unbalanced.*line 2"),
        (f"(\n{OWLS}\n\n(\n{RAIN}))", ":1: unbalanced.*line 4"),
        (f"{OWLS}\n(S (NP (NN Rain)))\n  (VP (VBZ falls)))", ":2: unbalanced.*too early.*line 3"),
        (f"{OWLS}\nRain falls .\nSnow too .", ":2: expected a tree.*--format text"),
        (f"{OWLS}\n/* never closed\n{RAIN}", "comment is never closed"),
    ],
)
def test_uncertain_trees_are_refused(read, caplog, text, cause):
    with pytest.raises(UserError, match=cause):
        read(text)
    assert not caplog.text


def test_words_without_tags_get_one(read, caplog):
    assert written(read("(S (NP the owl) (VP (V saw) us))")) == [
        "(S (NP (X the) (X owl)) (VP (V saw) (X us)))"
    ]
    assert "'the' has no tag" in caplog.text


def test_a_sentence_of_the_greatest_length_may_branch_all_one_way(read):
    text = "(0 (1 w) " * 999 + "(1 w)" + ")" * 999
    assert written(read(text)) == [text]


labels = st.sampled_from(["0", "12", "0/1", "0/{1\\2}", "{0\\1}/2", "S\\NP"])
words = st.sampled_from(
    ["*", "0", "*T*-1", "f(x)", "(", ")", ";;", "#", "a/NN", "é", "犬", "/*", "a\\"]
)
trees = st.recursive(
    st.builds(Tree, labels, st.just(()), words),
    lambda children: st.builds(Tree, labels, st.lists(children, min_size=1, max_size=3).map(tuple)),
    max_leaves=12,
)


@given(st.lists(trees, min_size=1, max_size=4), st.sampled_from([" ", "\n ", "\t"]))
def test_our_own_trees_come_back_and_nltk_reads_them(tmp_path_factory, trees, space):
    path = tmp_path_factory.getbasetemp() / "parses"
    path.write_text("\n\n".join(str(tree).replace(" ", space) for tree in trees), "utf-8")
    assert read_corpus(path).trees == trees
    for tree in trees:
        assert nltk.Tree.fromstring(str(tree)).leaves() == [escape(word) for word in tree.words()]
