import math
import re

import nltk
import pytest

import cgilightning
from cgilightning.grammars.description import describe
from cgilightning.grammars.export import export, nonterminal
from tests.chart.grammars import written


@pytest.fixture(scope="module")
def leaky_run(train_tiny):
    categories = {"categories.p": 0.5, "categories.q": 0.5, "categories.max": 40}
    return train_tiny("paper", categories | {"trainer.max_steps": 3})


def test_the_description_has_the_figures_worked_out_by_hand():
    # Half of all phrases branch, so a sentence has two 0s and one 0/0 on average.
    lexicon = {"0": {"dog": 0.375, "cat": 0.125}, "0/0": {"big": 0.75, "old": 0.25}, "1": {"x": 1}}
    text = "\n".join(describe(written({"0": 0.999, "1": 0.001}, {"0/0": 0.5}, lexicon), top=1))
    assert text.split("\n\n")[1:] == [
        "Whole sentences: 0 (0.999)",
        "0  (2 a sentence)\n  0.500  a word: dog (0.750)\n  0.500  0 -> 0/0 0",
        "0/0  (0.999 a sentence)\n  1.000  a word: big (0.750)",
    ]


def test_a_search_gives_one_category_or_one_words_categories():
    lexicon = {"0": {"dog": 0.375, "old": 0.125}, "0/0": {"big": 0.25, "old": 0.75}}
    learned = written({"0": 1}, {"0/0": 0.5}, lexicon)
    assert list(learned.describe(2, None, "Old")) == ["Old: 0/0 (0.750)  0 (0.250)"]
    assert list(learned.describe(1, "0/0", None)) == [
        "0/0  (1 a sentence)",
        "  1.000  a word: old (0.750)",
    ]


def test_the_command_ranks_categories_and_keeps_to_top(cli, tiny_run, tiny_pcfg_run, leaky_run):
    for run in (tiny_run, tiny_pcfg_run, leaky_run):
        text = cli("grammar", run, "--top", 2, "--rules").out
        assert text == cgilightning.grammar(run, top=2, rules=True) + "\n"
        uses = [float(number) for number in re.findall(r"\((\S+) a sentence\)", text)]
        assert len(uses) > 2
        assert uses == sorted(uses, reverse=True)
        assert max(paragraph.count("->") for paragraph in text.split("\n\n")) == 2
        assert ("conditional on" in text) or run != leaky_run


@pytest.mark.parametrize("kind", ["tiny_run", "tiny_pcfg_run", "leaky_run"])
@pytest.mark.parametrize("threshold", [0, None])
def test_nltk_finds_our_trees_with_our_probabilities(request, toy_treebank, kind, threshold):
    run = request.getfixturevalue(kind)
    parser = nltk.ViterbiParser(nltk.PCFG.fromstring(cgilightning.export_grammar(run, threshold)))
    sentences = [
        words for words in cgilightning.read_corpus(toy_treebank).sentences if len(words) < 6
    ]
    sentences = [[word.lower() for word in words] for words in [*sentences[:3], sentences[0][:1]]]
    for analysis in cgilightning.analyse(run, sentences, k_best=3):
        [theirs] = parser.parse(analysis.words)
        assert math.log(theirs.prob()) == pytest.approx(
            analysis.k_best[0].log_probability, abs=1e-4
        )
        tied = [
            nltk.Tree.fromstring(str(scored.tree), read_node=nonterminal)
            for scored in analysis.k_best
            if scored.log_probability > analysis.k_best[0].log_probability - 1e-4
        ]
        assert nltk.Tree.convert(theirs[0]) in tied


def test_awkward_words_and_categories_survive():
    words = ["'s", '"', "''", "'\"", "a\\", "#", "|", "[1]", "->", "é"]
    lexicon = {"ROOT": {"tiny": 1e-30}, "N[+pl]": {"x": 0.5}, "ROOT/(ROOT\\N[+pl])": {"y": 1}}
    lexicon["ROOT\\N[+pl]"] = dict.fromkeys(words, 0.1)
    learned = written({"ROOT": 1}, {"ROOT\\N[+pl]": 0.5, "ROOT/(ROOT\\N[+pl])": 0.5}, lexicon)
    grammar = nltk.PCFG.fromstring("\n".join(export(learned, 0.001)))
    parser = nltk.ViterbiParser(grammar)
    for word in ["'&QUOT;" if word == "'\"" else word for word in words]:
        [tree] = parser.parse(["y", word])
        assert tree.prob() == pytest.approx(0.05)
    assert [tree.label(), tree[0][0].label()] == ["ROOT_", "ROOT/<ROOT^N_5B__2B_pl_5D_>"]
    assert next(parser.parse(["tiny"])).prob() == pytest.approx(1e-30, abs=0, rel=1e-6)


def test_a_higher_threshold_keeps_fewer_rules_but_every_word(tiny_run):
    whole, pruned = (nltk.PCFG.fromstring(cgilightning.export_grammar(tiny_run, t)) for t in (0, 1))
    assert len(pruned.productions()) < len(whole.productions()) / 10
    pruned.check_coverage((tiny_run / "vocabulary.txt").read_text().split())


def test_export_writes_a_new_file_only(cli, tiny_run, tmp_path):
    path = tmp_path / "grammar.pcfg"
    assert cli("grammar", tiny_run, "--export", path).out == ""
    assert cli("grammar", tiny_run, "--export", path, "--threshold", 1).refuses("already exists")
    assert path.read_text(encoding="utf-8") == cli("grammar", tiny_run, "--export").out


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--top 0", "top must be at least 1"),
        ("--threshold 0.1", "is for --export"),
        ("--export --threshold nan", "between 0 and 1"),
        ("--label NP", "no category NP"),
        ("--word=", "give one word"),
        ("--export --word dog", "not for --export"),
        ("--export --top 3", "not allowed with"),
    ],
)
def test_mistakes(cli, tiny_run, options, cause):
    assert cli("grammar", tiny_run, *options.split()).refuses(cause)


def test_a_tree_substitution_grammar_is_shown_exported_and_sampled(
    cli, toy_treebank, tiny_run, tmp_path
):
    run = tmp_path / "tsg"
    assert cli("tsg", "train", toy_treebank, "--out", run, "--cycles", 1).status == 0
    assert "fragments" in cli("grammar", run, "--top", 2).out.splitlines()[0]
    assert "\t(NP" in cli("grammar", run, "--export").out
    assert len(cli("sample", run, "-n", 3).out.splitlines()) == 3
    assert cli("parse", run, "--k-best=2").refuses("no k best")
    assert cli("parse", run, "--to=conllu").refuses("only a categorial grammar")
    assert cli("parse", run, "--keep-brackets").refuses("can keep marked brackets")
    assert cli("grammar", run, "--unrefined").refuses("cannot be shown without")
    assert cli("parse", run, "--to=forest", "--input", toy_treebank).out.count(r"\begin") == 400
    assert cli("parse", run, tiny_run).refuses("cannot parse together")
