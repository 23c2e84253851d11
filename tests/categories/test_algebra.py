import pytest
from hypothesis import given
from hypothesis import strategies as st

from cgilightning.categories.algebra import (
    MAX_NESTING,
    Functor,
    Primitive,
    is_modifier,
    parse_category,
    tree_label,
    unrefined,
    unrefined_label,
)
from cgilightning.errors import UserError

S, NP = Primitive("S"), Primitive("NP")
VERB_PHRASE = Functor(S, NP, forward=False)

categories = st.recursive(
    st.sampled_from(["0", "17", "S", "S[dcl]", "NP-SBJ", "명사", "a", "b"]).map(Primitive),
    lambda parts: st.builds(Functor, parts, parts, st.booleans()),
    max_leaves=12,
)


@pytest.mark.parametrize(
    "text", [r"S\NP/NP", r"(S\NP)/NP", r" { S \ NP } / (NP) ", "{{S-aNP}-bNP}", "S-aNP-bNP"]
)
def test_spellings_of_a_transitive_verb(text):
    assert parse_category(text) == Functor(VERB_PHRASE, NP, forward=True)


def test_only_a_complex_argument_is_grouped():
    adverb = Functor(VERB_PHRASE, VERB_PHRASE, forward=False)
    assert str(adverb) == r"S\NP\(S\NP)"
    assert tree_label(adverb) == r"S\NP\{S\NP}"


def test_refinements_are_dropped():
    verb = parse_category(r"S[1]\NP[0]/NP[2][pl]")
    assert unrefined(verb) == Functor(VERB_PHRASE, NP, forward=True)
    assert unrefined_label(r"S[1]\NP[0]/{S[dcl]\NP[10]}") == r"S\NP/{S\NP}"
    assert unrefined(Primitive("[3]")) == Primitive("[3]")


@given(categories)
def test_a_label_is_unrefined_as_its_category_is(category):
    assert unrefined_label(tree_label(category)) == tree_label(unrefined(category))


def test_a_modifier_yields_what_it_takes_whatever_the_refinements():
    assert is_modifier(parse_category(r"S[1]\NP[0]/(S[2]\NP[3])"))
    assert not any(is_modifier(parse_category(text)) for text in ["N", "NP/N", r"S\NP/(S/NP)"])


@given(categories)
def test_round_trip(category):
    assert {parse_category(str(category)), parse_category(tree_label(category))} == {category}


@given(st.text("01S(){}[]/\\-ab \n", max_size=12))
def test_any_text_is_read_stably_or_refused_in_one_line(text):
    try:
        category = parse_category(text)
    except UserError as error:
        assert "\n" not in str(error)
    else:
        assert parse_category(str(category)) == category


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "expected a name or an opening bracket, found the end"),
        ("S/", "found the end"),
        ("S//NP", "found '/'"),
        ("(S/NP}", r"expected a slash or '\)', found '}'"),
        ("S/NP)", r"expected a slash, found '\)'"),
        ("S NP", "expected a slash, found 'NP'"),
        ("S[dcl", r"found '\['"),
    ],
)
def test_mistakes_are_named(text, cause):
    with pytest.raises(UserError, match=cause):
        parse_category(text)


@pytest.mark.parametrize(
    "nest", [lambda n: "0" + "/0" * n, lambda n: "0/(" * (n - 1) + "0/0" + ")" * (n - 1)]
)
def test_nesting_limit(nest):
    assert str(parse_category(nest(MAX_NESTING))) == nest(MAX_NESTING)
    for depth in (MAX_NESTING + 1, 1_000_000):
        with pytest.raises(UserError, match="limit of 100"):
            parse_category(nest(depth))
