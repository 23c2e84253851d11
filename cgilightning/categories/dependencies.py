"""The dependencies of a derivation, as Universal Dependencies draws them: content words govern.

Heads follow from the categories alone, and from which words are spelled as punctuation. A part of
speech is the one that a category most often stands for.
"""

from __future__ import annotations

from collections.abc import Container, Iterable
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from cgilightning.categories.algebra import (
    Category,
    Functor,
    Primitive,
    category_of,
    is_modifier,
)
from cgilightning.corpus.punctuation import is_punctuation
from cgilightning.corpus.spelling import normalise
from cgilightning.corpus.tree import Tree

S, NP, N, PP = map(Primitive, ["S", "NP", "N", "PP"])
VERB_PHRASES = (Functor(S, NP, forward=False), Functor(S, NP, forward=True))
_NOMINAL = (NP, N)
_DETERMINERS = (Functor(NP, N, forward=False), Functor(NP, N, forward=True))


class Dependencies(NamedTuple):
    """For each word: its head, counted from 1 or 0 for the root; its relation; its UPOS."""

    heads: list[int]
    relations: list[str]
    tags: list[str]


class Role(Enum):
    """What a functor does. Only a predicate governs its argument."""

    PREDICATE = auto()
    MODIFIER = auto()
    DETERMINER = auto()
    ADPOSITION = auto()
    SUBORDINATOR = auto()
    AUXILIARY = auto()
    CONJUNCTION = auto()
    # A conjunction's category that is also an adposition's or a subordinator's. It gets their
    # heads, which differ only in head-final languages, where they are by far the commoner.
    LINKER = auto()


_TAG_OF_ROLE = {
    Role.DETERMINER: "DET",
    Role.ADPOSITION: "ADP",
    Role.SUBORDINATOR: "SCONJ",
    Role.CONJUNCTION: "CCONJ",
}
_RELATION_OF_TAG = {
    "DET": "det",
    "ADP": "case",
    "SCONJ": "mark",
    "CCONJ": "cc",
    "AUX": "aux",
    "ADJ": "amod",
    "ADV": "advmod",
}
_RELATION_TO_NOUN = {"NUM": "nummod", "NOUN": "nmod", "PROPN": "nmod"}


def role_of(functor: Functor) -> Role:
    """Of an unrefined functor."""
    result, argument = functor.result, functor.argument
    if result == argument:
        return Role.MODIFIER
    if result == Functor(argument, argument, not functor.forward):
        is_plain = argument in (N, PP) or _is_named_functor(argument)
        return Role.CONJUNCTION if is_plain else Role.LINKER
    if result == PP or result in _DETERMINERS or is_modifier(result):
        if argument in (*_NOMINAL, PP):
            return Role.ADPOSITION
        return Role.SUBORDINATOR if argument in (S, *VERB_PHRASES) else Role.AUXILIARY
    if functor in _DETERMINERS:
        return Role.DETERMINER
    if argument in VERB_PHRASES and result in (S, *VERB_PHRASES):
        return Role.AUXILIARY
    return Role.PREDICATE


def _is_named_functor(category: Category) -> bool:
    return isinstance(category, Functor) and _final_result(category) in (S, NP, N, PP)


def _final_result(category: Category) -> Category:
    while isinstance(category, Functor):
        category = category.result
    return category


class Application(NamedTuple):
    functor: Functor
    role: Role


@lru_cache(maxsize=2**16)
def application(left_label: str, right_label: str) -> Application | None:
    """The functor of two sisters, unrefined. It is on the left if it looks forward.

    Where a tree is no derivation, a functor that alone looks towards its sister will do.
    """
    left, right = category_of(left_label), category_of(right_label)
    pairs = [
        (functor, sister)
        for functor, sister, forward in [(left, right, True), (right, left, False)]
        if isinstance(functor, Functor) and functor.forward == forward
    ]
    if len(pairs) > 1:
        pairs = [(functor, sister) for functor, sister in pairs if functor.argument == sister]
    return Application(pairs[0][0], role_of(pairs[0][0])) if pairs else None


def has_applications(trees: Iterable[Tree]) -> bool:
    """Whether these are derivations in a categorial grammar, and not trees of another kind."""
    pairs = (node.children for tree in trees for node in tree.nodes() if len(node.children) == 2)
    return any(application(left.label, right.label) for left, right in pairs)


class _Phrase(NamedTuple):
    head: int  # counted from 0
    is_punctuation: bool = False
    marked_by: Role | None = None  # the role of its function word, such as the "of" of "of tea"
    is_word: bool = False  # perhaps with modifiers
    # Its head's dependents that pass to a new head: an auxiliary's subject, a mark's fellow marks,
    # and a conjunct's later conjuncts.
    arguments: tuple[int, ...] = ()
    conjuncts: tuple[int, ...] = ()


def dependencies(tree: Tree, common: Container[str] | None = None) -> Dependencies:
    """One head for each word, and one root. What cannot be guessed is `dep` and `X`.

    `common` has the commonest words of the language, which tell pronouns from nouns.
    """
    leaves = tree.preterminals()
    first = next((leaf for leaf in leaves if not is_punctuation(leaf.word or "")), None)
    tags = [_tag(leaf, leaf is first, common) for leaf in leaves]
    found = Dependencies([0] * len(leaves), ["root"] * len(leaves), tags)
    position = len(leaves)
    phrases: list[_Phrase] = []
    for node in reversed(list(tree.nodes())):
        if node.word is not None:
            position -= 1
            phrases.append(_Phrase(position, found.tags[position] == "PUNCT", is_word=True))
            continue
        parts = [phrases.pop() for _ in node.children]
        applied = application(*(each.label for each in node.children)) if len(parts) == 2 else None
        if applied and not any(part.is_punctuation for part in parts):
            phrase = _apply(found, applied, *parts)
        else:
            phrase = _join(found, parts)
            if applied and applied.role is Role.CONJUNCTION:  # a comma, say
                phrase = phrase._replace(marked_by=applied.role)
        phrases.append(phrase)
    return found


