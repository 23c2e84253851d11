"""Trees whose brackets an ensemble or the user chooses, in one grammar's labels."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from cgilightning.chart.batch import (
    Batch,
    Derivations,
    by_node,
    cell,
    each_sentence,
    node_cells,
    node_starts,
)
from cgilightning.chart.productions import log
from cgilightning.chart.span_cky import span_cky
from cgilightning.grammars.decoding import minimum_risk
from cgilightning.grammars.grammar import Grammar
from cgilightning.grammars.kind import Bracketed, Sentences


def crossing(length: int, phrases: Iterable[Sequence[int]]) -> np.ndarray:
    """By cell of a sentence, whether the span crosses one of these (start, end) pairs."""
    crosses = np.zeros((length + 1, length + 1), bool)  # [end, start]
    for start, end in phrases:
        crosses[start + 1 : end, :start] = crosses[end + 1 :, start + 1 : end] = True
    return crosses[np.tril_indices(length + 1, -1)]


def uncrossed(batch: Batch, sentences: Sentences) -> np.ndarray:
    """By cell, whether the span crosses none of its sentence's marked brackets.

    A binary tree of such spans has every marked bracket.
    """
    allowed = np.ones(batch.span_starts[-1], bool)
    for words, (_, cells) in zip(sentences, each_sentence(batch), strict=True):
        if isinstance(words, Bracketed) and words.brackets:
            allowed[cells] = ~crossing(len(words), words.brackets)
    return allowed


def likeliest_brackets(
    batch: Batch, marginals: np.ndarray, seed: int, allowed: np.ndarray | bool = True
) -> np.ndarray:
    """Of all binary trees, the nodes of those with the most expected correct phrases."""
    return span_cky(batch, np.where(allowed, marginals, -np.inf), seed).nodes


def labelled(
    grammar: Grammar, uses: np.ndarray, batch: Batch, brackets: np.ndarray, seed: int
) -> Derivations:
    """The brackets, with the labels of the grammar's derivation that shares the most of them.

    Where that derivation lacks a bracket, the log weight is -inf, yet every node has a label.
    """
    first = node_starts(batch)
    cells = node_cells(batch, brackets)
    is_chosen = np.zeros(batch.span_starts[-1])
    is_chosen[cells] = 1
    nearest = minimum_risk(grammar, batch, is_chosen, seed)
    is_derived = by_node(batch, np.isfinite(nearest.log_weight))
    category = np.full(len(is_chosen), -1)
    category[node_cells(batch, nearest.nodes)[is_derived]] = nearest.nodes[is_derived, 2]
    nodes = np.column_stack([brackets[:, :2], category[cells]])

    has_gaps = np.logical_or.reduceat(nodes[:, 2] < 0, first[:-1])
    if has_gaps.any():
        sentences = np.flatnonzero(has_gaps)
        parts = [nodes[first[sentence] : first[sentence + 1]] for sentence in sentences]
        _fill_gaps(grammar, uses, batch.take(sentences), parts)
    return Derivations(np.where(has_gaps, -np.inf, nearest.log_weight), nodes)


def _fill_gaps(grammar: Grammar, uses: np.ndarray, batch: Batch, parts: list[np.ndarray]) -> None:
    """Give each unlabelled node the category that is likeliest for its words, out of context."""
    column = grammar.productions.column
    phrasal = np.flatnonzero(column >= 0)
    prior = log(uses[phrasal])
    word_category = (grammar.emission(batch.words) * uses).argmax(1)
    charts = grammar.viterbi_charts(batch)
    for (tokens, _), chart, nodes in zip(each_sentence(batch), charts, parts, strict=True):
        start, end, category = nodes.T
        scores = chart[cell(start, end)][:, column[phrasal]] + prior
        # A phrase that no category covers gets the commonest one.
        best = np.where(scores.max(1) > -np.inf, scores.argmax(1), prior.argmax())
        guess = np.where(end - start == 1, word_category[tokens[start]], phrasal[best])
        nodes[:, 2] = np.where(category < 0, guess, category)
