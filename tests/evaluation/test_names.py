import json

import pytest

from cgilightning.corpus.options import ReadOptions
from cgilightning.corpus.reader import read_corpus
from cgilightning.errors import UserError
from cgilightning.evaluation.annotation import with_subtrees
from cgilightning.evaluation.scoring import Scorer, evaluate, format_summary

GOLD = (
    "(S (NP-SBJ (DT The) (NN fox)) (VP (VBZ mends) (NP (NP (DT a) (NN kite))"
    " (PP (IN with) (NP (PRP$ its) (NN paw))))) (. .))"
)
# It attaches the PP to the verb phrase, where the gold tree has it in the object.
PARSE = (
    r"(S[0] (S[0] (NP[1] (NP[1]/N[0] the) (N[0] fox)) (S[0]\NP[1] (S[1]\NP[1]"
    r" (S[1]\NP[1]/NP[2] mends) (NP[2] (NP[2]/N[1] a) (N[1] kite))) (S[0]\NP[1]\{S[1]\NP[1]}"
    r" (S[0]\NP[1]\{S[1]\NP[1]}/NP[2] with) (NP[2] (NP[2]/N[1] its) (N[1] paw))))) (S[0]\S[0] .))"
)
WORDS = ["The", "fox", "mends", "a", "kite", "with", "its", "paw", "."]
UPOS = ["DET", "NOUN", "VERB", "DET", "NOUN", "ADP", "PRON", "NOUN", "PUNCT"]
HEADS = [2, 3, 0, 5, 3, 8, 8, 5, 3]


def conllu(words, tags, heads):
    rows = enumerate(zip(words, tags, heads, strict=True), 1)
    return "".join(f"{n}\t{w}\t_\t{t}\t_\t_\t{h}\tdep\t_\t_\n" for n, (w, t, h) in rows) + "\n"


