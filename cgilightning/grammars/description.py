"""What a grammar has learned, for people to read."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from cgilightning.categories.algebra import parse_category, tree_label, unrefined_label
from cgilightning.chart.productions import Productions
from cgilightning.corpus.labels import NO_PARSE
from cgilightning.corpus.punctuation import is_punctuation
from cgilightning.corpus.spelling import normalise
from cgilightning.corpus.tree import Tree, collector_paused
from cgilightning.errors import UserError

if TYPE_CHECKING:
    from cgilightning.grammars.learned import Learned

# The categories shown make up this share of the nodes in the grammar's trees.
_COVERAGE = 0.95
_LEAST_SHOWN = 0.001
_LEAKY = 0.99
# Of the lexicon.
_PARSES_READ, _SAMPLES = 20_000, 2000
_CATEGORIES_PER_TOP = 3
_LONGEST_EXAMPLE = 6  # words
_MINOR = 0.01  # of a category's nodes


def overview(learned: Learned, top: int, parses: Iterable[Tree]) -> Iterator[str]:
    """A lexicon by unrefined category, then the rules that are used most."""
    with collector_paused():
        trees = list(islice(parses, _PARSES_READ))
    source = f"the {'first ' * (len(trees) == _PARSES_READ)}{len(trees):,} training parses"
    if not trees:
        trees, source = list(learned.sample(_SAMPLES, 0)), f"{_SAMPLES:,} sampled sentences"
    yield _size(learned)
    yield ""
    yield f"Lexicon, from {source}"
    yield from _lexicon(trees, top)
    yield ""
    yield from _leak(learned)
    rules, labels = learned.generation.productions, learned.grammar.labels
    yield f"Whole sentences: {_listed(rules.root, labels, top)}"
    yield "Commonest rules, with their uses in a sentence"
    uses = learned.generation.uses[rules.parent] * rules.weight
    for rule in _likeliest(uses, top):
        yield f"  {uses[rule]:.3f}  {_rule(rules, rule, labels)}"


def _lexicon(trees: list[Tree], top: int) -> Iterator[str]:
    """The categories of most nodes, each with its commonest words and short phrases."""
    words, phrases = (
        defaultdict[str, Counter[str]](Counter),
        defaultdict[str, Counter[str]](Counter),
    )
    spelled, plain = cache(normalise), cache(unrefined_label)
    for tree in trees:
        leaves = tree.preterminals()
        text = [spelled(leaf.word or "") for leaf in leaves]
        for leaf, word in zip(leaves, text, strict=True):
            words[plain(leaf.label)][word] += 1
        for start, end, node in tree.spans():
            own = text[start:end] if end - start <= _LONGEST_EXAMPLE else []
            # A word and its full stop would be the commonest example of many a category.
            phrases[plain(node.label)]["" if any(map(is_punctuation, own)) else " ".join(own)] += 1
    totals = [max(1, sum(map(Counter.total, sort.values()))) for sort in (words, phrases)]
    labels = [label for label in words | phrases if label != NO_PARSE]
    uses = np.array([words[label].total() + phrases[label].total() for label in labels])
    shown = _covering(uses)[: _CATEGORIES_PER_TOP * top]
    width = max((len(labels[index]) for index in shown), default=0)
    for label in (labels[index] for index in shown):
        heading = label
        sorts = [("words", words, top, "  "), ("phrases", phrases, -(-top // 2), " | ")]
        for (name, sort, most, between), total in zip(sorts, totals, strict=True):
            # Rare uses of the other sort would give the wrong idea of a category.
            if (count := sort[label].total()) > _MINOR * uses[labels.index(label)]:
                examples = [text for text, _ in sort[label].most_common(most + 1) if text][:most]
                share = f"{count / total:6.1%} of {name + ':':8}"
                yield f"{heading:{width}} {share} {between.join(examples)}".rstrip()
                heading = ""
    if rest := len(labels) - len(shown):
        left_out = 1 - uses[shown].sum() / uses.sum()
        yield f"{rest:,} more categories label {left_out:.0%} of the nodes."


def describe(learned: Learned, top: int) -> Iterator[str]:
    """The categories that matter, the most used first, with their `top` words and rules."""
    uses = learned.generation.uses
    shown = _covering(uses)
    yield _size(learned)
    yield (
        f"The {len(shown):,} categories below label {uses[shown].sum() / uses.sum():.0%} "
        "of the nodes in the grammar's trees."
    )
    yield from _leak(learned)
    yield ""
    roots = _listed(learned.generation.productions.root, learned.grammar.labels, top)
    yield f"Whole sentences: {roots}"
    for category in shown:
        yield ""
        yield from _category(learned, category, top)


def search(learned: Learned, top: int, label: str | None, word: str | None) -> Iterator[str]:
    """One category's words and rules, or one word's categories."""
    labels, vocabulary = learned.grammar.labels, learned.vocabulary
    if label is not None:
        as_in_trees = label if label in labels else tree_label(parse_category(label))
        holder = learned if as_in_trees in labels else learned.unrefined()
        if as_in_trees not in holder.grammar.labels:
            raise UserError(f"the grammar has no category {label}")
        yield from _category(holder, holder.grammar.labels.index(as_in_trees), top)
    if word is not None:
        number, reading = vocabulary.id_of(word), learned.read([[word]])
        [uses] = learned.generation.word_uses(reading.grammar.emission(reading.batch.words))
        shares = uses / (uses.sum() or 1)
        plain, merged = np.unique(list(map(unrefined_label, labels)), return_inverse=True)
        entry = f" (unknown, so {vocabulary.entries[number]})" * vocabulary.is_unknown(word)
        yield f"{word}{entry}: {_listed(np.bincount(merged, shares), plain.tolist(), top)}"
        if set(plain) != set(labels):
            yield f"  refined: {_listed(shares, labels, top)}"


def _size(learned: Learned) -> str:
    labels, rules = learned.grammar.labels, learned.grammar.productions
    plain = len(set(map(unrefined_label, labels)))
    return (
        f"{len(labels):,} categories{f' ({plain:,} unrefined)' * (plain < len(labels))}, "
        f"{len(rules.weight):,} binary rules, {len(learned.vocabulary):,} words."
    )


def _leak(learned: Learned) -> Iterator[str]:
    if learned.generation.mass < _LEAKY:
        yield (
            f"The grammar gives sentences a total probability of {learned.generation.mass:.3g}; "
            "its figures are conditional on its producing one."
        )


def _covering(uses: np.ndarray) -> np.ndarray:
    ranked = np.argsort(-uses, kind="stable")
    return ranked[: np.searchsorted(np.cumsum(uses[ranked]), _COVERAGE * uses.sum()) + 1]


def _rule(rules: Productions, rule: int, labels: Sequence[str]) -> str:
    return f"{labels[rules.parent[rule]]} -> {labels[rules.left[rule]]} {labels[rules.right[rule]]}"


def _category(learned: Learned, category: int, top: int) -> Iterator[str]:
    generation, labels = learned.generation, learned.grammar.labels
    rules = generation.productions
    words, own = generation.word_probabilities(category), rules.rules_of(category)
    yield f"{labels[category]}  ({generation.uses[category]:.3g} a sentence)"
    if (as_word := words.sum()) >= _LEAST_SHOWN:
        listed = _listed(words / as_word, learned.vocabulary.entries, top)
        yield f"  {as_word:.3f}  a word: {listed}"
    for rule in own[_likeliest(rules.weight[own], top)]:
        yield f"  {rules.weight[rule]:.3f}  {_rule(rules, rule, labels)}"


def _likeliest(probabilities: np.ndarray, top: int) -> np.ndarray:
    ranked = np.argsort(-probabilities, kind="stable")[:top]
    is_shown = probabilities[ranked] >= _LEAST_SHOWN
    is_shown[:1] = True
    return ranked[is_shown]


def _listed(probabilities: np.ndarray, names: Sequence[str], top: int) -> str:
    chosen = _likeliest(probabilities, top)
    return "  ".join(f"{names[index]} ({probabilities[index]:.3f})" for index in chosen)
