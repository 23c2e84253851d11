import math

import numpy as np
import pytest

from cgilightning.corpus.reader import read_corpus
from cgilightning.corpus.vocabulary import Vocabulary
from cgilightning.evaluation.kneser_ney import KneserNey
from cgilightning.grammars.prediction.prefixes import sentence_sums

TEXT = [["a", "b"], ["a", "a", "b"], ["b"]]
VOCABULARY = Vocabulary.learn(TEXT)


def probabilities(order, *sentences):
    return np.exp(KneserNey(VOCABULARY, TEXT, order).log_probabilities(sentences))


def test_by_hand():
    # Five kinds of bigram: ^a twice, ab twice, aa, ^b, and b$ three times. Four outcomes.
    uniform = 0.75 * 3 / 5 / 4
    a, end = 1.25 / 5 + uniform, 0.25 / 5 + uniform
    b = a
    bigram = [(0.25 + 1.5 * b) / 3, 0.75 * a / 3, 1.5 * end / 3]
    assert probabilities(2, ["b", "a"]) == pytest.approx(bigram)
    # The trigrams: ^^a twice, ^^b, ^ab, ^aa, aab, ab$ twice, and ^b$.
    lower = [(0.25 + 1.5 * a) / 2, (1.25 + 1.5 * b) / 3, (1.25 + 0.75 * end) / 2]
    trigram = [
        (1.25 + 1.5 * lower[0]) / 3,
        (0.25 + 1.5 * lower[1]) / 2,
        (1.25 + 0.75 * lower[2]) / 2,
    ]
    assert probabilities(3, ["a", "B"]) == pytest.approx(trigram)


@pytest.mark.parametrize("order", [2, 3])
@pytest.mark.parametrize("prefix", ["a", "a b", "b b", "zz a", "a zz"])
def test_what_can_come_next_sums_to_one(order, prefix):
    words = prefix.split()
    known = [probabilities(order, [*words, word])[-2] for word in "ab"]
    unknown = probabilities(order, [*words, "ba"])[-2] / math.exp(VOCABULARY.log_spelling("ba"))
    assert sum(known) + unknown + probabilities(order, words)[-1] == pytest.approx(1)


def test_a_sentence_owes_nothing_to_the_one_before():
    sentences = [["b"], ["a", "b", "b"], ["a"]]
    together = sentence_sums(np.log(probabilities(3, *sentences)), sentences)
    assert together == pytest.approx([np.log(probabilities(3, each)).sum() for each in sentences])


def test_eve_has_the_perplexities_that_another_program_measured(shared):
    sentences = read_corpus(str(shared / "corpora/childes/brown-eve*")).sentences
    shuffled = [sentences[n] for n in np.random.default_rng(0).permutation(len(sentences))]
    vocabulary = Vocabulary.learn(shuffled[:12_000], min_count=2, spelling_classes=True)
    test = [each for each in shuffled[12_000:13_500] if not any(map(vocabulary.is_unknown, each))]
    for order, expected in {2: 32.6, 3: 23.7}.items():
        total = KneserNey(vocabulary, shuffled[:12_000], order).log_probabilities(test).sum()
        assert math.exp(-total / sum(map(len, test))) == pytest.approx(expected, rel=0.01)
