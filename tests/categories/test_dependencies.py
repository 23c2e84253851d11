import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cgilightning import UserError, read_corpus, to_conllu, to_forest
from cgilightning.categories.algebra import Functor, parse_category, tree_label
from cgilightning.categories.dependencies import dependencies
from cgilightning.corpus.tree import Tree


def derived(text):
    """The derivation of `[the:NP/N dog:N] barks:S\\NP`, with every phrase's category filled in."""
    stack = [[]]
    for token in re.findall(r"[^\s<>]+|[<>]", f"<{text}>"):
        if token == "<":
            stack.append([])
        elif token == ">":
            left, right = stack.pop()
            first, second = (parse_category(part.label) for part in (left, right))
            is_forward = isinstance(first, Functor) and first.forward and first.argument == second
            assert is_forward or (second.argument == first and not second.forward)
            result = (first if is_forward else second).result
            stack[-1].append(Tree(tree_label(result), (left, right)))
        else:
            word, category = token.split(":")
            stack[-1].append(Tree(tree_label(parse_category(category)), (), word))
    return stack[0][0]


def links(tree):
    words = tree.words()
    heads, relations, _ = dependencies(tree)
    return " ".join(
        f"{relation}({words[head - 1]},{word})"
        for word, head, relation in zip(words, heads, relations, strict=True)
        if head
    )


def mirrored(tree):
    def turned(category):
        if not isinstance(category, Functor):
            return category
        return Functor(turned(category.result), turned(category.argument), not category.forward)

    label = tree_label(turned(parse_category(tree.label)))
    return Tree(label, tuple(map(mirrored, tree.children[::-1])), tree.word)


WITHOUT_COORDINATION = {
    r"<<the:NP/N <old:N/N fox:N>> <sees:S\NP/NP us:NP>> .:S\S": (
        "det(fox,the) amod(fox,old) nsubj(sees,fox) obj(sees,us) punct(sees,.)"
    ),
    r"we:NP <can:S\NP/(S\NP) <sit:S\NP/PP <on:PP/NP it:NP>>>": (
        "nsubj(sit,we) aux(sit,can) case(it,on) obl(sit,it)"
    ),
    r"<<give:S\NP/NP/NP me:NP> tea:NP> !:S\(S\NP)": "iobj(give,me) obj(give,tea) punct(give,!)",
    r"<sleep:S\NP <at:S\NP\(S\NP)/NP noon:NP>> .:S\(S\NP)": (
        "case(noon,at) obl(sleep,noon) punct(sleep,.)"
    ),
    r"<<Ida:NP 's:NP/N\NP> <cup:N <of:N\N/NP tea:NP>>> fell:S\NP": (
        "nmod(cup,Ida) case(Ida,'s) nsubj(fell,cup) case(tea,of) nmod(cup,tea)"
    ),
    r"<if:S/S/S <it:NP rains:S\NP>> <we:NP stay:S\NP>": (
        "mark(rains,if) nsubj(rains,it) advcl(stay,rains) nsubj(stay,we)"
    ),
    r"<did:S/(S\NP)/NP you:NP> go:S\NP": "dep(go,did) nsubj(go,you)",
    r"tea:NP <with:NP\NP/NP milk:NP>": "dep(milk,with) dep(tea,milk)",
    r"men:N <who:N\N/(S\NP) sing:S\NP>": "mark(sing,who) acl(men,sing)",
    r"<very:N/N/(N/N) big:N/N> dog:N": "advmod(big,very) amod(dog,big)",
    r"<«:S/S/NP »:NP> yes:S": "punct(yes,«) punct(yes,»)",
    r"<a:0/1 b:1> <c:0\0/2 d:2>": "dep(a,b) dep(d,c) dep(a,d)",
}


