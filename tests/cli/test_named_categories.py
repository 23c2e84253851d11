"""What the commands do with refined, named categories, on a grammar written by hand."""

import json
import shutil

import nltk
import pytest

import cgilightning
from cgilightning.runs.folder import RunFolder
from cgilightning.runs.storage import save_learned
from tests.chart.grammars import written

# NP[0] is a subject, three times in four a pronoun; half of all sentences have an object, NP[1].
GRAMMAR = written(
    {"S": 1},
    {r"S\NP[0]": 1, r"S\NP[0]/NP[1]": 0.5, "NP[0]/N": 0.25, "NP[1]/N": 0.6, "NP[1]/N[1]": 0.4},
    {
        "NP[0]": {"we": 0.75},
        "NP[1]": {},
        "N": {"fish": 0.5, "cat": 0.5},
        "N[1]": {"fish": 1},
        **{name: {"the": 1} for name in ("NP[0]/N", "NP[1]/N", "NP[1]/N[1]")},
        r"S\NP[0]": {"eat": 0.125, "fish": 0.375},
        r"S\NP[0]/NP[1]": {"eat": 1},
    },
)
PLAIN = r"(S (NP we) (S\NP (S\NP/NP eat) (NP (NP/N the) (N fish))))"


@pytest.fixture(scope="module")
def run(tiny_run, tmp_path_factory):
    path = shutil.copytree(tiny_run, tmp_path_factory.mktemp("named") / "run")
    save_learned(GRAMMAR, RunFolder.open(path))
    trees = cgilightning.parse(path, ["We eat the fish", "we eat", "the cat eat the fish"])
    (path / "parses.trees").write_text("\n".join(map(str, trees)))
    (path / "metrics.json").write_text('{"sentences": 3}')
    return path


@pytest.fixture
def parse(cli, tmp_path):
    def command(run, text, *options):
        (tmp_path / "input").write_text(text)
        return cli("parse", run, "--input", tmp_path / "input", *options)

    return command


def test_every_output_of_parse_can_drop_the_refinements(run, parse):
    assert "NP[0]" in parse(run, "we eat the fish").out
    assert parse(run, "we eat the fish", "--unrefined").out == PLAIN + "\n"
    assert str(cgilightning.parse(run, ["we eat the fish"], unrefined=True)[0]) == PLAIN
    analysis = json.loads(parse(run, "we eat the fish", "--unrefined", "--json").out)
    assert [span["label"] for span in analysis["spans"]] == ["S", r"S\NP", "NP"]
    assert parse(run, "we eat the fish", "--k-best=2").out.count("\t") == 1
    assert parse(run, "we eat the fish", "--k-best=2", "--unrefined").out == PLAIN + "\n"


def test_the_k_best_without_refinements_are_distinct(run, tmp_path):
    # Sixteen refinements of one tree are each likelier than the only other tree.
    rules = {f"S/A[{n}]": 0.06 for n in range(16)} | {r"S\B": 0.04}
    lexicon = {name: {"x": 1} for name in [*rules, "B", *(f"A[{n}]" for n in range(16))]}
    path = shutil.copytree(run, tmp_path / "run")
    save_learned(written({"S": 1}, rules, lexicon), RunFolder.open(path))
    [analysis] = cgilightning.analyse(path, ["x x"], k_best=2, unrefined=True)
    trees = [str(scored.tree) for scored in analysis.k_best]
    assert trees == ["(S (S/A x) (A x))", r"(S (B x) (S\B x))"]


def test_samples_are_the_same_sentences_without_refinements(run, cli):
    refined, plain = cli("sample", run).out, cli("sample", run, "--unrefined").out
    assert refined != plain == refined.replace("[0]", "").replace("[1]", "")


def test_the_unrefined_grammar_uses_each_rule_as_often(run, cli):
    # A sentence has 1.5 NPs, of which 0.75 are "we".
    assert cli("grammar", run, "--label", "NP").out.splitlines() == [
        "NP  (1.5 a sentence)",
        "  0.500  a word: we (1.000)",
        "  0.500  NP -> NP/N N",
    ]
    assert "[" not in cli("grammar", run, "--rules", "--unrefined").out
    exported = nltk.PCFG.fromstring(cli("grammar", run, "--export", "--unrefined").out)
    [tree] = nltk.ViterbiParser(exported).parse(["we", "eat"])
    assert tree.prob() == pytest.approx(0.5 * 0.125)


