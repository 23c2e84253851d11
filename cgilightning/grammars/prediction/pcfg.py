"""Prefix probabilities of a dense PCFG, from its inside charts."""

from __future__ import annotations

import numpy as np

from cgilightning.chart.batch import Batch, cell
from cgilightning.grammars.generation import Generation
from cgilightning.grammars.pcfg import Pcfg
from cgilightning.grammars.prediction.prefixes import Prefixes, left_corner_closure

_LARGEST_EXPONENT = 600.0  # only a span that nothing predicts can exceed it


class PcfgPrefixes:
    def __init__(self, grammar: Pcfg, generation: Generation) -> None:
        symbols = len(grammar.root)
        closure = left_corner_closure(generation, np.arange(symbols))
        self._grammar = grammar
        self._root = grammar.root.astype(np.float64) / generation.mass
        self._first_prediction = self._root @ closure
        # [parent * symbols + left child, symbols]: what the right child leads one to predict.
        self._after_left_child = grammar.rule.reshape(-1, symbols) @ closure

    def fill(self, prefixes: Prefixes, emission: np.ndarray, batch: Batch) -> None:
        for length in np.unique(batch.lengths).tolist():
            sentences = np.flatnonzero(batch.lengths == length)[:, None]
            places = batch.starts[sentences] + np.arange(length + 1)
            found = self._of_one_length(emission[batch.tokens[places[:, :-1]]])
            for whole, part in zip(prefixes, found, strict=True):
                if len(whole):
                    whole[places + sentences] = part

    def _of_one_length(self, emission: np.ndarray) -> Prefixes:
        """`emission` is [sentences, words, symbols], and the results [sentences, positions]."""
        count, length, symbols = emission.shape
        parents = len(self._grammar.rule)
        charts, scales = map(np.stack, zip(*map(self._grammar.inside, emission), strict=True))
        word, ends, log_prefix = np.zeros((3, count, length + 1))
        predictions = np.zeros((count, length + 1, symbols))
        predictions[:, 0] = self._first_prediction
        for end in range(1, length + 1):
            word[:, end - 1] = found = np.vecdot(predictions[:, end - 1], emission[:, end - 1])
            log_prefix[:, end] = log_prefix[:, end - 1] + np.log(np.where(found > 0, found, 1))
            cells = slice(cell(0, end), cell(0, end + 1))
            exponent = scales[:, cells] + log_prefix[:, :end] - log_prefix[:, end, None]
            inside = charts[:, cells] * np.exp(exponent.clip(max=_LARGEST_EXPONENT))[..., None]
            with_left_child = predictions[:, :end, :parents].mT @ inside
            predictions[:, end] = with_left_child.reshape(count, -1) @ self._after_left_child
            ends[:, end] = inside[:, 0] @ self._root
        return Prefixes(word, ends, predictions)