@pytest.mark.parametrize(("text", "expected"), WITHOUT_COORDINATION.items())
def test_content_words_govern_in_either_word_order(text, expected):
    assert links(derived(text)) == expected
    assert links(mirrored(derived(text))).split() == expected.split()[::-1]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (r"a:N <and:N\N/N <b:N <or:N\N/N c:N>>>", "cc(b,and) conj(a,b) cc(c,or) conj(a,c)"),
        (r"<a:N to:N/N\N> <<b:N ya:N/N\N> c:N>", "cc(a,to) conj(a,b) cc(b,ya) conj(a,c)"),
        (r"a:N <,:N\N/N b:N>", "punct(b,,) conj(a,b)"),
        (r"a:S <but:S\S/S b:S>", "cc(b,but) conj(a,b)"),
    ],
)
def test_the_first_conjunct_heads_a_coordination(text, expected):
    assert links(derived(text)) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (r"Ella:NP <<ha:S\NP/NP/(S\NP/NP) visto:S\NP/NP> Lugo:NP>", "PRON AUX VERB PROPN"),
        (r"Niños:NP <<están:S\NP/(S\NP) jugando:S\NP> hoy:S\NP\(S\NP)>", "NOUN AUX VERB ADV"),
        (r"<12:NP/N gatos:N> <comen:S\NP/NP pescado:NP>", "NUM NOUN VERB NOUN"),
        (r"¿:S/S <Ella:NP canta:S\NP>", "PUNCT PRON VERB"),
        (r"a:0/1 b:1", "X X"),
    ],
)
def test_a_word_gets_the_usual_tag_of_its_category(text, expected):
    assert dependencies(derived(text), common={"ella", "lugo"}).tags == expected.split()


def test_a_tag_gives_its_relation():
    tree = derived(r"<12:NP/NP <gatos:NP macho:NP\NP>> <duermen:S\NP hoy:S\NP\(S\NP)>")
    assert dependencies(tree, set()).relations == ["nummod", "nsubj", "nmod", "root", "advmod"]
    assert dependencies(tree).tags[1] == "X"  # nothing says that it is no pronoun


labels = st.sampled_from(
    ["?", "S[1]", "NP", "N", "N/N", r"N\N/N", r"N/N\N", r"N\N", r"S\NP", r"S/{S\NP}", r"NP/NP\NP"]
)
any_tree = st.recursive(
    st.builds(Tree, labels, word=st.sampled_from(["a", "."])),
    lambda trees: st.builds(Tree, labels, st.lists(trees, min_size=1, max_size=3).map(tuple)),
)


@given(any_tree)
def test_any_tree_gives_one_root_no_cycle_and_no_mark_that_heads_a_word(tree):
    heads, words = dependencies(tree).heads, tree.words()
    assert heads.count(0) == 1
    for word in range(1, len(words) + 1):
        assert "a" not in words or words[heads[word - 1] - 1] == "a" or not heads[word - 1]
        for _ in words:
            word = word and heads[word - 1]
        assert word == 0


def test_conllu_keeps_words_and_categories_and_reads_back(tmp_path):
    tree = derived(r"<-LRB-:NP[1]/NP[1] <#:NP[1]/N café:N>> naps:S\NP[1]")
    tree.preterminals()[2].word = "cafe\u0301"
    text = to_conllu([None, tree])
    assert text.replace("\t", " ").split("\n") == [
        "# sent_id = 2",
        "# text = ( # café naps",
        "1 ( _ PUNCT NP[1]/NP[1] _ 3 punct _ _",
        "2 # _ DET NP[1]/N _ 3 det _ _",
        "3 café _ NOUN N _ 4 nsubj _ _",
        r"4 naps _ VERB S\NP[1] _ 0 root _ _",
        *("", ""),
    ]
    (tmp_path / "out").write_text(text, encoding="utf-8")
    assert read_corpus(tmp_path / "out").heads == [[3, 3, 4, 0]]
    with pytest.raises(UserError, match="only a categorial grammar"):
        to_conllu(Tree("N0", (Tree("T0", word="a"), Tree("T1", word="b"))))


def test_a_forest_reads_back(tmp_path):
    tree = derived(r"<the:NP[1]/N 5%:N> naps:S[0]\NP[1]")
    (tmp_path / "tree.tex").write_text(to_forest(tree))
    assert read_corpus(tmp_path / "tree.tex").trees == [tree]


def test_forest_keeps_text_as_text():
    assert to_forest(derived(r"5%,x=]:S/(S\NP[1]) \bye:S\NP[1]")) == (
        r"\begin{forest} [S [{S/(S\textbackslash{}NP{[}1{]})} [{5\%,x={]}}]]"
        r" [{S\textbackslash{}NP{[}1{]}} [{\textbackslash{}bye}]]] \end{forest}"
    )
