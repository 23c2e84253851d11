from itertools import product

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
