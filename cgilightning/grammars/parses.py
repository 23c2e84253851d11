"""The parses of many sentences, kept as arrays, which are far smaller and quicker than trees."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, compress, repeat
from typing import Any

import numpy as np

from cgilightning.chart.batch import Derivations, offsets, pieces
from cgilightning.corpus.labels import NO_PARSE
from cgilightning.corpus.tree import Tree, escape, nltk_safe
from cgilightning.grammars.kind import Bracketed, Sentences

_SENTENCES_AT_ONCE = 2_000


@dataclass(frozen=True, eq=False)
class Parses(Sequence[Tree]):
    """Each tree is built when it is asked for. A sentence without a derivation gets a flat one."""

    sentences: Sentences
    found: Derivations
    labels: Sequence[str]  # by the categories' numbers

    @cached_property
    def node_starts(self) -> np.ndarray:
        return offsets(2 * np.fromiter(map(len, self.sentences), int) - 1)

    @cached_property
    def is_flat(self) -> np.ndarray:
        return self.found.nodes[self.node_starts[:-1], 1] == 0

    def __len__(self) -> int:
        return len(self.sentences)

    def __getitem__(self, index: Any) -> Any:
        chosen = range(len(self))[index]
        return self.take(chosen) if isinstance(chosen, range) else self.take([chosen])._trees()[0]

    def __iter__(self) -> Iterator[Tree]:
        return chain.from_iterable(map(Parses._trees, self._blocks()))

    def lines(self) -> Iterator[str]:
        """`str` of each tree, without building it."""
        return chain.from_iterable(map(Parses._lines, self._blocks()))

    def take(self, numbers: Sequence[int]) -> Parses:
        if isinstance(numbers, range) and numbers == range(len(self)):
            return self
        chosen, (log_weight, nodes) = np.asarray(numbers, int), self.found
        found = Derivations(log_weight[chosen], nodes[pieces(self.node_starts, chosen)])
        return Parses([self.sentences[number] for number in numbers], found, self.labels)

    def uses(self) -> Iterator[tuple[str, str | None]]:
        """The label and the word of each node of the derivations. A phrase has no word."""
        labels = np.array(self.labels, object)
        for nodes, words in map(Parses._derived, self._blocks()):
            is_word = nodes[:, 1] - nodes[:, 0] == 1
            yield from zip(labels[nodes[is_word, 2]].tolist(), words, strict=True)
            yield from zip(labels[nodes[~is_word, 2]].tolist(), repeat(None))

    def _blocks(self) -> Iterator[Parses]:
        return (self[n : n + _SENTENCES_AT_ONCE] for n in range(0, len(self), _SENTENCES_AT_ONCE))

    def _derived(self) -> tuple[np.ndarray, list[str]]:
        """The nodes and the words of the sentences that have derivations."""
        words = list(chain.from_iterable(compress(self.sentences, ~self.is_flat)))
        return self.found.nodes[self.found.nodes[:, 1] > 0], words

    def _with_flat(self, derived: list[Any], convert: Callable[[Tree], Any]) -> list[Any]:
        if not self.is_flat.any():
            return derived
        others, pairs = iter(derived), zip(self.sentences, self.is_flat, strict=True)
        return [convert(flat_tree(words)) if is_flat else next(others) for words, is_flat in pairs]

    def _trees(self) -> list[Tree]:
        return self._with_flat(trees_of(*self._derived(), self.labels), lambda tree: tree)

    def _lines(self) -> list[str]:
        """Every node opens a bracket, and a word is followed by those of the nodes it ends."""
        nodes, words = self._derived()
        if not words:
            return self._with_flat([], str)
        start, end, category = nodes.T
        is_word = end - start == 1
        words_before = offsets(is_word)[:-1]
        closed = np.bincount(words_before + end - start - 1)
        is_last = np.append(start[is_word][1:] == 0, True)
        closings = [")" * count + after for count in range(closed.max() + 1) for after in " \n"]
        opens = np.arange(len(end)) + 2 * words_before
        parts = np.empty(len(end) + 2 * len(words), object)
        parts[opens] = np.array([f"({label} " for label in self.labels], object)[category]
        parts[opens[is_word] + 1] = escape("\n".join(words)).split("\n")
        parts[opens[is_word] + 2] = np.array(closings, object)[2 * closed + is_last]
        return self._with_flat(nltk_safe("".join(parts.tolist())).split("\n")[:-1], str)


def trees_of(nodes: np.ndarray, words: Sequence[str], labels: Sequence[str]) -> list[Tree]:
    """Build the trees whose nodes, and whose words, are packed end to end."""
    start, end, category = nodes[::-1].T
    built: list[Tree] = []
    push, pop, next_word = built.append, built.pop, reversed(words).__next__
    for number, is_word in zip(category.tolist(), (end - start == 1).tolist(), strict=True):
        label = labels[number]
        push(Tree(label, (), next_word()) if is_word else Tree(label, (pop(), pop())))
    return built[::-1]


def flat_tree(words: Sequence[str]) -> Tree:
    spans = [(0, len(words)), *(words.brackets if isinstance(words, Bracketed) else ())]
    leaves = [Tree(NO_PARSE, (), word) for word in words]
    tree = Tree.of_spans(leaves, [(a, b, NO_PARSE) for a, b in dict.fromkeys(spans)])
    assert tree is not None
    return tree
