"""The chart alone, with gradients: against the size of the set, and beside torch-struct's SentCFG.

python benchmarks/charts.py
"""

import time
import warnings

import numpy as np
import torch
from torch_struct import SentCFG

from cgilightning import select_categories
from cgilightning.chart.batch import Batch
from cgilightning.chart.likelihood import objective
from cgilightning.chart.rules import Rules, Weights

WORDS = 50
SETS = [
    *({"p": 0.5, "q": 0.01, "max": size} for size in (1000, 2500, 7500)),
    *({"p": 0.5, "q": 0.5, "max": size} for size in (1000, 2500, 7500)),
    {"primitives": 3, "depth": 2},
]
DENSE_SETS = [{"p": 0.5, "q": 0.5, "max": size} for size in (100, 300, 1000)]


def random_work(rules, sentences, length):
    torch.manual_seed(0)
    batch = Batch.of(np.random.default_rng(0).integers(WORDS, size=(sentences, length)))
    shapes = [rules.primitive_count, len(rules), (len(batch.words), len(rules.categories))]
    return Weights(*((0.5 + torch.rand(shape) / 2).requires_grad_() for shape in shapes)), batch


def ours(rules, weights, batch):
    return objective(rules, weights, batch)[0]


def dense(rules, weights, batch):
    """Each category is a preterminal, and a result is also a nonterminal: no more than needed."""
    results, categories = rules.result_count, len(rules.categories)
    impossible, rule = -1e4, weights.rule.log()
    table = torch.full((results, results + categories, results + categories), impossible)
    as_phrase = [rules.functor_symbol, np.where(rules.argument < results, rules.argument, -1)]
    as_word = [rules.primitive_count + np.arange(len(rules)), rules.symbol_category[rules.argument]]
    for functor in (as_phrase[0], results + as_word[0]):
        for argument in (as_phrase[1], results + as_word[1]):
            exists = (functor >= 0) & (argument >= 0)
            left, right = np.where(rules.forward, [functor, argument], [argument, functor])
            table[rules.result[exists], left[exists], right[exists]] = rule[exists]
    root = torch.cat([weights.root.log(), torch.full((len(rules),), impossible)])
    size = len(batch.lengths)
    terms = weights.emission.log()[batch.tokens.reshape(size, -1)]
    roots = root[rules.symbol_category[:results]].expand(size, -1)
    return SentCFG((terms, table.expand(size, -1, -1, -1), roots)).partition.sum()


def timed(chart, *work, repeats=7):
    """The median seconds for a value and its gradient, and the value."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        value = chart(*work)
        value.backward()
        seconds.append(time.perf_counter() - start)
    return np.median(seconds), value.item()


def growth():
    print("\n| Set | Categories | F | K | 6 words | 60 words | Per unit of work |")
    print("|---" * 7 + "|")
    for selection in SETS:
        rules, cells = Rules(select_categories(**selection)), []
        for sentences, length in ((512, 6), (16, 60)):
            cells.append(timed(ours, rules, *random_work(rules, sentences, length))[0] / sentences)
        work = [n**2 / 2 * len(rules) + n**3 / 6 * len(rules.phrasal) for n in (6, 60)]
        name = ", ".join(f"{key} {value}" for key, value in selection.items())
        print(
            f"| {name} | {len(rules.categories):,} | {len(rules):,} | {len(rules.phrasal)} "
            f"| {1e6 * cells[0]:.0f} µs | {1e3 * cells[1]:.2f} ms "
            f"| {1e9 * cells[0] / work[0]:.2f} and {1e9 * cells[1] / work[1]:.2f} ns |"
        )


def beside_sentcfg():
    print("\n| Categories | `SentCFG` | Ours | Ratio |\n|---|---|---|---|")
    for selection in DENSE_SETS:
        rules = Rules(select_categories(**selection))
        work = rules, *random_work(rules, 2, 6)
        (theirs, expected), (own, value) = timed(dense, *work, repeats=3), timed(ours, *work)
        assert np.isclose(value, expected, rtol=1e-4), (value, expected)
        cells = f"{1e3 * theirs:,.0f} ms | {1e3 * own:.2f} ms | {theirs / own:,.0f}"
        print(f"| {len(rules.categories):,} | {cells} |", flush=True)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", ".*arg_constraints")
    growth()
    beside_sentcfg()
