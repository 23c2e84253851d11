"""The categories of an AB grammar, and their notation."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import lru_cache

from cgilightning.errors import UserError

MAX_NESTING = 100


@dataclass(frozen=True, slots=True)
class Primitive:
    name: str

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True, slots=True)
class Functor:
    """Makes `result` with an `argument` on its right (forward, X/Y) or on its left (X\\Y)."""

    result: Category
    argument: Category
    forward: bool

    def __str__(self) -> str:
        return _spell(self, "(", ")")


Category = Primitive | Functor


def tree_label(category: Category) -> str:
    """The category grouped with braces, so that it can stand in a bracketed tree."""
    return _spell(category, "{", "}")


def unrefined(category: Category) -> Category:
    """The category without its refinements: `S[1]\\NP[0]` becomes `S\\NP`."""
    if isinstance(category, Primitive):
        return Primitive(unrefined_label(category.name))
    return Functor(unrefined(category.result), unrefined(category.argument), category.forward)


def unrefined_label(label: str) -> str:
    """A written category without its refinements. Any other label comes back unchanged."""
    return _REFINEMENTS.sub("", label)


def plain_label(label: str) -> str:
    """In capitals, without refinements or features: `S[dcl]\\NP` and `s:dcl\\np` give `S\\NP`."""
    return _FEATURE.sub("", unrefined_label(label)).upper()


def is_modifier(category: Category) -> bool:
    """Whether it yields what it takes, as `N/N` and `S[1]\\S[2]` do."""
    plain = unrefined(category)
    return isinstance(plain, Functor) and plain.result == plain.argument


def _spell(category: Category, opening: str, closing: str) -> str:
    if isinstance(category, Primitive):
        return category.name
    argument = _spell(category.argument, opening, closing)
    if isinstance(category.argument, Functor):
        argument = opening + argument + closing
    slash = "/" if category.forward else "\\"
    return _spell(category.result, opening, closing) + slash + argument


# Clark and Schuler's files write -a for the backward slash and -b for the forward one.
_IS_FORWARD = {"/": True, "\\": False, "-b": True, "-a": False}
_CLOSING = {"(": ")", "{": "}"}
_NAME_CHARACTER = r"[^\s\x00-\x1f(){}\[\]/\\#]"
_NAME = re.compile(rf"(?:(?!-[ab]){_NAME_CHARACTER}|\[{_NAME_CHARACTER}+\])+")
_REFINEMENTS = re.compile(rf"(?<={_NAME_CHARACTER})(?:\[{_NAME_CHARACTER}+\])+")
_FEATURE = re.compile(rf"(?<={_NAME_CHARACTER}):{_NAME_CHARACTER}*")
_TOKEN = re.compile(rf"-[ab]|{_NAME.pattern}|\S")


def parse_category(text: str) -> Category:
    """Read `S\\NP/NP` (slashes associate to the left), `0/(1\\2)`, `0/{1\\2}` or `{0-a1}`."""
    return _CategoryReader(text).read_until("", open_brackets=0)[0]


@lru_cache(maxsize=2**16)
def category_of(label: str) -> Category:
    """The unrefined category that a tree's label spells. Any other label is a primitive."""
    try:
        return unrefined(parse_category(label))
    except UserError:
        return Primitive(label)


class _CategoryReader:
    """Recursive descent. Each method returns a category and its depth."""

    def __init__(self, text: str) -> None:
        self.text = text.strip()
        self.tokens = _TOKEN.finditer(text)

    def next_token(self) -> str:
        """The next token, or the empty string at the end."""
        match = next(self.tokens, None)
        return match[0] if match else ""

    def read_until(self, closing: str, open_brackets: int) -> tuple[Category, int]:
        self.check_nesting(open_brackets)
        category, depth = self.read_operand(open_brackets)
        while (token := self.next_token()) in _IS_FORWARD:
            argument, argument_depth = self.read_operand(open_brackets)
            category = Functor(category, argument, _IS_FORWARD[token])
            depth = 1 + max(depth, argument_depth)
            self.check_nesting(depth)
        if token != closing:
            raise self.unexpected(token, f"a slash or '{closing}'" if closing else "a slash")
        return category, depth

    def read_operand(self, open_brackets: int) -> tuple[Category, int]:
        token = self.next_token()
        if token in _CLOSING:
            return self.read_until(_CLOSING[token], open_brackets + 1)
        if not _NAME.fullmatch(token):
            raise self.unexpected(token, "a name or an opening bracket")
        return Primitive(token), 0

    def check_nesting(self, depth: int) -> None:
        if depth > MAX_NESTING:
            raise self.refusal(f"it nests deeper than the limit of {MAX_NESTING}")

    def unexpected(self, token: str, expected: str) -> UserError:
        return self.refusal(f"expected {expected}, found {_quote(token) if token else 'the end'}")

    def refusal(self, reason: str) -> UserError:
        return UserError(f"{_quote(self.text)} is not a category: {reason}")


def _quote(text: str) -> str:
    """The start of a text, on one line. repr() would double every backslash."""
    shown = "".join(character if character.isprintable() else " " for character in text[:60])
    return f"'{shown}...'" if len(text) > 60 else f"'{shown}'"
