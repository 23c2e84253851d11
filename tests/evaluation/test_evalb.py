import re

import pytest

from cgilightning.corpus.options import ReadOptions
from cgilightning.errors import UserError
from cgilightning.evaluation.evalb import COLLINS, read_parameters
from cgilightning.evaluation.scoring import evaluate

GOLD = "( (S (NP-SBJ (NN Otto)) (VP (VBZ sits) (PRT (RP down))) (. .)))"


def test_evalbs_own_sample(shared, caplog):
    folder = shared / "corpora/evalb"
    scores = evaluate(
        folder / "sample.gld", folder / "sample.tst", "evalb", params=folder / "sample.prm"
    )
    blocks = (folder / "sample.rsl").read_text().split("\n-- ")[1:]
    fractions = "recall precision complete_match no_crossing two_or_less_crossing tagging_accuracy"
    for ours, block in zip([scores, scores["within_cutoff"]], blocks, strict=True):
        _, *theirs = map(float, re.findall(r"= +([\d.]+)", block))
        assert [ours[key] for key in ("errors", "skipped", "sentences")] == theirs[:3]
        assert round(ours["average_crossing"], 2) == theirs.pop(6)
        assert [round(100 * ours[key], 2) for key in fractions.split()] == theirs[3:]
    assert "11, 12, 13, 14, 16, 17, 20" in caplog.text


def test_the_defaults_are_those_of_collins(shared):
    assert read_parameters(shared / "corpora/evalb/COLLINS.prm") == COLLINS


@pytest.mark.parametrize("root", ["ROOT", "TOP", ""])
def test_roots_punctuation_function_tags_and_particles_do_not_count(trees, root):
    parse = f"({root} (S (NP (NN otto)) (VP (VBZ sits) (ADVP (RB down) (. .)))))"
    scores = evaluate(trees(GOLD), trees(parse), "evalb")
    assert (scores["f1"], scores["complete_match"], scores["tagging_accuracy"]) == (1, 1, 2 / 3)


def test_labels_count_unless_the_parameters_say_otherwise(trees, tmp_path):
    gold = trees(GOLD)
    parses = trees("(S (X (X (NN Otto)) (VBZ sits)) (PRT (RP down)) (. .))")
    scores = evaluate(gold, parses, "evalb")
    assert (scores["recall"], scores["precision"], scores["average_crossing"]) == (0.5, 0.5, 1)
    (path := tmp_path / "my.prm").write_bytes(b"\xef\xbb\xbfLABELED 0 \r\n\r\nDELETE_LABEL .\r\n")
    assert evaluate(gold, parses, "evalb", params=path)["f1"] == 0.75


def test_other_words_are_counted_aloud(trees, caplog):
    scores = evaluate(trees(GOLD) * 3, trees(GOLD, GOLD, GOLD.replace("down", "up")), "evalb")
    assert (scores["sentences"], scores["errors"], scores["f1"]) == (2, 1, 1)
    assert "Left out 1 of 3 sentences" in caplog.text


@pytest.mark.parametrize(("mistagged", "total"), [(149, 150), (1, 2), (11, 150)])
def test_a_remnant_gets_no_score(trees, mistagged, total):
    parses = trees(GOLD.replace("(. .)", "(VBP .)")) * mistagged + trees(GOLD) * (total - mistagged)
    with pytest.raises(UserError, match=f"no score.* {mistagged} of {total} sentences"):
        evaluate(trees(GOLD) * total, parses, "evalb")


def test_punctuation_is_dropped_by_the_gold_tags(trees):
    gold = trees("(S (NP (NN Otto) (-LRB- -LRB-)) (VP (VBZ has) (NP ($ $) (CD 5))))")
    mistagged = trees("(S (NP (NN Otto)) (VP (VBZ -LRB-) (VBZ has) (NN $) (NP (CD 5))))")
    assert evaluate(gold, mistagged, "evalb", options=ReadOptions(drop_punctuation=True))["f1"] == 1
    assert (
        evaluate(gold, trees("(S (NP (NN Otto)) (VP (VBZ has) (NP (CD 5))))"), "evalb")["f1"] == 1
    )


def test_gold_without_labels_gets_no_labelled_score(trees):
    gold = trees("((the dog) (wants it))")
    assert evaluate(gold, trees("(S (A (B the) (B dog)) (B wants) (B it))"), "kim")["recall"] == 0.5
    with pytest.raises(UserError, match="no labels"):
        evaluate(gold, gold, "evalb")


@pytest.mark.parametrize(("text", "skipped"), [("{0}\n\n{0}\n", 1), ("\n{0}\n\n{0}\n\n{0}\n", 0)])
def test_a_blank_line_is_a_missing_parse_only_if_one_is_missing(trees, tmp_path, text, skipped):
    (path := tmp_path / "parses").write_text(text.format(GOLD))
    scores = evaluate(trees(GOLD, GOLD, GOLD), path, "evalb")
    assert (scores["sentences"], scores["skipped"]) == (3 - skipped, skipped)


def test_lists_of_different_lengths_are_refused(trees):
    for gold, parses in ((1, 2), (2, 1)):
        with pytest.raises(UserError, match=f"{gold} gold trees but {parses} parses"):
            evaluate(trees(GOLD) * gold, trees(GOLD) * parses, "evalb")


def test_a_bad_parameter_is_located(tmp_path):
    (path := tmp_path / "my.prm").write_text("# mine\nLABELLED 1\n")
    with pytest.raises(UserError, match=r"my\.prm:2: 'LABELLED 1'"):
        read_parameters(path)
