"""Unknown words, and word models."""

import json
import math
import random
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest

import cgilightning
from cgilightning.grammars import categorial
from cgilightning.grammars.parser import Parser
from cgilightning.grammars.words import ALL, WordModel
from cgilightning.runs.config import load_config, preset_names
from cgilightning.runs.folder import RunFolder
from cgilightning.runs.metrics import format_metrics, measure
from cgilightning.runs.storage import load_learned, save_learned
from tests.chart.grammars import written

STORED = Path(__file__).parents[1] / "runs/version1"
PAIRS = written({"s": 1}, {"s/n": 1}, {"s/n": {"eat": 1}, "n": {"fish": 0.25, "eat": 0.25}})
PAIRS.grammar.words.table[0, PAIRS.grammar.labels.index("n")] = 0.5  # the unknown word


def test_every_probability_pays_for_an_unknown_words_spelling():
    words = ["eat", "zzqx"]
    expected = pytest.approx(math.log(0.5) + PAIRS.vocabulary.log_spelling("zzqx"))
    [analysis] = Parser([PAIRS]).analyse([words], k_best=1)
    assert analysis.log_probability == expected
    assert analysis.tree_log_probability == expected
    assert analysis.k_best[0].log_probability == expected
    assert PAIRS.read([words]).log_likelihoods()[0] == expected
    assert PAIRS.grammar.words.log_probabilities(PAIRS.vocabulary, ["zzqx"]).max() == expected
    assert json.loads(analysis.as_json())["unknown"] == [False, True]


def test_the_metrics_count_unknown_words_and_their_spelling(tmp_path):
    (tmp_path / "text").write_text("eat fish\neat zzqx\n")
    _, metrics = measure(PAIRS, cgilightning.read_corpus(tmp_path / "text"), "test")
    spelling = PAIRS.vocabulary.log_spelling("zzqx")
    assert metrics["log_likelihood"] == pytest.approx(math.log(0.25 * 0.5) + spelling)
    assert "25.0% unknown words" in format_metrics(metrics)


def test_gibberish_is_less_likely_than_language_to_a_stored_run():
    sentences = cgilightning.read_corpus(STORED / "tsg.trees").sentences
    draw = random.Random(0).choices
    noise = [["".join(draw("bcdfgkmpqxz", k=4)) for _ in words] for words in sentences]
    real, made_up = (cgilightning.analyse(STORED / "categorial", s) for s in (sentences, noise))
    for one, other in zip(real, made_up, strict=True):
        assert one.log_probability > other.log_probability


def test_a_very_long_word_does_not_underflow():
    [analysis] = Parser([PAIRS]).analyse([["eat", "猫" * 5000]])
    assert -1e6 < analysis.log_probability < -1e4


@pytest.mark.parametrize("preset", sorted({*preset_names()} - {"tsg"}))
def test_every_preset_but_the_papers_trains_an_unknown_word(preset):
    assert (load_config(preset, {"data.train": "text"}).data.min_count == 1) == (preset == "paper")


@dataclass
class RepeatedLetter(WordModel):
    """Each category has a letter, which it goes on repeating with probability one half."""

    letters: np.ndarray

    def log_probabilities(self, vocabulary, words):
        own = [[set(word) == {chr(letter)} for letter in self.letters] for word in words]
        return np.where(own, [[len(word) * math.log(0.5)] for word in words], -np.inf)

    def emission(self, ids, categories=ALL):
        raise AssertionError("parsing needs no vocabulary")

    def stored(self):
        return {"letters": self.letters}

    @classmethod
    def restore(cls, tables):
        return cls(tables["letters"]) if "letters" in tables else None


def test_a_new_word_model_sees_spellings_and_is_stored(tmp_path, monkeypatch):
    monkeypatch.setattr(categorial, "WORD_MODELS", [*categorial.WORD_MODELS, RepeatedLetter])
    letters = np.array([ord({"s": "s", "n": "n", "s/n": "v"}[c]) for c in PAIRS.grammar.labels])
    folder = RunFolder(tmp_path, "categorial")
    save_learned(replace(PAIRS, grammar=PAIRS.grammar.with_words(RepeatedLetter(letters))), folder)
    sentences = [["vv", "n" * 2000], ["n", "v"], ["x"]]
    good, *bad = Parser([load_learned(folder)]).analyse(sentences)
    assert [leaf.label for leaf in good.tree.preterminals()] == ["s/n", "n"]
    assert good.log_probability == pytest.approx(2002 * math.log(0.5))
    assert [analysis.log_probability for analysis in bad] == [None, None]
