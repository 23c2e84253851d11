import numpy as np
import pytest

from cgilightning.corpus.reader import Corpus
from cgilightning.runs.config import load_config
from cgilightning.training.data import SentenceData

LENGTHS = np.random.default_rng(0).integers(1, 12, 301)


def epochs(preset="paper-fast", seed=0):
    corpus = Corpus(sentences=[["a"] * length for length in LENGTHS], trees=None)
    config = load_config(preset, {"data.train": "unread", "seed": seed})
    loader = SentenceData(config, lambda *_: corpus).train_dataloader()
    found = [[batch.tolist() for batch in loader] for _ in range(3)]
    assert {len(batches) for batches in found} == {len(loader)}
    return found


@pytest.mark.parametrize("preset", ["guided", "paper", "paper-fast", "pcfg"])
def test_each_sentence_comes_once_an_epoch_in_a_new_order(preset):
    orders = {tuple(np.concatenate(batches)) for batches in epochs(preset)}
    assert [sorted(order) for order in orders] == [list(range(len(LENGTHS)))] * 3


def test_the_papers_batches_are_pairs_of_one_length():
    batches = epochs("paper")[0]
    assert all(len(set(LENGTHS[batch])) == 1 and len(batch) <= 2 for batch in batches)
    assert sum(len(batch) == 1 for batch in batches) == (np.bincount(LENGTHS) % 2).sum()


def test_the_order_depends_on_the_seed():
    assert epochs() == epochs() != epochs(seed=1)


@pytest.mark.parametrize(
    ("preset", "settings", "sizes"),
    [
        ("guided", {}, [128, 128, 2000, 2048]),
        ("paper-fast", {}, [128, 128, 2000, 2048]),
        ("guided", {"batch.size": "128"}, [128] * 4),
        ("paper", {}, [2] * 4),
        ("pcfg", {"batch.size": "null"}, [128, 128, 2000, 2048]),
    ],
)
def test_a_batch_grows_with_a_large_corpus_unless_its_size_is_set(preset, settings, sizes):
    config = load_config(preset, {"data.train": "unread", **settings})
    assert [config.fitted_to(n).batch.size for n in (10, 64_000, 10**6, 10**7)] == sizes


@pytest.mark.parametrize(
    ("settings", "epochs"), [({}, [6, 6, 5, 2, 1]), ({"trainer.max_epochs": "6"}, [6] * 5)]
)
def test_a_large_corpus_gets_fewer_epochs_unless_their_number_is_set(settings, epochs):
    config = load_config(None, {"data.train": "unread", **settings})
    sizes = 10, 399_999, 400_000, 10**6, 10**7
    assert [config.fitted_to(n).trainer.max_epochs for n in sizes] == epochs
