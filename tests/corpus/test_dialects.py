import pytest

from cgilightning.corpus.labels import base_label
from cgilightning.corpus.punctuation import is_punctuation, is_punctuation_leaf
from cgilightning.corpus.spelling import normalise
from cgilightning.corpus.tree import Tree

PENN_KOREAN = """;;1:1: 비가 (또) 온다 ~.
(S (NP-SBJ 비/NNC+가/PCA)
   (PRN -LRB-/SLQ
        또/ADV
        -RRB-/SRQ)
   (VP (NP *pro*) 오/VV+ㄴ다/EFN)
   ./SFN)
"""


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        pytest.param(
            "( (S (NP-SBJ-1 (CD 0) (SYM *)) (VP (VBD won) (S (NP (-NONE- *-1)) (-NONE- 0)))) )",
            "( (S (NP-SBJ-1 (CD 0) (SYM *)) (VP (VBD won))))",
            id="Penn",
        ),
        pytest.param(
            "(ROOT (WHNP (WP *NULL*)) (NP-<ANIM> (NN owl)) (NP (NONE-A- *T*-1) (-NONE-B *T* -1)))",
            "(ROOT (NP-<ANIM> (NN owl)))",
            id="CHILDES",
        ),
        pytest.param(
            "( (CODE <P_1>))\n( (IP-MAT (CODE {a note}) (NP-SBJ *con*) (VBD sawe) (NUM 0)\n"
            "  (CP-REL (WNP-1 0) (C 0) (NP *T*-1) (VB *)))\n"
            "  (METADATA (AUTHOR (NAME Ann Lee) (BORN 1401))) (ID TALE,1.2))",
            "( (IP-MAT (VBD sawe) (NUM 0)))",
            id="historical",
        ),
        pytest.param(
            "( (IP-MAT (NS-N Uglur-ugla) (VBPI væla-væla) (. .-.)) (ID SAGA,.1))",
            "( (IP-MAT (NS-N Uglur) (VBPI væla) (. .)))",
            id="lemmas",
        ),
        pytest.param(
            "( (IP-MAT (PP (N 梟) (P が)) (NP-SBJ *が*) (CONJ *) (VB 鳴く) (PU 。)) (ID 1_a;JP))",
            "( (IP-MAT (PP (N 梟) (P が)) (VB 鳴く) (PU 。)))",
            id="Keyaki",
        ),
        pytest.param(
            PENN_KOREAN,
            "(S (NP-SBJ (NNC+PCA 비가)) (PRN (SLQ -LRB-) (ADV 또) (SRQ -RRB-)) "
            "(VP (VV+EFN 오ㄴ다)) (SFN .))",
            id="Penn Korean",
        ),
        pytest.param(
            "; 비(雨)가 온다.\n(S\t(NP_SBJ 비/NNG + (/SS + 雨/SH + )/SS + 가/JKS)\n"
            "\t(VP 오/VV + ㄴ다/EF + ./SF))",
            "(S (NP_SBJ (NNG+SS+SH+SS+JKS 비-LRB-雨-RRB-가)) (VP (VV+EF 오ㄴ다) (SF .)))",
            id="Sejong",
        ),
        pytest.param(
            "(S (PUNC () (NN TCP/IP) (NN owls) (PUNC )))",
            "(S (PUNC -LRB-) (NN TCP/IP) (NN owls) (PUNC -RRB-))",
            id="unescaped brackets",
        ),
        pytest.param(
            "( (S (sn (da0 La el) (nc0 lechuza lechuza)) (sn.e *0*)"
            " (Fpa -Fpa- -Fpa-) (vm caza cazar)))",
            "( (S (sn (da0 La) (nc0 lechuza)) (Fpa -LRB-) (vm caza)))",
            id="a lemma after each word",
        ),
        pytest.param(
            "( (META (URL a/b) (COMMENT ))\n (S0 (person_nf Jón Páll (lemma Jón Páll))\n"
            "  (so_0 sefur\n   (lemma sofa) (exp_seg se-fur)) (grm \\()))",
            "( (S0 (person_nf Jón_Páll) (so_0 sefur) (grm -LRB-)))",
            id="lemma nodes",
        ),
        pytest.param(
            "( (IP-MAT (N-N Uglan) (, ,-,) (NPR Norður-Írland) (VB sovið-sova) (. .-.)) (ID A,1))",
            "( (IP-MAT (N-N Uglan) (, ,) (NPR Norður-Írland) (VB sovið) (. .)))",
            id="lemmas on marks",
        ),
        pytest.param(
            "(S (JJ Well-fed-well-fed) (NNS owls-owl) (VBP hoot-hoot))",
            "(S (JJ Well-fed) (NNS owls) (VBP hoot))",
            id="lemmas with hyphens",
        ),
        pytest.param(
            "(S (NP (NNS owls) (,)) (VBP hoot) (.))",
            "(S (NP (NNS owls) (, ,)) (VBP hoot) (. .))",
            id="marks with no tag",
        ),
        pytest.param(
            "(S (NP-SBJ (*)) (NN (burung hantu))\n (SBAR (0) (VB\n  (tidur))) (Z (.)))",
            "(S (NN burung_hantu) (SBAR (VB tidur)) (Z .))",
            id="words in brackets",
        ),
        pytest.param(
            "(s (np (det the) (n owl)) (vp (v hoots)))",
            "(s (np (det the) (n owl)) (vp (v hoots)))",
            id="labels in lowercase",
        ),
        pytest.param(
            "(S (NP THE OWL) (V HOOTS))", "(S (NP (X THE) (X OWL)) (V HOOTS))", id="capitals"
        ),
    ],
)
def test_dialects(read, text, expected):
    corpus = read(text)
    assert [str(tree) for tree in corpus.trees] == [expected]
    assert corpus.sentences == [corpus.trees[0].words()]


