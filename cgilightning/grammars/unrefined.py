"""Trees, analyses and whole grammars without their refinements."""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from cgilightning.categories.algebra import unrefined, unrefined_label
from cgilightning.corpus.tree import Tree
from cgilightning.grammars.analysis import Analysis, ScoredTree

if TYPE_CHECKING:
    from cgilightning.grammars.generation import Generation
    from cgilightning.grammars.grammar import Grammar

_label = lru_cache(maxsize=2**14)(unrefined_label)


def drop_refinements(tree: Tree) -> Tree:
    """Change the tree's labels, and return it."""
    for node in tree.nodes():
        node.label = _label(node.label)
    return tree


def unrefined_analysis(analysis: Analysis) -> Analysis:
    """Of k best derivations that differ only in their refinements, the likeliest stays."""
    if analysis.tree is None:
        return analysis
    drop_refinements(analysis.tree)
    spans = [replace(span, label=_label(span.label)) for span in analysis.spans]
    if analysis.k_best is None:
        return replace(analysis, spans=spans)
    distinct: dict[str, ScoredTree] = {}
    for scored in analysis.k_best:
        distinct.setdefault(str(drop_refinements(scored.tree)), scored)
    return replace(analysis, spans=spans, k_best=list(distinct.values()))


def unrefined_grammar(generation: Generation) -> Grammar:
    """The grammar over unrefined categories that uses each rule and word as often as this one."""
    from cgilightning.chart.rules import Rules
    from cgilightning.grammars.categorial import CategorialGrammar
    from cgilightning.grammars.spelled import SpelledWords
    from cgilightning.grammars.words import WordModel, WordTable

    grammar = generation.grammar
    if not isinstance(grammar, CategorialGrammar):
        return grammar
    plain = list(map(unrefined, grammar.rules.categories))
    if plain == grammar.rules.categories:
        return grammar
    rules = Rules(list(dict.fromkeys(plain)))
    number = {category: index for index, category in enumerate(rules.categories)}
    merged = np.eye(len(number))[[number[category] for category in plain]]  # [refined, unrefined]
    uses = np.maximum(generation.uses @ merged, np.finfo(np.float64).tiny)

    # A rule is its functor, which is the child with the longer name.
    own, length = generation.productions, np.array(list(map(len, grammar.labels)))
    functor = np.where(length[own.left] > length[own.right], own.left, own.right)
    applied = own.total_by(functor, generation.uses[own.parent] * own.weight) @ merged
    rule = applied[rules.primitive_count :] / uses[rules.symbol_category[rules.result]]
    blocks = [generation.word_uses(block) @ merged for _, block in generation.emission_blocks()]
    words: WordModel = WordTable((np.vstack(blocks) / uses).astype(np.float32))
    if isinstance(spelled := grammar.words, SpelledWords):
        unknown = generation.word_uses(spelled.emission(slice(len(spelled.masses)))).sum(0) + 1e-30
        weights = spelled.weights * unknown @ merged / (unknown @ merged)
        words = replace(spelled, entries=words, weights=weights.astype(np.float32))
    return CategorialGrammar(rules, (own.root @ merged)[: rules.primitive_count], rule, words)
