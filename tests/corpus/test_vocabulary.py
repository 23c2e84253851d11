import math
from itertools import product

import pytest

from cgilightning.corpus.spelling import SpellingModel
from cgilightning.corpus.vocabulary import UNKNOWN, Vocabulary

SENTENCES = [["The", "owl", "sees", "the", "vole"], ["the", "vole", "hides"]]
STEMS = ["".join(letters) for letters in product("bdgkm", "aeiou", "lr")]


def spelled(vocabulary, words):
    return [vocabulary.entries[number] for number in vocabulary.encode([words])[0]]


def test_words_are_ranked_by_count_whatever_their_case_or_order():
    expected = [UNKNOWN, "the", "vole", "hides", "owl", "sees"]
    assert Vocabulary.learn(SENTENCES).entries == expected
    assert Vocabulary.learn([words[::-1] for words in SENTENCES]).entries == expected


def test_rare_words_and_those_past_the_cap_are_unknown():
    words = ["THE", "vole", "owl", "heron"]
    assert spelled(Vocabulary.learn(SENTENCES, min_count=2), words) == [
        "the",
        "vole",
        *[UNKNOWN] * 2,
    ]
    assert spelled(Vocabulary.learn(SENTENCES, max_size=1), words) == ["the", *[UNKNOWN] * 3]


def test_unseen_words_fall_in_the_classes_that_rare_words_made_common():
    rare = [[f"{stem}ую", stem.title(), str(number)] for number, stem in enumerate(STEMS)]
    vocabulary = Vocabulary.learn([*rare, *SENTENCES], min_count=2, spelling_classes=True)
    assert spelled(vocabulary, ["zorlую", "Zork", "3.14", "zorp", "‽", "Vole"]) == [
        "<UNK-lую>",
        "<UNK:CAPITAL>",
        "<UNK:NUMBER>",
        UNKNOWN,
        UNKNOWN,
        "vole",
    ]


def test_a_word_spelled_like_a_class_is_an_ordinary_word():
    assert Vocabulary.learn([[UNKNOWN]]).encode([[UNKNOWN, "other"]]) == [[1, 0]]


@pytest.mark.parametrize("copies", [2, 3, 10])
def test_a_repeated_corpus_has_the_vocabulary_of_one_copy(copies):
    once = [*([f"{stem}ing"] for stem in STEMS), *SENTENCES, ["hello"], ["hello"]]
    expected = Vocabulary.learn(once, 2, spelling_classes=True).entries
    assert expected == [UNKNOWN, "<UNK-ing>", "the", "hello", "vole"]
    for repeated in (once * copies, [*once * copies, ["stray"]]):
        assert Vocabulary.learn(repeated, 2, spelling_classes=True).entries == expected


def test_the_spelling_model_by_hand():
    # Each of the three symbols of "ab" has one context, and three trigrams make three unigrams.
    unigram = {base: (0.25 + 0.75 * 3 * base) / 3 for base in (0.2 / 127, 0.2)}
    letter, edge = (0.25 + 0.75 * (0.25 + 0.75 * p) for p in unigram.values())
    assert SpellingModel(["ab"]).mass(["ab"]) == pytest.approx(letter * letter * edge)


@pytest.mark.parametrize("words", [[], ["owl", "vole", "owls", "猫"]])
@pytest.mark.parametrize("ending", ["", "wl", "?"])
def test_a_word_goes_on_with_any_character_or_ends(words, ending):
    model = SpellingModel(words)
    # The characters of three and of four bytes that no word holds are all alike.
    alike = {chr(code): 1 for code in range(0x800) if code != 32} | {"猫": 1}
    alike |= {"犬": 0x10000 - 0x800 - 1, "🦉": 0x100000}
    longer = sum(
        count * (model.mass([first + ending]) + model.mass_ending_in(first + ending))
        for first, count in alike.items()
    )
    assert longer == pytest.approx(model.mass_ending_in(ending), rel=1e-9)
    assert model.mass([""]) + model.mass_ending_in("") == pytest.approx(1)


@pytest.mark.parametrize("endings", [[], ["<UNK-ab>", "<UNK-b>"]])
def test_the_unknown_words_of_a_class_share_its_probability(endings):
    vocabulary = Vocabulary([UNKNOWN, *endings, "a", "b", "aa", "ba", "bb", "aab"])
    # 猫 stands for every character but a and b. Only words of over nine are left out.
    others = (0.8 - 2 * 0.2 / 127) / (0.2 / (0x10000 - 0x800))
    words = ("".join(word) for size in range(1, 10) for word in product("ab猫", repeat=size))
    totals = [0.0] * vocabulary.classes
    for word in filter(vocabulary.is_unknown, words):
        probability = math.exp(vocabulary.log_spelling(word))
        totals[vocabulary.id_of(word)] += probability * others ** word.count("猫")
    assert max(totals) <= 1
    assert min(totals[1:] or totals) > 0.9
    assert vocabulary.log_spelling("AA") == 0
