"""Trees in other notations than the Penn Treebank's, and tagged text."""

import pytest

from cgilightning.corpus.reader import read_corpus
from cgilightning.errors import UserError

OWL = "(S (NP (D the) (N owl)) (VP (V hoots)))"


def brackets(tree):
    """A tree as people bracket by hand, with the labels that are not X."""
    if tree.word:
        return tree.word
    return f"({' '.join([tree.label] * (tree.label != 'X') + list(map(brackets, tree.children)))})"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("((the dog) (wants (the ball)))", None),
        ("((the dog) wants (the ball))", None),
        ("(the (dog (wants it)))", None),
        ("(I (see (a dog)))", None),
        ("((THE DOG) (WANTS (THE BALL)))", None),
        ("((NATO left) (at noon) .)", None),
        ("((犬 が) (走る 。))", None),
        ("((NP the dog) (wants (NP the ball)))", None),
        ("(the dog sleeps)\n(we wait)", None),
        ("((the) (dog))", "(the dog)"),
        ("((Ann) ((saw) (Bo)))", "(Ann (saw Bo))"),
        ("( ( the dog )\n  ( wants it ) )", "((the dog) (wants it))"),
        ("[[the dog] [wants it]]", "((the dog) (wants it))"),
        ("(the dog) (wants (the ball))", "((the dog) (wants (the ball)))"),
        ("1. ((a dog) ran)\n2. ((a cat) sat)", "((a dog) ran)\n((a cat) sat)"),
        ("# mine\n((a dog) ran)\n\nwe wait", "((a dog) ran)\n(we wait)"),
    ],
)
def test_brackets_without_labels(read, text, expected):
    corpus = read(text)
    assert "\n".join(map(brackets, corpus.trees)) == (expected or text)
    assert corpus.sentences == [tree.words() for tree in corpus.trees]


def test_saying_trees_does_not_make_labels_of_words(lines):
    assert lines("((the dog) (wants (the ball)))", format="trees") == ["the dog wants the ball"]


def test_words_that_may_be_labels_are_asked_about(lines):
    text = "(put (the ball) (on (the table)))"
    with pytest.raises(UserError, match="--format trees for labels, or --format brackets"):
        lines(text)
    assert lines(text, format="brackets") == ["put the ball on the table"]
    assert lines("(clause (article the) (name owl))\n" * 5)[0] == "the owl"


def test_partial_brackets_are_marks_only_if_the_caller_says_so(read, tmp_path, caplog):
    text = "(the dog) wants (the ball)\n[NP The dog's toy], it -LRB-too-RRB-\nwe wait"
    assert read(text).trees is None
    assert "--format brackets" in caplog.text
    trees = read_corpus(tmp_path / "corpus", brackets_are_marks=True).trees
    assert list(map(brackets, trees))[::2] == ["((the dog) wants (the ball))", "(we wait)"]
    assert trees[1].words()[-1] == "(too)"
    tree = read(text[:50], format="brackets", tokenize=True, drop_punctuation=True).trees[1]
    assert brackets(tree) == "((NP The dog 's toy) it)"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[S [NP [D the] [N owl]] [VP [V hoots]]]", OWL),
        ("(1) [S [NP [D the]\n [N owl]] [VP [V hoots]]]", OWL),
        ("\\Tree [.S [.NP [.D the ] [.N \\textit{owl} ] ]\n[.VP [.V hoots ] ] ]", OWL),
        (
            "% mine\n\\begin{forest}\n[S [NP$_i$ [D [the]] [N [{owl}, name=a]]]\n"
            "  [VP [V [hoots]]]]\n\\end{forest}",
            OWL,
        ),
        ("[S [NP [the owl, roof]] [V [hoots]]]", "(S (NP (X the) (X owl)) (V hoots))"),
        ("\\Tree [.S \\qroof{the owl}.NP [.V hoots ] ]", "(S (NP (X the) (X owl)) (V hoots))"),
        ("[S [N f(x)] [. .]]", "(S (N f-LRB-x-RRB-) (. .))"),
        (
            "#1:1.[7] S(agent:NP(Head:Nab:貓)|Head:VA4:睡)#。(PERIODCATEGORY)",
            "(S (NP (Nab 貓)) (VA4 睡) (PUNCT 。))",
        ),
        ("S(theme:NP(Head:Nab:貓)|Head:Head:VA4[+A]:睡)", "(S (NP (Nab 貓)) (VA4[+A] 睡))"),
        (
            "ID=a.1 PARSER=GOLD NUMPARSE=1\n(<T S[dcl] 1 2> (<L NP CD CD 0 NP>) "
            "(<L (S\\NP)/NP VB VB is (S\\NP_1)/NP_2>) )",
            "(S[dcl] (NP 0) ({S\\NP}/NP is))",
        ),
        ("(S (VP (V 0=can) (V 2=hoot)) (N 1=owls))", "(S (V can) (N owls) (V hoot))"),
        (
            "(S (VP (V 1) (V 3)) (N 0) (, 2))\towls can , hoot",
            "(S (N owls) (VP (V can) (, ,) (V hoot)))",
        ),
        ("(S (SYM 2=two) (N owls))", "(S (SYM 2=two) (N owls))"),
    ],
)
def test_other_notations(read, text, expected):
    assert list(map(str, read(text).trees)) == [expected]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("((a dog) ran)\n((a cat sat)\n((an owl) hoots)", ":2: unbalanced"),
        ("((a dog) ran)\n((a cat] sat)", ":2: unbalanced"),
        ("[S [N owls] [V hoot]]\n[S [N owls]", ":2: unbalanced"),
        ("(S (N 0=owls) (V 1=hoot))\n(S (N 0=owls) (V 2=hoot))", ":2: each leaf"),
        ("ID=1\n(<T S 0 1> (<L N owls>) )", ":2: a CCGbank node"),
        ("NP(Head:Nab:貓)\nNP(貓)", ":2: a Sinica tree"),
        ("the/DT owl/NN hoots/VBZ\nan/DT owl naps/VBZ", ":2: 'owl' is not of the form word/TAG"),
        ("the\tDT\nowl\tNN\n\nan\tDT\nowl\nnaps\tVBZ", ":5: expected a word in 2 columns"),
    ],
)
def test_faults_are_located(read, text, cause):
    with pytest.raises(UserError, match=cause):
        read(text)


