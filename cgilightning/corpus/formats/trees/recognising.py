"""Tell labelled trees from text that has brackets in it."""

import re
from collections.abc import Iterator
from itertools import islice

from cgilightning.corpus.formats.base import Evidence
from cgilightning.corpus.formats.trees.dialects import BLOCK_COMMENTS, COMMENT, INDEX

_BLOCK_COMMENT = "|".join(
    rf"{re.escape(start)}(?s:.*?)(?:{re.escape(end)}|\Z)" for start, end in BLOCK_COMMENTS.items()
)
_TOKEN = re.compile(rf"^(?:{COMMENT}|{_BLOCK_COMMENT}|{INDEX})|([()]|[^\s()]+)", re.MULTILINE)
_TOKENS_WEIGHED = 2000

# Shapes spell each word as w.
_FLAT = re.compile(r"(\(+)w(w+)\)+")
_NESTED = re.compile(r"\(w?(?:\(.*?)?\(ww")
_WORDS_FIRST = re.compile(r"\(ww+(?:\(ww|\Z)")
# The start of a tree, or the (()) that some parsers write where they fail.
_WORDLESS = re.compile(r"(?:\(w?)+|\(\(\)\)")


def recognise(sample: str) -> Evidence:
    for_trees = for_text = 0
    for tokens in _outermost_groups(sample):
        weight = _weight_as_tree(tokens)
        if not for_text and weight > 1:
            return Evidence.CLEAR
        for_trees += weight
        for_text += not weight
    # Trees may follow a title, and a remark in brackets may look like a tree of one word.
    if for_trees > 2 * for_text:
        return Evidence.LIKELY
    return Evidence.NONE if for_text else Evidence.WEAK


def _outermost_groups(sample: str) -> Iterator[list[str]]:
    """The tokens of each outermost bracket, and each word outside brackets."""
    group: list[str] = []
    depth = 0
    for token in islice(
        filter(None, (match[1] for match in _TOKEN.finditer(sample))), _TOKENS_WEIGHED
    ):
        group.append(token)
        depth += (token == "(") - (token == ")")
        if depth <= 0:
            yield group
            group, depth = [], 0
    if group:
        yield group


def _weight_as_tree(tokens: list[str]) -> int:
    """0 for text, 1 for what may be either, and more for what is surely a tree."""
    shape = "".join(token if token in ("(", ")") else "w" for token in tokens)
    if flat := _FLAT.fullmatch(shape):
        depth = len(flat[1])
        is_leaf = len(flat[2]) == 1 or "/" in tokens[depth + 1]
        return is_leaf and not _is_wordlike(tokens[depth])
    label = next((token for token in tokens[:3] if token != "("), "")
    if _NESTED.match(shape):
        is_nested_remark = _is_wordlike(label) and ")w" in shape
        return 0 if is_nested_remark else len(tokens)
    if _WORDS_FIRST.match(shape) and label.isupper() and not _is_wordlike(label):
        return len(tokens) if "/" in tokens[2] else 1
    return bool(_WORDLESS.fullmatch(shape)) and not _is_wordlike(label)


def _is_wordlike(label: str) -> bool:
    """Whether this is likelier the first word of a remark than a label."""
    letters = label.rstrip(",:").replace("'", "").replace("’", "")
    return letters.isalpha() and (label == "I" or (len(letters) > 1 and not letters.isupper()))
