"""The trees to be compared, from files or from the caller."""

import os
from collections.abc import Iterator, Sequence
from typing import TypeGuard, cast

from cgilightning.corpus.account import Account
from cgilightning.corpus.brackets import TreeReader
from cgilightning.corpus.decoding import check_encoding, read_passages
from cgilightning.corpus.dialects import Dialect
from cgilightning.corpus.options import ReadOptions
from cgilightning.corpus.reader import Paths, iter_sentences, read_corpus
from cgilightning.corpus.sentence import Sentence
from cgilightning.corpus.sources import find_sources
from cgilightning.corpus.steps import Steps
from cgilightning.corpus.tree import Tree
from cgilightning.errors import UserError

Trees = Paths | Sequence[Tree]


def _are_trees(given: Trees) -> TypeGuard[Sequence[Tree]]:
    return isinstance(given, list | tuple) and all(isinstance(item, Tree) for item in given)


def _names(given: Trees) -> list[str]:
    paths = cast(Paths, given)
    return [
        os.fspath(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)
    ]


def _no_trees(given: Trees) -> UserError:
    return UserError(f"{', '.join(_names(given))}: scoring needs bracketed trees, and found none")


def load_trees(given: Trees, options: ReadOptions) -> Sequence[Tree]:
    if _are_trees(given):
        return given
    trees = read_corpus(_names(given), options).trees
    if trees is None:
        raise _no_trees(given)
    return trees


class _NullsByTag(Dialect):
    """evalb goes by tags alone, so a word spelled like a trace is still a word."""

    def is_null(self, tag: str, word: str) -> bool:
        return super().is_null(tag, "word")


def _read_by_tags(names: list[str], options: ReadOptions) -> Iterator[Sentence]:
    check_encoding(options.encoding)
    account = Account()
    for source in find_sources(names, account):
        passages = list(read_passages(source, options.encoding))
        dialect = _NullsByTag.of("\n".join(passages[:2]))
        yield from TreeReader(source.name, dialect, Steps(dialect, options), account).read(passages)
    account.close()


def _located(given: Trees, options: ReadOptions, by_tags: bool) -> list[tuple[int, Tree]]:
    """Trees with the line on which each starts."""
    if _are_trees(given):
        return list(enumerate(given, 1))
    read = _read_by_tags if by_tags else iter_sentences
    located = [(each.line, each.tree) for each in read(_names(given), options) if each.tree]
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
    parses = _located(predicted, parse_options, by_tags)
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
