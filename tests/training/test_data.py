import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cgilightning.chart.batch import Batch
from cgilightning.runs.config import load_config
from cgilightning.runs.schema import TrainerConfig
from cgilightning.training.data import SentenceData, balanced_share

LENGTHS = np.random.default_rng(0).integers(1, 12, 301)


def steps(preset="paper-fast", seed=0, done=0, max_steps=-1):
    config = load_config(preset, {"data.train": "unread"}).fitted_to(len(LENGTHS)).batch
    sentences = Batch.of([[0] * length for length in LENGTHS])
    data = SentenceData(sentences, config, TrainerConfig(3, max_steps), seed, done)
    found = [step._replace(sentences=step.sentences.tolist()) for step in data]
    assert len(found) == len(data)
    return found


@pytest.mark.parametrize("preset", ["guided", "paper", "paper-fast", "pcfg"])
def test_each_sentence_comes_once_an_epoch_in_a_new_order(preset):
    orders, order = [], []
    for step in steps(preset):
        assert step.epoch == len(orders) + 1
        order += step.sentences
        if step.ends_epoch:
            assert sorted(order) == list(range(len(LENGTHS)))
            orders, order = [*orders, tuple(order)], []
    assert len(set(orders)) == 3 and not order


def test_the_papers_batches_are_pairs_of_one_length():
    batches = [step.sentences for step in steps("paper") if step.epoch == 1]
    assert all(len(set(LENGTHS[batch])) == 1 and len(batch) <= 2 for batch in batches)
    assert sum(len(batch) == 1 for batch in batches) == (np.bincount(LENGTHS) % 2).sum()


def test_the_order_depends_on_the_seed_and_not_on_where_it_starts():
    whole = steps()
    assert whole != steps(seed=1)
    assert all(steps(done=done) == whole[done:] for done in range(len(whole) + 1))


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


def test_max_steps_ends_the_last_epoch_early():
    assert [step.ends_epoch for step in steps(max_steps=4)] == [False, False, True, True]


@given(st.lists(st.integers(1, 60), min_size=1, max_size=40), st.integers(1, 8))
def test_shares_cover_a_batch_once_and_differ_by_at_most_one_sentences_cost(lengths, processes):
    lengths = np.array(lengths)
    shares = np.array([balanced_share(lengths, rank, processes) for rank in range(processes)])
    assert (shares.sum(0) == 1).all()
    loads = shares @ lengths**2
    assert loads.max() - loads.min() <= (lengths[shares[loads.argmax()]] ** 2).min()
