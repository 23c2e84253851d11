import math
import re
from collections import Counter

import pytest

from cgilightning.corpus.tree import Tree
from cgilightning.errors import UserError
from cgilightning.tsg.inspection import describe, export, outline, sample, sample_trees, summarise
from cgilightning.tsg.learning.em import Expectation


def test_outline():
    tree = Tree("VP_1", (Tree("VP", (Tree("V", word="has"), Tree("NP_0"))), Tree("PP_2")))
    assert list(outline(tree)) == ["VP_1", "├─ VP", "│  ├─ V has", "│  └─ NP_0", "└─ PP_2"]


def test_export_by_hand(train):
    run = train(["(S (A a) (B b))"] * 3 + ["(S (A c) (B b))"], cycles=0)
    assert export(run).splitlines() == [
        "1\t(START (S_0))",
        "1\t(S_0 (A_0) (B_0))",
        "0.75\t(A_0 a)",
        "0.25\t(A_0 c)",
        "1\t(B_0 b)",
    ]


def test_the_exported_grammar_is_proper_and_closed(toy_run):
    totals, frontier = Counter(), set()
    for line in export(toy_run).splitlines():
        weight, fragment = line.split("\t")
        totals[fragment.split()[0][1:]] += float(weight)
        frontier |= {part.strip("()") for part in fragment.split() if part[0] + part[-1] == "()"}
    assert totals == pytest.approx(dict.fromkeys({"START", *frontier}, 1), abs=1e-4)


def test_the_summary_sorts_fragments_by_kind_and_use(toy_run):
    summary, text = summarise(toy_run, 3), describe(toy_run, 3)
    assert summary.fragments == toy_run.read_json("metrics.json")["fragments"]
    for fragments, has_words in ((summary.lexicalised, True), (summary.unlexicalised, False)):
        assert [bool(fragment.tree.words()) for fragment in fragments] == [has_words] * 3
        assert fragments[0].uses >= fragments[1].uses >= fragments[2].uses
        assert str(fragments[0].tree) in text
    assert summary.purity is None


def test_the_description_is_short_and_can_be_searched(toy_run, cli):
    assert len(cli("grammar", toy_run.path).out.splitlines()) < 40
    everything = summarise(toy_run, 1000)
    fragments = everything.lexicalised + everything.unlexicalised

    def found(**query):
        summary = summarise(toy_run, 1000, **query)
        return [fragment.tree for fragment in summary.lexicalised + summary.unlexicalised]

    def labels(tree):
        return [node.label for node in tree.nodes()]

    word = everything.lexicalised[0].tree.words()[0]
    with_word = [f.tree for f in fragments if word.lower() in map(str.lower, f.tree.words())]
    with_label = [f.tree for f in fragments if re.search(r"\(@?PP\b|\(@?PP_", str(f.tree))]
    assert found(word=word.upper()) == with_word != []
    assert found(label="PP") == with_label != []
    symbol = labels(fragments[0].tree)[0]
    assert 0 < len(found(label=symbol)) < len(fragments)
    assert all(symbol in labels(tree) for tree in found(label=symbol))
    text = cli("grammar", toy_run.path, "--word", word).out
    assert all(line in text for line in outline(with_word[0]))
    assert "none" in cli("grammar", toy_run.path, "--word", "zzqx").out
    assert cli("grammar", toy_run.path, "--label", "NP_99").refuses("no label NP_99")


def test_hidden_tags_are_recovered(train):
    lines = ["(S (NP (D the) (N dog)) (V ran))", "(S (NP (D a) (N cat)) (V ran))", "(S (V go))"]
    run = train(lines * 30, hide_tags=True, cycles=2, merge=0, fragment_rules=1, dropout=0)
    summary = summarise(run, 1)
    tags = {"the": "D", "a": "D", "dog": "N", "cat": "N", "ran": "V", "go": "V"}
    assert all(next(iter(r.true_tags)) == tags[r.words[0]] for r in summary.refinements)
    assert summary.purity > 0.7
    assert sum(map(sum, run.read_json("hidden_tags.json").values())) == pytest.approx(210, abs=0.1)
    assert "Line-up with the hidden tags" in describe(run)


def test_samples_follow_the_grammar(tiny):
    grammar = tiny.estimator.fit(tiny.coupled, 2)
    seen = Counter(map(str, sample_trees(grammar, 3000, seed=0)))
    for tree, derivation in zip(tiny.trees, tiny.derivations, strict=True):
        step = Expectation(grammar, [tiny.backbone.forest([derivation])])
        expected = 3000 * math.exp(step.log_likelihood())
        assert abs(seen[str(tree)] - expected) < 4 * expected**0.5 + 1


def test_samples_are_seeded(toy_run):
    assert sample(toy_run, 5, 1) == sample(toy_run, 5, 1) != sample(toy_run, 5, 2)
    with pytest.raises(UserError, match="seed must be at least 0"):
        sample(toy_run, 5, -1)