def _tag(leaf: Tree, is_first: bool, common: Container[str] | None) -> str:
    word = leaf.word or ""
    if is_punctuation(word):
        return "PUNCT"
    if word[:1].isdigit() and word[-1].isdigit():
        return "NUM"
    if isinstance(tag := _tag_of_label(leaf.label), str):
        return tag
    if common is None:
        return "X"
    if len(word) > 1 and word[0].isupper() and not is_first:
        return "PROPN"
    return tag.if_common if normalise(word) in common else "NOUN"


class _NounOrName(NamedTuple):
    """The tag of a category whose words are nouns or names, unless they are very common."""

    if_common: str


@lru_cache(maxsize=2**12)
def _tag_of_label(label: str) -> str | _NounOrName:
    category = category_of(label)
    if not isinstance(category, Functor):
        return _NounOrName("PRON") if category == NP else "NOUN" if category == N else "X"
    role, argument = role_of(category), category.argument
    if role is Role.MODIFIER:
        return _tag_of_modifier(category)
    if role is Role.PREDICATE:
        return {"S": "VERB", "N": "NOUN"}.get(str(_final_result(category)), "X")
    if role is Role.LINKER and argument == S:
        return "CCONJ" if category.forward else "SCONJ"
    if role is Role.AUXILIARY and argument in VERB_PHRASES:
        return "AUX"
    return _TAG_OF_ROLE.get(role, "X")


def _tag_of_modifier(modifier: Functor) -> str | _NounOrName:
    modified = modifier.argument
    if not isinstance(modified, Functor):
        return _NounOrName("X") if modified == NP else "ADJ" if modified == N else "X"
    if is_modifier(modified):
        return "ADV"
    verb_phrase = modified if modified in VERB_PHRASES else modified.result
    if isinstance(verb_phrase, Functor) and verb_phrase in VERB_PHRASES:
        # An auxiliary most often stands between the subject and the verb.
        return "AUX" if modifier.forward != verb_phrase.forward else "ADV"
    return "X"


def _attach(found: Dependencies, word: int, head: int, relation: str) -> None:
    found.heads[word], found.relations[word] = head + 1, relation


def _join(found: Dependencies, parts: list[_Phrase]) -> _Phrase:
    """Without a functor, the first part that is no punctuation heads, as in UD's flat phrases."""
    head = next((part for part in parts if not part.is_punctuation), parts[0])
    for part in parts:
        if part is not head:
            # A mark that headed other marks hands them on.
            for word in (part.head, *part.arguments) if part.is_punctuation else [part.head]:
                _attach(found, word, head.head, "punct" if part.is_punctuation else "dep")
    if head.is_punctuation:
        marks = [word for part in parts for word in (part.head, *part.arguments)]
        return head._replace(arguments=tuple(marks[1:]))
    return head


def _apply(found: Dependencies, applied: Application, left: _Phrase, right: _Phrase) -> _Phrase:
    category, role = applied
    functor, argument = (left, right) if category.forward else (right, left)
    if role is Role.PREDICATE:
        _attach(found, argument.head, functor.head, _argument_relation(category))
        return _Phrase(functor.head, arguments=(*functor.arguments, argument.head))

    if role is Role.MODIFIER and functor.marked_by is Role.CONJUNCTION:
        later = (right.head, *right.conjuncts)
        for word in later:
            _attach(found, word, left.head, "conj")
        return argument._replace(head=left.head, conjuncts=(*left.conjuncts, *later))

    relation = _dependent_relation(category, functor, found.tags[functor.head])
    _attach(found, functor.head, argument.head, relation)
    if role is Role.MODIFIER:
        return argument
    if role is Role.AUXILIARY:
        for word in functor.arguments:
            found.heads[word] = argument.head + 1
    return _Phrase(argument.head, marked_by=role, conjuncts=argument.conjuncts)


def _argument_relation(predicate: Functor) -> str:
    result, argument = predicate.result, predicate.argument
    is_verb, is_noun = _final_result(result) == S, _final_result(result) in _NOMINAL
    if is_noun:
        return "nmod" if argument in (*_NOMINAL, PP) else "acl" if argument == S else "dep"
    if is_verb and argument in _NOMINAL:
        if not isinstance(result, Functor) or result.argument in VERB_PHRASES:
            return "nsubj"
        return "iobj" if result.result in VERB_PHRASES and result.argument == NP else "obj"
    if is_verb and argument in (PP, S, *VERB_PHRASES):
        return "obl" if argument == PP else "ccomp" if argument == S else "xcomp"
    return "dep"


def _dependent_relation(category: Functor, functor: _Phrase, tag: str) -> str:
    """Of a functor that depends on its argument."""
    is_of_noun = category.argument in _NOMINAL
    if functor.marked_by is Role.ADPOSITION:
        return "nmod" if is_of_noun else "obl"
    if functor.marked_by is Role.SUBORDINATOR:
        return "acl" if is_of_noun else "advcl"
    if functor.marked_by is Role.LINKER and category.argument == S:
        return "advcl" if category.forward else "conj"
    if not functor.is_word:
        return "dep"
    return _RELATION_OF_TAG.get(tag) or (_RELATION_TO_NOUN.get(tag, "dep") if is_of_noun else "dep")
