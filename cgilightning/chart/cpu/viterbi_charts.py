"""The categorial kernel's Viterbi charts, as log weights, for searches beyond the one best."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from cgilightning.chart.batch import Batch
from cgilightning.chart.cpu.inside import Tables, Weights, inside, new_chart, tables, weigh_words
from cgilightning.chart.productions import log
from cgilightning.chart.rules import Layout, Rules
from cgilightning.chart.sentences import each_sentence
from cgilightning.kernels.compiling import cached_kernel


def viterbi_charts(rules: Rules, weights: Weights, batch: Batch) -> Iterator[np.ndarray]:
    """For each sentence, [cells, results]."""
    table = tables(rules, weights, batch, None)
    for tokens, cells in each_sentence(batch):
        scaled, exponent = _filled(rules.layout, table, tokens, cells.start)
        yield log(scaled[:, : rules.result_count]) + exponent[:, None] * math.log(2)


@cached_kernel()
def _filled(
    layout: Layout, table: Tables, tokens: np.ndarray, first_span: int
) -> tuple[np.ndarray, np.ndarray]:
    chart = new_chart(layout, len(tokens))
    weigh_words(layout, table, chart, tokens)
    inside(layout, table, chart, tokens, first_span, True)
    return chart.symbols, chart.exponent
