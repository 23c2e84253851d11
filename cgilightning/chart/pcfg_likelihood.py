"""The inside pass of a dense PCFG as scaled matrix products, differentiable and on any device."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor

from cgilightning.chart.batch import Batch, offsets
from cgilightning.chart.likelihood import to_device


def pcfg_log_likelihood(root: Tensor, rule: Tensor, lexicon: Tensor, batch: Batch) -> Tensor:
    """Each sentence's log likelihood, from log probabilities. Nonterminals precede preterminals.

    `root` is [symbols], `rule` [nonterminals, symbols, symbols], and `lexicon`
    [the batch's words, preterminals].
    """

    def rows(table: Tensor, index: np.ndarray) -> Tensor:
        return table.index_select(0, to_device(table, index.ravel())).unflatten(0, index.shape)

    parents, tokens, lengths = len(rule), batch.tokens, batch.lengths
    phrase, word = slice(parents), slice(parents, None)
    root, rule = root.exp(), rule.exp()
    word_scale = lexicon.detach().amax(1)
    lexicon = (lexicon - word_scale[:, None]).exp()
    # The preterminals are summed out once for each distinct word: [words, parent, its sibling].
    word_word = torch.einsum("wt,ats->was", lexicon, rule[:, word, word]).contiguous()
    word_phrase = torch.einsum("wt,ats->was", lexicon, rule[:, word, phrase]).contiguous()
    phrase_word = torch.einsum("wt,ast->was", lexicon, rule[:, phrase, word]).contiguous()
    phrase_phrase = rule[:, phrase, phrase].flatten(1).T

    # Sort the tokens by how many words remain in their sentence. The spans of each width then
    # start at a prefix of that order, so nothing is padded.
    remaining = np.repeat(batch.starts[1:], lengths) - np.arange(len(tokens))
    order = np.argsort(-remaining, kind="stable")
    rank = np.argsort(order)
    counts = len(tokens) - np.cumsum(np.bincount(remaining))[:-1]
    first_row = np.append(0, offsets(counts))  # by width
    # A row for every span. Those of words hold only a scale.
    chart, scale = lexicon.new_zeros(len(tokens), parents), rows(word_scale, tokens[order])

    for width in range(2, lengths.max() + 1):
        starts, sizes = order[: counts[width - 1]], np.arange(1, width)
        left = first_row[sizes] + rank[starts, None]  # [spans, splits]
        right = first_row[width - sizes] + rank[starts[:, None] + sizes]
        by_split = rows(scale, left) + rows(scale, right)
        top = by_split.amax(1, keepdim=True)
        share = (by_split - top).exp()[..., None]
        first_word, last_word = tokens[starts], tokens[starts + width - 1]
        if width == 2:
            inside = _apply(rows(word_word, first_word), rows(lexicon, last_word))
        else:
            lefts, rights = rows(chart, left[:, 1:]) * share[:, 1:], rows(chart, right[:, :-1])
            inside = _apply(rows(word_phrase, first_word), rights[:, 0] * share[:, 0])
            inside = inside + _apply(rows(phrase_word, last_word), lefts[:, -1])
            if width > 3:
                inside = inside + (lefts[:, :-1].mT @ rights[:, 1:]).flatten(1) @ phrase_phrase
        peak = inside.detach().amax(1, keepdim=True).clamp(min=torch.finfo(inside.dtype).tiny)
        chart = torch.cat([chart, inside / peak])
        scale = torch.cat([scale, (top + peak.log())[:, 0]])

    whole = first_row[lengths] + rank[batch.starts[:-1]]
    as_word = rows(lexicon, tokens[batch.starts[:-1]]) @ root[word]
    is_word = to_device(root, lengths == 1)
    total = torch.where(is_word, as_word, rows(chart, whole) @ root[phrase])
    return total.log() + rows(scale, whole)


def _apply(matrices: Tensor, vectors: Tensor) -> Tensor:
    return (matrices * vectors[:, None]).sum(2)