def test_a_words_categories(run, cli):
    # As a noun it is 0.55 * 0.5 + 0.2 of a sentence, and as a verb 0.375.
    plain, refined = cli("grammar", run, "--word", "fish").out.splitlines()
    assert plain == r"fish: N (0.559)  S\NP (0.441)"
    assert refined == r"  refined: S\NP[0] (0.441)  N (0.324)  N[1] (0.235)"
    assert cli("grammar", run, "--word", "fish", "--unrefined").out == plain + "\n"


def test_grammar_opens_with_a_lexicon(run, cli, tmp_path):
    lines = [" ".join(line.split()) for line in cli("grammar", run).out.splitlines()]
    assert lines[2:6] == [
        "Lexicon, from the 3 training parses",
        "NP 18.2% of words: we",
        "37.5% of phrases: the fish | the cat",
        "NP/N 27.3% of words: the",
    ]
    assert r"1.000 S -> NP[0] S\NP[0]" in lines
    bare = shutil.copytree(run, tmp_path / "run", ignore=shutil.ignore_patterns("*.trees"))
    assert "sampled sentences\nNP " in cli("grammar", bare).out


def test_conllu_and_forest_are_those_of_python(run, parse, tiny_pcfg_run):
    lines = ["we eat the fish", "", "the the"]
    trees = cgilightning.parse(run, lines)
    assert parse(run, "\n".join(lines), "--to=conllu").out == cgilightning.to_conllu(trees, run)
    assert "1\twe\t_\tPRON\t" in cgilightning.to_conllu(trees, run)
    forests = [cgilightning.to_forest(tree) if tree else "" for tree in trees]
    assert parse(run, "\n".join(lines), "--to=forest").out.splitlines() == forests
    assert parse(tiny_pcfg_run, "a b", "--to=forest").out.startswith(r"\begin{forest} [N")
    assert parse(tiny_pcfg_run, "a b", "--to=conllu").refuses("only a categorial grammar")
    assert parse(run, "a b", "--to=forest", "--json").refuses("not for --json")


def spans(tree):
    return {(start, end) for start, end, _ in tree.spans()}


@pytest.mark.parametrize("kind", ["tiny_run", "tiny_pcfg_run"])
def test_marked_brackets_give_the_likeliest_tree_that_has_them(request, kind):
    run = request.getfixturevalue(kind)
    [free] = cgilightning.analyse(run, ["the dog sleeps"], k_best=1000)
    for line, span in [("[the dog] sleeps", (0, 2)), ("the (dog sleeps)", (1, 3))]:
        best = next(scored for scored in free.k_best if span in spans(scored.tree))
        [kept] = cgilightning.analyse(run, [line], "viterbi", keep_brackets=True)
        assert span in spans(kept.tree)
        assert kept.tree_log_probability == pytest.approx(best.log_probability, abs=1e-4)


@pytest.mark.parametrize(("decoder", "members"), [("viterbi", 1), ("mbr", 1), ("mbr", 2)])
def test_a_linear_grammar_keeps_brackets_that_it_cannot_derive(
    tiny_run, toy_treebank, decoder, members, caplog
):
    corpus = cgilightning.read_corpus(toy_treebank)
    parser = cgilightning.load_parser([tiny_run] * members, decoder, keep_brackets=True)
    trees = parser.parse(corpus)
    for gold, tree in zip(corpus.trees, trees, strict=True):
        assert {span for span in spans(gold) if span[1] - span[0] > 1} <= spans(tree)
        assert len(spans(tree)) == len(gold.words()) - 1
    assert "no tree with the marked brackets" in caplog.text
    assert parser.parse(corpus.trees[:20]) == trees[:20]


def test_the_command_keeps_brackets(run, parse):
    text = "we eat [the fish]\n\n[we eat] the fish\n[the the] the\n"
    kept, blank, forced, unparsed = parse(
        run, text, "--keep-brackets", "--unrefined"
    ).out.splitlines()
    assert (kept, blank) == (PLAIN, "")
    assert forced == r"(S (S (NP we) (S\NP/NP eat)) (NP (NP/N the) (N fish)))"
    assert unparsed == "(? (? (? the) (? the)) (? the))"
    assert parse(run, "[we eat", "--keep-brackets").refuses("input:1: unbalanced")
    assert parse(run, "we/PRP eat/VB ./.", "--keep-brackets").refuses("marks no brackets")
    assert parse(run, "we eat", "--keep-brackets", "--k-best=2").refuses("ask for one tree")
