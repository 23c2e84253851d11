"""Whatever a corpus is annotated with, in the one form that is scored."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate

from cgilightning.corpus.labels import NO_TAG
from cgilightning.corpus.punctuation import is_punctuation_leaf
from cgilightning.corpus.reader import Corpus
from cgilightning.corpus.tree import Tree, collector_paused
from cgilightning.errors import UserError
from cgilightning.evaluation.spans import Forest

Annotation = Sequence[Tree] | Corpus

NEEDS_ANNOTATION = "scoring needs bracketed trees, dependencies or tags"


def is_annotated(corpus: Corpus) -> bool:
    return bool(corpus.trees or corpus.heads or corpus.tags)


def has_phrases(given: Annotation) -> bool:
    return not isinstance(given, Corpus) or bool(given.trees or given.heads)


def with_subtrees(corpus: Corpus) -> Corpus:
    """A corpus of dependencies gains trees, whose phrases are its subtrees."""
    if corpus.trees or not corpus.heads:
        return corpus
    with collector_paused():
        return replace(corpus, trees=list(map(subtrees, _leaves(corpus), corpus.heads)))


def forest_of(given: Annotation) -> Forest:
    """A sentence that has only tags is one flat phrase."""
    if not isinstance(given, Corpus):
        return Forest.of(given)
    if not is_annotated(given):
        raise UserError(f"{NEEDS_ANNOTATION}, and the corpus has none")
    trees = with_subtrees(given).trees or [Tree(NO_TAG, tuple(each)) for each in _leaves(given)]
    return Forest.of(trees, given.heads)


def _leaves(corpus: Corpus) -> list[list[Tree]]:
    tags = corpus.tags or [[NO_TAG] * len(words) for words in corpus.sentences]
    return [
        [Tree(tag, (), word) for word, tag in zip(*pair, strict=True)]
        for pair in zip(corpus.sentences, tags, strict=True)
    ]


def subtrees(leaves: list[Tree], heads: list[int]) -> Tree:
    """A word and its descendants are a phrase, labelled with its tag, if they have no gap.

    Marks make no gap, and are left outside at the edges: treebanks disagree on where they attach.
    """
    is_word = [not is_punctuation_leaf(leaf) for leaf in leaves]
    words_before = [0, *accumulate(is_word)]
    below: list[list[int]] = [[] for _ in range(len(leaves) + 1)]
    for word, head in enumerate(heads, 1):
        below[head].append(word)
    top_down = list(below[0])
    for word in top_down:
        top_down += below[word]

    size = [0, *map(int, is_word)]
    start = [0, *(position if kept else len(leaves) for position, kept in enumerate(is_word))]
    end = [0, *(position if kept else 0 for position, kept in enumerate(is_word, 1))]
    spans = []
    for word in reversed(top_down):
        if 1 < size[word] == words_before[end[word]] - words_before[start[word]]:
            spans.append((start[word], end[word], leaves[word - 1].label))
        head = heads[word - 1]
        size[head] += size[word]
        start[head], end[head] = min(start[head], start[word]), max(end[head], end[word])
    whole = [] if spans and spans[-1][:2] == (0, len(leaves)) else [(0, len(leaves), "ROOT")]
    tree = Tree.of_spans(leaves, [*whole, *reversed(spans)])
    assert tree is not None
    return tree