@pytest.fixture
def file(tmp_path):
    def write(text, name="gold"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return write


def test_f1_by_name(trees):
    scores = evaluate(trees(GOLD), trees(PARSE))
    assert (scores["np_f1"], scores["vp_f1"], scores["pp_f1"]) == pytest.approx((6 / 7, 2 / 3, 1))
    assert scores["by_name"]["NP"] == pytest.approx(
        {"recall": 3 / 4, "precision": 1, "f1": 6 / 7, "gold": 4, "predicted": 3}
    )
    assert "s_f1" not in scores  # the only S is the whole sentence
    # Of six right-branching phrases, two are gold NPs; of six left-branching ones, one.
    assert scores["trivial"]["np_f1"] == pytest.approx(
        {"punctuation_aware_right": 4 / 10, "punctuation_aware_left": 2 / 10}
    )


def test_every_label_of_a_unary_chain_counts_and_a_subject_may_follow(trees):
    gold = trees("(S (VB try) (S (VP (VB eating) (NN soup))))")
    scores = evaluate(gold, trees(r"(S (S/{S/NP} try) (S/NP (S/NP/NP eating) (NP soup)))"))
    assert (scores["vp_f1"], scores["s_f1"]) == (1, 0)


def test_gold_labels_are_renamed_only_for_the_scores_that_see_names(trees, caplog):
    spanish = trees(GOLD.replace("(NP", "(sn"))
    plain = evaluate(spanish, trees(PARSE))
    renamed = evaluate(spanish, trees(PARSE), gold_labels=["sn=NP", "PRP$=DT"])
    assert "np_f1" not in plain
    assert renamed["np_f1"] == pytest.approx(6 / 7)
    assert (plain["many_to_one"], renamed["many_to_one"]) == (7 / 8, 1)
    assert renamed["recall_by_label"] == plain["recall_by_label"]
    assert renamed == evaluate(spanish, trees(PARSE), gold_labels={"sn": "NP", "PRP$": "DT"})
    evaluate(spanish, trees(PARSE), gold_labels=["sn=NP", "SP=PP"])
    assert caplog.messages == ["there is no gold label SP to rename"]
    with pytest.raises(UserError, match="OLD=NEW"):
        evaluate(spanish, trees(PARSE), gold_labels=["sn"])


def test_lexical_categories_against_tags(trees):
    scores = Scorer(trees(GOLD)).summary(trees(PARSE))
    assert scores["lexical_categories"] == 4
    assert scores["by_tag"]["VBZ"] == {
        "words": 1,
        "categories": {r"S\NP/NP": 1},
        "yields": {r"S\NP": 1},
    }
    assert list(scores["by_tag"]) == ["NN", "DT", "VBZ", "IN", "PRP$"]
    # The tags have 2.156 bits, and the categories, which follow from them, 1.811.
    assert scores["tag_v_measure"] == pytest.approx(2 * 1.8113 / (2.1556 + 1.8113), abs=1e-4)
    # Three words have a category each, and the other five, two of them nouns, share one.
    assert scores["trivial"]["many_to_one"] == {"one_category": 3 / 8, "commonest_words": 5 / 8}
    lines = [" ".join(line.split()) for line in format_summary(scores).splitlines()]
    assert "F1 of NP | 0.857 0.400 punctuation aware right" in lines
    assert "DT | 2 NP/N 100%" in lines
    assert json.loads(json.dumps(scores)) == scores


def test_exact_category_against_a_ccg_bank(trees, file):
    bank = [
        r"np/n",
        r"n",
        r"(s:dcl\np:thr)/np",
        r"np/n",
        r"n",
        r"(np\np)/np",
        r"np/(n/pp)",
        r"n:num",
        r".",
    ]
    rows = "".join(f"{word}\t{category}\n" for word, category in zip(WORDS, bank, strict=True))
    scores = evaluate(file(f"{rows}\n{rows}"), trees(PARSE, PARSE))
    assert scores["exact_category"] == 6 / 8
    assert scores["trivial"]["exact_category"] == {"one_category": 3 / 8}
    assert "f1" not in scores
    assert "exact_category" not in evaluate(trees(GOLD), trees(PARSE))


def test_attachment_and_brackets_against_dependencies(trees, file):
    gold = file(conllu(WORDS, UPOS, HEADS))
    scores = evaluate(gold, trees(PARSE), "kim")
    assert scores["directed_attachment"] == scores["undirected_attachment"] == 7 / 8
    assert scores["trivial"]["directed_attachment"] == {"next_word": 4 / 8, "previous_word": 0}
    assert scores["trivial"]["undirected_attachment"]["previous_word"] == 4 / 8
    assert (scores["recall"], scores["precision"]) == (2 / 3, 2 / 6)
    assert evaluate(gold, gold)["directed_attachment"] == 1


def test_a_subtree_with_a_gap_is_no_phrase_and_a_mark_makes_no_gap(file):
    text = conllu("abcd", "ABCD", [3, 4, 4, 0]) + conllu("a,bc.", "A,BC.", [3, 4, 4, 0, 4])
    assert list(map(str, with_subtrees(read_corpus(file(text))).trees)) == [
        "(D (A a) (B b) (C c) (D d))",
        "(ROOT (C (B (A a) (, ,) (B b)) (C c)) (. .))",
    ]


def test_parses_without_punctuation_get_the_same_scores(trees, file):
    gold = file(conllu(WORDS, UPOS, HEADS))
    bare = read_corpus(file(PARSE, "parses"), ReadOptions(drop_punctuation=True))
    with_marks, without = evaluate(gold, trees(PARSE)), evaluate(gold, bare)
    assert len(bare.sentences[0]) == 8
    assert all(with_marks[key] == without[key] for key in ["trivial", *with_marks["trivial"]])


def test_numbered_categories_get_the_scores_that_need_no_names(trees, file):
    gold = file(conllu("abc", "ABB", [2, 0, 2]))
    numbered = evaluate(gold, trees(r"(0 (1 a) (0\1 (0\1/1 b) (1 c)))"))
    assert list(numbered["trivial"]) == [
        *("many_to_one", "tag_v_measure", "directed_attachment", "undirected_attachment")
    ]
    assert numbered["directed_attachment"] == 1
    assert "directed_attachment" not in evaluate(gold, trees("(N0 (T1 a) (N1 (T0 b) (T1 c)))"))


def test_a_malformed_head_is_named(trees, file):
    with pytest.raises(UserError, match="gold:2: the HEAD '7'"):
        evaluate(file(conllu("ab", "AB", [0, 7])), trees("(0 (0/1 a) (1 b))"))


def test_a_run_is_scored_by_dependencies_and_by_tags(train_tiny, file):
    settings = {"data.train": file(conllu(WORDS, UPOS, HEADS) * 20), "trainer.max_epochs": 1}
    tagged = " ".join(f"{word}/{tag}" for word, tag in zip(WORDS, UPOS, strict=True))
    settings |= {"data.test": file(tagged, "tagged"), "data.gold_labels": "[PRON=DET]"}
    run = train_tiny("paper-fast", settings | {"categories.primitives": 2, "categories.depth": 1})
    metrics = json.loads((run / "metrics.json").read_text())
    expected = evaluate(settings["data.train"], run / "parses.trees", gold_labels=["PRON=DET"])
    assert all(metrics[key] == expected[key] for key in ["f1", "directed_attachment", "by_tag"])
    assert list(metrics["test"]["by_tag"]) == ["DET", "NOUN", "VERB", "ADP"]
