"""Small grammars of both kinds, and every derivation of a sentence by brute force."""

import numpy as np
from hypothesis import strategies as st

from cgilightning.categories.algebra import parse_category
from cgilightning.chart.batch import Batch, cell
from cgilightning.chart.rules import Rules
from cgilightning.corpus.vocabulary import UNKNOWN, Vocabulary
from cgilightning.grammars.categorial import CategorialGrammar
from cgilightning.grammars.learned import Learned
from cgilightning.grammars.pcfg import Pcfg
from cgilightning.grammars.words import WordTable
from tests.chart.enumeration import cases, derivations


def categorial(rules, root, rule, emission):
    return CategorialGrammar(rules, root, rule, WordTable(emission.astype(np.float32)))


def written(root, rule, lexicon):
    """A learned grammar from {category: P(root)}, {functor: P(rule)} and {category: {word: P}}."""
    names = dict.fromkeys([*root, *lexicon, *rule])
    rules = Rules([parse_category(name) for name in names])
    order = [str(category) for category in rules.categories]
    words = [UNKNOWN, *sorted({word for row in lexicon.values() for word in row})]
    grammar = categorial(
        rules,
        np.array([root.get(name, 0.0) for name in order[: rules.primitive_count]]),
        np.array([rule[name] for name in order[rules.primitive_count :]], float),
        np.array([[lexicon.get(name, {}).get(word, 0.0) for name in order] for word in words]),
    )
    return Learned(grammar, Vocabulary(words), "viterbi", 0)


def _enumerated_case(case):
    emission = np.zeros((case.batch.words.max() + 1, len(case.rules.categories)))
    emission[case.batch.words] = case.weights.emission
    grammar = categorial(case.rules, case.weights.root, case.weights.rule, emission)
    return grammar, case.batch, [derivations(case, s) for s in range(len(case.batch.lengths))]


def random_pcfg(seed, nonterminals, preterminals, words, zeros=0.0):
    random, symbols = np.random.default_rng(seed), nonterminals + preterminals
    shapes = [symbols, (nonterminals, symbols, symbols), (words, preterminals)]
    tables = (random.uniform(0.05, 1, shape) * (random.random(shape) >= zeros) for shape in shapes)
    return Pcfg(*(table.astype(np.float32) for table in tables))


def pcfg_derivations(grammar, words):
    nonterminals = len(grammar.rule)

    def under(start, end):
        if end - start == 1:
            row = enumerate(grammar.lexicon[words[start]].tolist(), nonterminals)
            return [(weight, ((start, end, symbol),)) for symbol, weight in row]
        return [
            (
                grammar.rule.item(parent, left[0][2], right[0][2]) * left_weight * right_weight,
                ((start, end, parent), *left, *right),
            )
            for split in range(start + 1, end)
            for left_weight, left in under(start, split)
            for right_weight, right in under(split, end)
            for parent in range(nonterminals)
        ]

    rooted = ((grammar.root.item(nodes[0][2]) * w, nodes) for w, nodes in under(0, len(words)))
    return [(weight, nodes) for weight, nodes in rooted if weight > 0]


def _enumerated_pcfg(seed, nonterminals, preterminals, zeros, lengths):
    grammar, random = (
        random_pcfg(seed, nonterminals, preterminals, 4, zeros),
        np.random.default_rng(seed),
    )
    sentences = [random.integers(4, size=length) for length in lengths]
    return grammar, Batch.of(sentences), [pcfg_derivations(grammar, words) for words in sentences]


# (grammar, batch, each sentence's list of (weight, nodes))
ENUMERATED = {
    "categorial": cases(weighted=[False]).map(_enumerated_case),
    "pcfg": st.builds(
        _enumerated_pcfg,
        seed=st.integers(0, 10**6),
        nonterminals=st.integers(1, 2),
        preterminals=st.integers(1, 2),
        zeros=st.sampled_from([0.0, 0.4]),
        lengths=st.lists(st.integers(1, 4), min_size=1, max_size=3),
    ),
}


def marginals_of(found, length):
    marginals, total = np.zeros(cell(0, length + 1)), sum(weight for weight, _ in found)
    for weight, nodes in found:
        marginals[[cell(start, end) for start, end, _ in nodes]] += weight / total
    return marginals
