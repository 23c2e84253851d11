import pytest

from cgilightning.corpus.reader import Corpus, read_corpus
from cgilightning.corpus.subsets import divide
from cgilightning.errors import UserError

NUMBERED = Corpus([[str(n)] for n in range(100)], None, tags=[[f"T{n}"] for n in range(100)])


def numbers(corpus):
    return [int(word) for [word] in corpus.sentences]


def test_samples_are_nested_and_share_one_held_out_set():
    (small, held), (large, same), (rest, again) = (divide(NUMBERED, n, 0.2) for n in (9, 50, None))
    assert held == same == again
    assert [len(each.sentences) for each in (held, small, large)] == [20, 9, 50]
    assert set(numbers(small)) < set(numbers(large)) < set(numbers(rest))
    assert sorted(numbers(rest) + numbers(held)) == list(range(100))
    assert numbers(large) == sorted(numbers(large))


def test_the_shuffle_never_changes_and_gold_stays_with_its_sentence(toy_treebank):
    sample, held = divide(NUMBERED, 3, None)
    assert (sample.tags, held) == ([["T2"], ["T26"], ["T86"]], None)
    for part in divide(read_corpus(toy_treebank), 30, 0.1):
        assert [tree.words() for tree in part.trees] == part.sentences


@pytest.mark.parametrize(
    ("sample", "hold_out", "cause"),
    [
        (101, None, "more than the 100 sentences"),
        (91, 0.1, "more than the 90 sentences that there are besides those held out"),
        (None, 0.001, "set aside 0 of the 100"),
        (None, 1, "set aside 100 of the 100"),
    ],
)
def test_a_division_that_cannot_be_made_is_refused(sample, hold_out, cause):
    with pytest.raises(UserError, match=cause):
        divide(NUMBERED, sample, hold_out)
