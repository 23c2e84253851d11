"""Parses written for other programs: CoNLL-U, and LaTeX's forest."""

import unicodedata
from collections.abc import Container, Iterable
from functools import lru_cache

from cgilightning.categories.dependencies import dependencies, has_applications
from cgilightning.corpus.labels import NO_PARSE
from cgilightning.corpus.tree import Tree, unescape
from cgilightning.display.latex import latex_text
from cgilightning.errors import UserError

ONLY_CATEGORIAL = "only a categorial grammar's trees have heads, which CoNLL-U needs"

_ROUND = str.maketrans("{}", "()")


def conllu_text(trees: Tree | Iterable[Tree | None], common: Container[str] | None) -> str:
    """The text of a CoNLL-U file. Sentences are numbered from 1; one without words is skipped."""
    numbered = enumerate([trees] if isinstance(trees, Tree) else trees, 1)
    parses = {number: tree for number, tree in numbered if tree}
    derived = [tree for tree in parses.values() if tree.children and tree.label != NO_PARSE]
    if derived and not has_applications(derived):
        raise UserError(ONLY_CATEGORIAL)
    return "".join(f"{conllu_sentence(tree, number, common)}\n" for number, tree in parses.items())


def conllu_sentence(tree: Tree, number: int, common: Container[str] | None) -> str:
    """Its lines, without the blank one that must follow them."""
    leaves = tree.preterminals()
    words = [unescape(word) for word in tree.words()]
    lines = [f"# sent_id = {number}", f"# text = {' '.join(words)}"]
    rows = zip(words, leaves, *dependencies(tree, common), strict=True)
    for position, (word, leaf, head, relation, tag) in enumerate(rows, 1):
        category = "_" if leaf.label == NO_PARSE else leaf.label.translate(_ROUND)
        lines.append(f"{position}\t{word}\t_\t{tag}\t{category}\t_\t{head}\t{relation}\t_\t_")
    return unicodedata.normalize("NFC", "\n".join(lines) + "\n")


def to_forest(tree: Tree) -> str:
    """One line for a LaTeX document that has `\\usepackage[linguistics]{forest}`."""
    parts: list[str] = []
    stack: list[Tree | None] = [tree]
    while stack:
        if (node := stack.pop()) is None:
            parts.append("]")
            continue
        parts.append(f" [{_content(node.label.translate(_ROUND))}")
        if node.word is not None:
            parts.append(f" [{_content(unescape(node.word))}]")
        stack += [None, *node.children[::-1]]
    return rf"\begin{{forest}}{''.join(parts)} \end{{forest}}"


@lru_cache(maxsize=2**16)
def _content(text: str) -> str:
    """Braces keep forest from reading a comma or an equals sign as the start of an option."""
    return text if text.isalnum() else f"{{{latex_text(text)}}}"
