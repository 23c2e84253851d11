"""The trees to be compared, from files or from the caller."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import TypeGuard, cast

from cgilightning.corpus.options import OPTION_NAMES, ReadOptions
from cgilightning.corpus.punctuation import is_punctuation_leaf
from cgilightning.corpus.reader import Corpus, Paths, iter_sentences, path_names, read_corpus
from cgilightning.corpus.tree import Tree
from cgilightning.display.progress import tracked
from cgilightning.errors import UserError
from cgilightning.evaluation.annotation import NEEDS_ANNOTATION, is_annotated

logger = logging.getLogger(__name__)

Trees = Paths | Sequence[Tree]


def _are_trees(given: Trees) -> TypeGuard[Sequence[Tree]]:
    return isinstance(given, list | tuple) and all(isinstance(item, Tree) for item in given)


def unwrapped(given: Trees | Corpus | None) -> Trees:
    """A corpus stands for its trees, which are None if it was text."""
    trees = given.trees if isinstance(given, Corpus) else given
    if trees is None:
        raise UserError("scoring needs bracketed trees, and the corpus has none")
    return trees


def _names(given: Trees) -> list[str]:
    return path_names(cast(Paths, given))


def _no_trees(given: Trees) -> UserError:
    return UserError(f"{', '.join(_names(given))}: scoring needs bracketed trees, and found none")


def load_annotation(
    given: Trees | Corpus | None, options: ReadOptions, are_parses: bool = False
) -> Sequence[Tree] | Corpus:
    """Trees, or a corpus that has trees, dependencies or tags."""
    if isinstance(given, Corpus):
        return given
    if _are_trees(given := unwrapped(given)):
        return given
    names, inherited = _names(given), OPTION_NAMES if are_parses else ()
    corpus = read_corpus(names, options, check_heads=True, inherited=inherited)
    if not is_annotated(corpus):
        raise UserError(f"{', '.join(names)}: {NEEDS_ANNOTATION}, and found none")
    return corpus


def _located(
    given: Trees, options: ReadOptions, by_tags: bool, are_parses: bool = False
) -> list[tuple[int, Tree]]:
    """Trees with the line on which each starts."""
    if _are_trees(given):
        return list(enumerate(given, 1))
    # A parameter file may come with trees too odd to be recognised as such.
    options = replace(options, format="trees") if by_tags and options.format == "auto" else options
    inherited = OPTION_NAMES if are_parses else ()
    read = iter_sentences(_names(given), options, nulls_by_tag=by_tags, inherited=inherited)
    located = [(each.line, each.tree) for each in tracked(read, "reading") if each.tree]
    if not located:
        raise _no_trees(given)
    return located


def load_for_evalb(
    gold: Trees, predicted: Trees, options: ReadOptions, parse_options: ReadOptions, by_tags: bool
) -> tuple[list[Tree], list[Tree | None]]:
    """Gold trees and their parses. With `by_tags`, only its tag makes a leaf a null element.

    Where the counts differ and the gold file has one tree a line, lines are paired, as in evalb:
    a blank line is a sentence with no parse, and several trees on a line are one parse.
    """
    expected = _located(gold, options, by_tags)
    parses = _located(predicted, parse_options, by_tags, are_parses=True)
    gold_trees = [tree for _, tree in expected]
    lines = range(1, len(expected) + 1)
    parse_lines = [line for line, _ in parses]
    pair_lines = (
        len(parses) != len(expected)
        and not _are_trees(predicted)
        and [line for line, _ in expected] == list(lines)
        and parse_lines == sorted(parse_lines)
        and parse_lines[-1] in lines
    )
    if not pair_lines:
        return gold_trees, [tree for _, tree in parses]
    on_line: list[list[Tree]] = [[] for _ in lines]
    for line, tree in parses:
        on_line[line - 1].append(tree)
    return gold_trees, [
        Tree("", tuple(trees)) if len(trees) > 1 else next(iter(trees), None) for trees in on_line
    ]


def without_punctuation(
    gold: list[Tree], parses: list[Tree | None], is_asked_for: bool
) -> tuple[list[Tree], list[Tree | None]]:
    """Drop the words that the gold tags call punctuation, if asked to or if no parse has any."""
    masks = [
        [not is_punctuation_leaf(leaf, currency=True) for leaf in tree.preterminals()]
        for tree in gold
    ]
    if len(gold) != len(parses):
        return gold, parses
    if not is_asked_for:
        pairs = [
            (mask, len(tree.words())) for mask, tree in zip(masks, parses, strict=True) if tree
        ]
        is_dropped = all(sum(mask) == length for mask, length in pairs)
        if not is_dropped or all(all(mask) for mask, _ in pairs):
            return gold, parses
        logger.info("The parses have no punctuation, so it is dropped from the gold trees too.")

    def pruned(tree: Tree | None, is_kept: list[bool]) -> Tree | None:
        if tree is None or len(leaves := tree.preterminals()) != len(is_kept):
            return tree
        return Tree.of_spans(leaves, [(a, b, node.label) for a, b, node in tree.spans()], is_kept)

    return [tree or Tree("") for tree in map(pruned, gold, masks)], list(map(pruned, parses, masks))