def test_morphemes_as_leaves(read):
    (tree,) = read(PENN_KOREAN, morphemes=True, drop_punctuation=True).trees
    assert str(tree) == "(S (NP-SBJ (NNC 비) (PCA 가)) (PRN (ADV 또)) (VP (VV 오) (EFN ㄴ다)))"


def test_punctuation_is_dropped_by_tag(read):
    corpus = read(
        "(S (`` ``) (NP (NNS owls) (POS ')) ($ $) (CD 5) (X (. .)))", drop_punctuation=True
    )
    assert str(corpus.trees[0]) == "(S (NP (NNS owls) (POS ')) (CD 5))"
    assert corpus.account.left_out == {"punctuation marks": 3}


def test_punctuation_by_spelling():
    marks = ". ?! ... -- `` '' ` -LRB- -rcb- ( 。 「 ¿ « … ؟ ।"
    words = "a 's n't 3.5 U.S. $ % & # + 犬"
    assert [mark for mark in marks.split() if not is_punctuation(mark)] == []
    assert [word for word in [*words.split(), ""] if is_punctuation(word)] == []


def test_punctuation_by_tag():
    def is_mark(leaf):
        tag, word = leaf.split()
        return is_punctuation_leaf(Tree(tag, (), word))

    marks = [", Wa", "PU 。", "sf ?", "SP ,", "SFN .", "$( -", "LET !", ". .-.", "0/1 ."]
    words = ["POS '", "SP 吗", "$ $", "NN %", "SYM -", "_ owl", "0/1 owl"]
    assert list(filter(is_mark, marks + words)) == marks


@pytest.mark.parametrize(
    ("label", "base"),
    [
        ("NP-<ANIM>-<THEME-V1>", "NP"),
        ("NP-SBJ=2", "NP"),
        ("NP=2", "NP"),
        ("NP*OBJ", "NP"),
        ("-LRB-", "-LRB-"),
        ("{0-a1}", "{0-a1}"),
        ("0/{1\\2}", "0/{1\\2}"),
        ("", ""),
    ],
)
def test_base_label(label, base):
    assert base_label(label) == base


def test_the_model_sees_one_spelling():
    spellings = ["CAFE\u0301", "N’T", "-LRB-", "Straße"]
    assert list(map(normalise, spellings)) == ["café", "n't", "(", "straße"]