@pytest.mark.parametrize(
    "text",
    [
        "The/DT 1/2/CD ,/, owl/NN\n\nRain/NN ./.",
        "My corpus\nThe/DT 1\\/2/CD ,/, owl/NN\nRain/NN ./.",
        "The_DT 1/2_CD ,_, owl_NN\nRain_NN ._.",
        "The#DT 1/2#CD ,#, owl#NN\nRain#NN .#.",
        "1\tThe|DT 1/2|CD ,|, owl|NN\n2\tRain|NN .|.",
        "The|the|DT 1/2|1/2|CD ,|,|, owl|owl|NN\nRain|rain|NN .|.|.",
        "\tThe/dt 1/2/cd ,/, owl/nn\n\tRain/nn ./.",
        "The\tDT\n1/2\tCD\n,\t,\nowl\tNN\n\n\nRain\tNN\n.\t.\n",
        "My own corpus\nThe dt\n1/2 cd\n, ,\nowl nn\n \nRain nn\n. .",
        "word\ttag\nThe\tDT\n1/2\tCD\n,\t,\nowl\tNN\n\t\nRain\tNN\n.\t.\n",
        "-DOCSTART- -X- O\n\nThe DT B\n1/2 CD I\n, , O\nowl NN I\n\nRain NN B\n. . O",
        "# a\n1\tThe\tthe\tDT\n2\t1/2\t1/2\tCD\n3\t,\t,\t,\n4\towl\towl\tNN\n"
        "\n1\tRain\train\tNN\n2\t.\t.\t.",
        '<doc id="a">\n<s>\nThe\tDT\n1/2\tCD\n,\t,\nowl\tNN\n</s>\n'
        "<s>\nRain\tNN\n.\t.\n</s>\n</doc>",
    ],
)
def test_tagged_text(read, text):
    corpus = read(text)
    assert corpus.sentences == [["The", "1/2", ",", "owl"], ["Rain", "."]]
    assert [" ".join(tags).upper() for tags in corpus.tags] == ["DT CD , NN", "NN ."]
    assert [len(tags) for tags in read(text, drop_punctuation=True).tags] == [3, 1]


def test_a_word_a_line(read, lines):
    assert lines("Owls\nhoot\n.\n\nRain\nfalls\n.") == ["Owls hoot .", "Rain falls ."]
    assert lines("Owls\tNNS\n.\tSENT\nRain\tNN\n!\tSENT") == ["Owls .", "Rain !"]
    assert (
        lines("1-2 Del _\n1 De ADP\n2 el DET\n3 #sol NOUN\n\n1 Sí INTJ\n2 . PUNCT")[0]
        == "De el #sol"
    )
    bank = "Owls\towl\tCON\tnp\nhoot\thoot\tENS\ts\\np\n"
    assert read(bank).tags == [["np", "s\\np"]]
    corpus = read(bank, column="2", tag_column="3")
    assert (corpus.sentences, corpus.tags) == ([["owl", "hoot"]], [["CON", "ENS"]])


def test_lines_that_may_be_sentences_are_not_joined_in_silence(lines, caplog):
    assert len(lines("1 owls hoot\n2 rain falls\n3 we wait\n\n4 dogs run\n5 cats sit")) == 5
    assert lines("yes\nno\nup\nmore\n\n" * 10)[0] == "yes no up more"
    assert "read as a word a line" in caplog.text


@pytest.mark.parametrize(
    "text",
    [
        "a b\n" + "a b c\n" * 40,
        "A B C\nA D C\n" * 20,
        "a b c\na b c\n\n" * 20,
        "DT NN VBZ\nPRP VBD RB\n\n" * 20,
    ],
    ids=["short first", "capitals", "blocks", "tags"],
)
def test_an_artificial_language_s_sentences_of_one_length_stay_sentences(lines, text, caplog):
    assert lines(text) == list(filter(None, text.splitlines()))
    assert not caplog.messages


def test_a_supertagger_s_categories(read):
    corpus = read("Owls|NNS|NP see|VBP|(S[dcl]\\NP)/NP it|PRP|NP")
    assert corpus.sentences == [["Owls", "see", "it"]]
    assert corpus.tags == [["NP", "(S[dcl]\\NP)/NP", "NP"]]


def test_tagged_morphemes(read):
    text = "비/NNG+가/JKS 오/VV+다/EF+./SF"
    assert read(text).sentences == [["비가", "오다", "."]]
    assert read(text, morphemes=True).tags == [["NNG", "JKS", "VV", "EF", "SF"]]
