"""Tell a file's format from its content."""

import re

from cgilightning.corpus.dialects import BLOCK_COMMENTS, COMMENT, INDEX

_BLOCK_COMMENT = "|".join(
    rf"{re.escape(start)}(?s:.*?)(?:{re.escape(end)}|\Z)" for start, end in BLOCK_COMMENTS.items()
)
_COMMENTS = re.compile(rf"^(?:{COMMENT}|{_BLOCK_COMMENT}|{INDEX})", re.MULTILINE)
_CHAT = re.compile(
    r"\s*(?:@(?:UTF8|Begin)\s*$|@(?:PID|Font|Languages|Participants):|\*\w+:\t)", re.M
)
_CONLLU = re.compile(r"\s*1(?:-\d+)?(?:\t[^\t\n]*){9}$", re.MULTILINE)
_TOKEN = re.compile(r"\n|[()]|[^\s()]+")
_WORDLIKE = re.compile(r"[^\W\d_][^\W\dA-Z_'’]*(?:['’]?[^\W\dA-Z_])+[,:]?")
SAMPLE_LENGTH = 8000


def detect_format(sample: str) -> tuple[str, bool]:
    """The likeliest format of a file that starts so, and whether more of it could not matter."""
    if _CHAT.match(sample):
        return "chat", True
    content = _COMMENTS.sub("", sample).lstrip()[:SAMPLE_LENGTH]
    if _CONLLU.match(content):
        return "conllu", True
    in_trees = in_text = 0
    for tokens in _groups(content):
        if not _is_tree(tokens):
            in_text += len(tokens)
        elif not in_text and tokens.count("(") > 2:
            return "trees", True
        else:
            in_trees += len(tokens)
    if in_trees > 2 * in_text:
        return "trees", False
    return "text", bool(content) and not content.startswith("(")


def _groups(content: str) -> list[list[str]]:
    """The tokens of each outermost bracket, and of each word outside brackets."""
    groups: list[list[str]] = []
    depth = 0
    for token in _TOKEN.findall(content):
        if token == "\n":
            continue
        if not depth:
            groups.append([])
        groups[-1].append(token)
        depth = max(0, depth + (token == "(") - (token == ")"))
    return groups


def _is_tree(tokens: list[str]) -> bool:
    """Whether the tokens open as a tree does, and not as a remark in brackets does."""
    shape = "".join(token if token in "()" else "w" for token in tokens)
    if flat := re.fullmatch(r"(\(+)w(w+)\)+", shape):
        label = tokens[len(flat[1])]
        return (len(flat[2]) == 1 or "/" in tokens[-len(flat[1]) - 1]) and not _WORDLIKE.fullmatch(
            label
        )
    if re.match(r"\(w?(?:\(w?)*\(ww", shape):
        # With a word for a label and words after an inner bracket, it is a nested remark.
        return not (_WORDLIKE.fullmatch(tokens[1]) and ")w" in shape)
    # A phrase may start with words that have no bracket of their own.
    return (
        bool(re.match(r"\(ww+\(ww", shape)) and tokens[1].isupper() and tokens[1] not in ("I", "A")
    )
