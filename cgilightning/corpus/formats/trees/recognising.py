"""Tell labelled trees from text that has brackets in it, and from brackets without labels."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate, compress, islice

from cgilightning.corpus.formats.base import Evidence
from cgilightning.corpus.formats.trees.dialects import BLOCK_COMMENTS, COMMENT, INDEX, NUMBERING
from cgilightning.corpus.labels import is_common_label

_BLOCK_COMMENT = "|".join(
    rf"{re.escape(start)}(?s:.*?)(?:{re.escape(end)}|\Z)" for start, end in BLOCK_COMMENTS.items()
)
_SKIPPED = rf"^(?:{COMMENT}|{_BLOCK_COMMENT}|{INDEX}|{NUMBERING.pattern})"
_TOKEN = re.compile(rf"{_SKIPPED}|([()]|[^\s()]+)", re.MULTILINE)
# The first token in a bracket, and what follows it there: a word, and perhaps more.
_OPENING = re.compile(rf"{_SKIPPED}|\(\s*+([^\s()]++)\s*+([^\s()]*+)\s*+(?=(.?))", re.MULTILINE)
_OPENINGS_WEIGHED = 60
_TOKENS_WEIGHED = 2000

_PLAIN_START = re.compile(r"\s*+(?:\(\s*+)?(?:\([A-Z]\S*+\s++){3,}+[A-Z]?[a-z]")
_LOWERCASE_FIRST = re.compile(r"\([a-z]")

# A shape is the brackets of a tree, with each word or label written as w.
_FLAT = re.compile(r"(\(+)w(w+)\)+")
_NESTED = re.compile(r"\(w?(?:\(.*?)?\(ww")
_WORD_IN_BRACKET = re.compile(r"\(?(?:\(w)+\(w\)")
_WORDS_FIRST = re.compile(r"\(ww+(?:\(ww|\Z)")
_NOT_LABELLED = re.compile(r"\(\(|ww\(|\)w|\(w\)")
_LABEL_SIGNS = re.compile(r"\d|\w[_+.|:]\w|[{\\]|^-|-[A-Z][A-Z]")
# Words that labels are spelled like too, numbers with a point, and initials.
_NO_SIGN = re.compile(r"I|A|lemma|[\W_]+|\d+[.,:]\d+|(?:\w\.)+")
# The start of a tree, or the (()) that some parsers write where they fail.
_WORDLESS = re.compile(r"(?:\(w?)+|\(\(\)\)")


def _is_plain_treebank(sample: str) -> bool:
    """The usual case, told quickly for the sake of folders of many small files."""
    return bool(_PLAIN_START.match(sample)) and not _LOWERCASE_FIRST.search(sample, 0, 2000)


@lru_cache(maxsize=1)
def has_labels(sample: str) -> bool | None:
    """Whether brackets start with labels, rather than with words. None if either may be so."""
    if _is_plain_treebank(sample):
        return True
    matches = (opening.groups() for opening in _OPENING.finditer(sample) if opening[1])
    openings = list(islice(matches, _OPENINGS_WEIGHED))
    firsts = [first for first, second, then in openings if second or then != ")"]
    # In a text of capitals, capitals do not mark a label.
    seconds = [second for _, second, _ in openings if second.lower() != second.upper()]
    is_shouted = bool(seconds) and all(map(str.isupper, seconds))
    votes = [_is_label(first, is_shouted) for first in firsts]
    labels, words = votes.count(True), votes.count(False)
    if not labels and not words:
        return all(_is_label(first, False) is not False for first, _, _ in openings)
    if labels > words:
        # People label some of their brackets and not others: ((NP the dog) (wants it)).
        has_bare_words = any(second and then != ")" for _, second, then in openings)
        return not (
            has_bare_words
            and 6 * words >= len(firsts) > 0.75 * len(openings)
            and all(is_common_label(first) for first in compress(firsts, votes))
        )
    # Labels may be spelled like words, but then every bracket must have one.
    shapes = [_shape(tokens) for tokens in _outermost_groups(sample) if tokens[0] == "("]
    shapes = [shape[1:-1] if _is_wrapper(shape) else shape for shape in shapes]
    regular = [shape for shape in shapes if not _NOT_LABELLED.search(shape)]
    if len(regular) < 0.95 * len(shapes) or 2 * sum(")(" in each for each in regular) < len(shapes):
        return False
    return len(shapes) >= 5 or len(openings) == _OPENINGS_WEIGHED or None


@lru_cache(maxsize=2**10)
def _is_label(token: str, is_shouted: bool) -> bool | None:
    """Whether a token is likelier a label than a word. None if its spelling does not tell."""
    if _NO_SIGN.fullmatch(token):
        return None
    if is_common_label(token) or _LABEL_SIGNS.search(token):
        return True
    return not is_shouted and (token.isupper() or (token[:2].isupper() and token[1:2].isalpha()))


def _shape(tokens: list[str]) -> str:
    return "".join(token if token in ("(", ")") else "w" for token in tokens)


def _is_wrapper(shape: str) -> bool:
    """Whether the outermost bracket holds one other and nothing else."""
    depths = accumulate((token == "(") - (token == ")") for token in shape[1:-2])
    return shape.startswith("((") and all(depths)


def evidence_of_trees(sample: str) -> Evidence:
    if _is_plain_treebank(sample):
        return Evidence.CLEAR
    if "(" not in sample:
        return Evidence.NONE if next(_outermost_groups(sample), None) else Evidence.WEAK
    for_trees = for_text = 0
    for tokens in _outermost_groups(sample):
        weight = _weight_as_tree(tokens) if tokens[0] == "(" else 0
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
    shape = _shape(tokens)
    if flat := _FLAT.fullmatch(shape):
        depth = len(flat[1])
        is_leaf = len(flat[2]) == 1 or "/" in tokens[depth + 1]
        return is_leaf and not _is_wordlike(tokens[depth])
    label = next((token for token in tokens[:3] if token != "("), "")
    if _NESTED.match(shape):
        is_nested_remark = _is_wordlike(label) and ")w" in shape
        return 0 if is_nested_remark else len(tokens)
    if _WORD_IN_BRACKET.match(shape) and label.isupper() and not _is_wordlike(label):
        return len(tokens)
    if _WORDS_FIRST.match(shape) and label.isupper() and not _is_wordlike(label):
        return len(tokens) if "/" in tokens[2] else 1
    return bool(_WORDLESS.fullmatch(shape)) and not _is_wordlike(label)


def _is_wordlike(label: str) -> bool:
    """Whether this is likelier the first word of a remark than a label."""
    letters = label.rstrip(",:").replace("'", "").replace("’", "")
    return letters.isalpha() and (label == "I" or (len(letters) > 1 and not letters.isupper()))
