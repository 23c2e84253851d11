import json
import os
import re
import shutil
import subprocess
import sys
from html.parser import HTMLParser
from itertools import product

import numpy as np
import pytest
from matplotlib.collections import PathCollection

import cgilightning
from cgilightning.evaluation.scoring import Scorer
from cgilightning.evaluation.tables import format_scores
from cgilightning.experiments.reporting import results, statistics
from cgilightning.experiments.reporting.curves import curves
from cgilightning.experiments.reporting.grid import grid
from cgilightning.experiments.reporting.grouping import studies
from cgilightning.experiments.reporting.induced import labels, parses
from cgilightning.experiments.reporting.listing import not_finished, notices
from cgilightning.experiments.reporting.parts import Column, Table, as_csv, as_latex
from cgilightning.experiments.reporting.report import write_files
from cgilightning.experiments.reporting.results import read_results
from cgilightning.experiments.reporting.scores import likelihood, names, scores
from cgilightning.guides.knowledge import Knowledge
from cgilightning.tracking.sweep_records import Record
from cgilightning.tracking.wandb_tables import matrices
from cgilightning.training.results import SampleScorer


def parts(make, *folders):
    (study,) = studies(read_results(folders))
    return list(make(study))


def records(table):
    return [dict(zip((c.heading for c in table.columns), row, strict=True)) for row in table.rows]


def texts(chart):
    return [text.get_text() for text in chart.figure.axes[0].texts]


class Html(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text, self.links = set(), "", []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_systems_are_compared_over_their_seeds(made_up_run, tmp_path):
    for seed, rh in enumerate([0.5, 0.6, 0.7]):
        made_up_run({"seed": seed}, rh=rh, forward_share=rh - 0.05)
        made_up_run({"seed": seed, "preset": "clark2023"}, rh=rh - 0.4)
    chart, means, tests = parts(scores, tmp_path)

    (dots,) = [c for c in chart.figure.axes[0].collections if isinstance(c, PathCollection)]
    assert sorted(dots.get_offsets()[:, 0]) == pytest.approx([0.1, 0.2, 0.3, 0.5, 0.6, 0.7])
    assert "right branching" in [line.get_label() for line in chart.figure.axes[1].lines]

    rows = {row["system"]: row for row in records(means)}
    found = [rows["paper-fast"][key] for key in ("seeds", "RH", "RH SD", "mostly backward")]
    assert found == pytest.approx([3, 0.6, 0.1, 1])
    assert "baseline: left branching" in rows

    # Of the 20 ways to split six runs in two, only this one and its mirror differ so much.
    # Welch's interval has 4 degrees of freedom, for which tables give t = 2.776.
    test, margin = records(tests)[0], 2.776 * (0.02 / 3) ** 0.5
    assert (test["first"], test["second"], test["score"]) == ("paper-fast", "clark2023", "RH")
    found = [test[key] for key in ("difference", "low", "high", "p", "least p")]
    assert found == pytest.approx([0.4, 0.4 - margin, 0.4 + margin, 0.1, 0.1], abs=1e-4)


def test_the_scores_that_see_names_stand_beside_the_best_trivial_rule(made_up_run, tmp_path):
    by_tag = {"PRP": {"words": 8, "categories": {"NP": 0.75, "N": 0.25}}}
    for seed, score in enumerate([0.5, 0.7]):
        trivial = {"np_f1": {"some_rule": 0.1, "better_rule": score / 2}}
        made_up_run({"seed": seed}, np_f1=score, trivial=trivial, by_tag=by_tag)
    made_up_run({"preset": "clark2023"}, trivial={}, by_tag={})
    means, tags = parts(names, tmp_path)
    [row] = means.rows
    assert row == pytest.approx(["F1 of NP", "paper-fast", 2, 0.6, 0.02**0.5, 0.3, "better rule"])
    assert tags.rows == [["PRP", 8, "NP 75%,  N 25%"]]


def test_scores_without_spread_have_no_interval_or_correlation():
    assert statistics.mean([0.5, 0.5]) == (0.5, None, None)
    assert statistics.difference([0.5, 0.5], [0.25, 0.25]) == (0.25, None, None)
    assert statistics.difference([1, 1], [1, 3]) == pytest.approx((-1, -13.706, 11.706), abs=1e-3)
    assert statistics.correlations([1, 2, 3], [0.5, 0.5, 0.5]) is None


def test_correlations_are_pearsons_and_spearmans(made_up_run, tmp_path):
    likelihoods, rhs = [-9.0, -8.0, -7.0, -1.0], [0.1, 0.3, 0.2, 0.4]
    for seed in range(4):
        made_up_run({"seed": seed}, log_likelihood=likelihoods[seed], rh=rhs[seed])
    chart, table = parts(likelihood, tmp_path)
    assert chart.figure.axes[0].get_ylim() == pytest.approx((0.1, 0.4), abs=0.02)
    (row,) = records(table)
    assert row["Pearson"] == pytest.approx(np.corrcoef(likelihoods, rhs)[0, 1])
    assert row["Spearman"] == pytest.approx(1 - 6 * 2 / (4 * 15))


@pytest.mark.parametrize(("runs", "orders"), [(3, 6), (4, 24), (7, 5040)])
def test_a_perfect_correlation_has_the_p_of_two_orders_among_all(runs, orders):
    rising = list(map(float, range(runs)))
    assert statistics.correlations(rising, rising) == pytest.approx([1, 2 / orders] * 2)


def test_a_run_is_not_likelier_for_leaving_sentences_unparsed(made_up_run, tmp_path):
    for seed, unparsed in enumerate([0, 0, 5]):
        made_up_run({"seed": seed}, log_likelihood=seed - 9.0, unparsed=unparsed)
    (study,) = studies(read_results([tmp_path]))
    assert study.groups[0].likeliest().seed == 1
    (chart,) = likelihood(study)
    assert chart.figure.axes[0].collections[0].get_offsets()[:, 0].tolist() == [-9, -8]


def test_a_likelihood_without_spellings_is_marked_and_not_ranked(made_up_run, tmp_path):
    made_up_run({"seed": 0}, log_likelihood=-9.0)
    path = made_up_run({"seed": 1}, log_likelihood=-1.0) / "metrics.json"
    path.write_text(path.read_text().replace("unknown_rate", "absent"))
    path.with_name("parses.trees").unlink()  # from which the spelling would be added
    (study,) = studies(read_results([tmp_path]))
    assert study.groups[0].likeliest().seed == 0
    assert records(list(scores(study))[1])[0]["log likelihood"] == -9
    (row,) = records(*notices(study))
    assert row["runs"] == 1 and "spelling" in row["notice"]


def test_the_score_axis_fits_the_runs_and_no_mean_covers_one(made_up_run, tmp_path):
    weak, strong = {"f1": 0.2}, {"f1": 0.7}
    for seed, f1 in enumerate([0.74, 0.75, 0.76]):
        made_up_run(
            {"seed": seed}, f1=f1, baselines={"right_branching": strong, "left_branching": weak}
        )
    for seed, f1 in enumerate([0.71, 0.76]):  # their interval is from 0.42 to 1.05
        baselines = {"right_branching": strong, "left_branching": weak}
        made_up_run({"seed": seed, "preset": "pcfg"}, f1=f1, baselines=baselines)
    chart, *_ = parts(scores, tmp_path)
    axes = chart.figure.axes[1]
    assert axes.get_xlim() == pytest.approx((0.7, 0.775), abs=0.02)
    assert "left branching (F1 0.20)" in chart.caption
    mean, _ = [line for line in axes.lines if line.get_marker() == "D"]
    dots = axes.collections[0].get_offsets()
    assert min(abs(dots[:, 1] - mean.get_ydata()[0])) > 0.15


def baselines_drawn(axes, name):
    """Each stretch of a baseline in a panel of curves, as its first epoch and its score."""
    found = [lines.get_segments()[0][0] for lines in axes.collections if lines.get_label() == name]
    return [tuple(start) for start in found]


def test_curves_and_final_scores_each_meet_the_baselines_of_their_own_sentences(
    tiny_run, toy_treebank
):
    corpus = cgilightning.read_corpus(toy_treebank)
    gold = dict(zip(map(tuple, corpus.sentences), corpus.trees, strict=True))
    sample = [gold[tuple(words)] for words in SampleScorer(corpus, 40, Knowledge()).sentences]
    on_sample = Scorer(sample).summary(sample)["baselines"]["right_branching"]["f1"]
    metrics = json.loads((tiny_run / "metrics.json").read_text())
    on_all = metrics["baselines"]["right_branching"]["f1"]
    assert on_sample != on_all

    (chart,) = parts(curves, tiny_run)
    (axes,) = [axes for axes in chart.figure.axes if axes.get_title() == "F1"]
    (first, under_curves), (after, under_final) = baselines_drawn(axes, "right branching")
    assert (under_curves, under_final) == pytest.approx((on_sample, on_all))
    assert first <= 1 and after > 3
    ((x, final),) = next(c for c in axes.collections if isinstance(c, PathCollection)).get_offsets()
    assert x > after and final == metrics["f1"]


def test_a_history_without_baselines_is_not_given_those_of_the_whole_corpus(made_up_run):
    history = made_up_run() / "history.csv"
    history.write_text("restart,epoch,log_likelihood,rh,f1\n0,1,-9,0.1,0.2\n0,2,-8,0.2,0.3\n")
    (chart,) = parts(curves, history.parent)
    ((start, _),) = baselines_drawn(chart.figure.axes[2], "right branching")
    assert start > 2


def test_a_matrix_gets_the_columns_that_its_rows_need():
    matched = {f"np{n}": {"NP": 100} for n in range(10)} | {"a": {"PP": 50}, "b": {"PP": 45}}
    matched |= {f"rare{n}": {"PP": 1} for n in range(5)}
    confusion = {"matched": matched, "not_bracketed": {}, "non_cross": {}, "cross": {}}
    columns, (_, row) = matrices(confusion, 10)["recall"]
    assert dict(zip(columns[-4:], row[-4:], strict=True)) == pytest.approx(
        {"a": 0.5, "b": 0.45, "Other": 0.05, "NotBracketed": 0}
    )


def test_the_category_table_and_matrices_are_those_of_the_likeliest_run(made_up_run, tmp_path):
    made_up_run({"seed": 0}, log_likelihood=-2.0, rh=0.9)
    likeliest = made_up_run({"seed": 1}, log_likelihood=-1.0, rh=0.1)
    confusion = {
        "matched": {"0": {"NP": 60, "VP": 4}, "1": {"VP": 6}},
        "not_bracketed": {"NP": 20, "PP": 5},
        "non_cross": {"0": 26},
        "cross": {"0": 10, "1": 2},
    }
    (likeliest / "confusion.json").write_text(json.dumps(confusion))
    table, _, recall, precision = parts(labels, tmp_path)
    assert table.rows == [["0", 100, "NP (0.60)"], ["1", 8, "VP (0.75)"]]
    assert [c.heading for c in recall.columns] == ["annotated", "0", "1", "Other", "NotBracketed"]
    assert recall.rows == [["NP", 0.75, 0, 0, 0.25], ["VP", 0.4, 0.6, 0, 0], ["PP", 0, 0, 0, 1]]
    assert [c.heading for c in precision.columns][-3:] == ["Other", "NonCross", "Cross"]
    assert precision.rows[0] == ["0", 0.6, 0.04, 0, 0, 0.26, 0.1]


def test_the_gold_tree_is_drawn_only_while_the_corpus_is_unchanged(
    made_up_run, toy_treebank, tmp_path
):
    corpus = shutil.copy(toy_treebank, tmp_path / "corpus.trees")
    for seed, rh in enumerate([0.3, 0.5, 0.1]):
        made_up_run({"seed": seed, "data.train": [str(corpus)]}, rh=rh)
    (chart,) = parts(parses, tmp_path)
    assert {"best: RH 0.50", "worst: RH 0.10", "gold"} < set(texts(chart))
    number = int(re.match(r"Sentence (\d+)", chart.caption)[1])
    line = corpus.read_text().splitlines()[number - 1]
    assert texts(chart)[texts(chart).index("gold") + 1 :] == re.findall(r"[^() ]+", line)

    corpus.write_text(corpus.read_text().replace("(VP ", "(XP "))
    note, chart = parts(parses, tmp_path)
    assert "moved or changed" in note.text
    assert "gold" not in texts(chart)


def test_the_grid_is_drawn_along_its_lines(made_up_run, tmp_path):
    cells = {(0.1, 0.5): 0.1, (0.5, 0.5): 0.2, (0.9, 0.5): 0.3, (0.5, 0.1): 0.4}
    for (p, q), rh in cells.items():
        by_depth = {"categories.primitives": None, "categories.depth": None}
        made_up_run(by_depth | {"categories.p": p, "categories.q": q}, rh=rh)
    chart, table = parts(grid, tmp_path)
    drawn = {a.get_title(): a.lines[0].get_xydata().tolist() for a in chart.figure.axes}
    assert drawn == {
        "q = 0.5": [[0.1, 0.1], [0.5, 0.2], [0.9, 0.3]],
        "p = 0.5": [[0.1, 0.4], [0.5, 0.2]],
    }
    assert table.rows[0][:2] == [0.5, 0.1]
    assert "one run" in chart.caption and "cross" not in chart.caption


def test_a_grids_curves_are_coloured_by_budget(made_up_run, tmp_path):
    by_depth = {"categories.primitives": None, "categories.depth": None}
    for p, budget in product((0.1, 0.5), (1000, 100)):
        made_up_run(by_depth | {"categories.p": p, "categories.max": budget})
    (chart,) = parts(curves, tmp_path)
    looks = {line.get_label(): line.get_color() for line in chart.figure.axes[0].lines}
    assert list(looks) == ["budget 100", "budget 1,000"] and len(set(looks.values())) == 2


def test_corpora_are_never_pooled_and_no_run_counts_twice(made_up_run, tmp_path):
    first = made_up_run({"seed": 0})
    made_up_run({"seed": 0})
    made_up_run({"seed": 1, "data.train": ["the same, elsewhere"]})
    made_up_run({"seed": 2}, corpus="other sentences")
    made_up_run({"seed": 3}, baselines={"right_branching": {"f1": 0.123}})
    found = studies(read_results([tmp_path, first]))
    assert [[run.seed for run in study.runs] for study in found] == [[0, 1], [2], [3]]


def test_an_unfinished_run_is_known_by_its_sentences_and_not_their_path(made_up_run, tmp_path):
    made_up_run({"seed": 0})
    (made_up_run({"seed": 1, "data.train": ["moved"]}) / "metrics.json").unlink()
    changed = made_up_run({"seed": 2})
    (changed / "metrics.json").unlink()
    manifest = json.loads((changed / "run.json").read_text())
    (changed / "run.json").write_text(json.dumps(manifest | {"fingerprints": {"data.train": "x"}}))
    found = studies(read_results([tmp_path]))
    assert [[run.seed for run in study.results] for study in found] == [[0, 1], [2]]


def test_unfinished_and_damaged_runs_are_listed_and_not_scored(made_up_run, tmp_path):
    made_up_run({"seed": 0})
    (made_up_run({"seed": 1}) / "metrics.json").unlink()
    (made_up_run({"seed": 2}) / "metrics.json").write_text("{")
    unfinished, damaged = records(*parts(not_finished, tmp_path))
    assert (unfinished["run"], unfinished["status"]) == ("run01", "unfinished")
    assert "metrics.json is missing or damaged" in damaged["cause"]
    row = records(parts(scores, tmp_path)[1])[0]
    assert (row["seeds"], row["not finished"]) == (1, 2)


def test_an_unfinished_run_alone_gives_its_curves(made_up_run, cli, tmp_path):
    (made_up_run() / "metrics.json").unlink()
    outcome = cli("report", tmp_path / "runs", "--out", tmp_path / "report")
    assert "unfinished: 1 of 1" in outcome.err
    assert [path.name for path in (tmp_path / "report").glob("*.pdf")] == ["toy-curves.pdf"]


def test_raw_text_gives_the_parts_that_need_no_gold_and_no_torch(train_tiny, tmp_path):
    (corpus := tmp_path / "<i>&.txt").write_text("<b> =1+1 $_% $\\frac$\n" * 5)
    settings = {"data.train": corpus, "categories.primitives": 2, "categories.depth": 1}
    run, out = train_tiny("paper-fast", settings), tmp_path / "report"
    (chart,) = parts(parses, run)
    assert {"<b>", "=1+1", "$_%", "$\\frac$"} < set(texts(chart))

    script = (
        "import sys, cgilightning; cgilightning.report(*sys.argv[1:]);"
        "assert not {'torch', 'lightning', 'wandb'} & set(sys.modules)"
    )
    homeless = os.environ | {"MPLCONFIGDIR": str(corpus / "not a folder")}
    ended = subprocess.run(
        [sys.executable, "-c", script, run, out], env=homeless, capture_output=True
    )
    assert (ended.returncode, ended.stderr) == (0, b"")
    page = Html(out / "index.html")
    assert "<i>&.txt" in page.text
    assert "without gold trees" in page.text and "RH" not in page.text
    assert "i" not in page.tags
    assert len(list(out.glob("*.png"))) == 2


def test_gold_without_labels_gives_f1_and_no_rh(train_tiny, toy_treebank, tmp_path, read_table):
    (gold := tmp_path / "gold").write_text(re.sub(r"\([^ ]+", "(X", toy_treebank.read_text()))
    settings = {"data.train": gold, "trainer.max_epochs": 1, "categories.depth": 1}
    runs = [
        train_tiny("paper-fast", settings | {"categories.primitives": number, "seed": seed})
        for number, seed in product((2, 3), (0, 1))
    ]
    scores = cgilightning.evaluate(gold, runs[0] / "parses.trees")
    for row in (scores, scores["baselines"]["first_word_labels"]):
        assert row["f1"] > 0 and row.keys().isdisjoint({"rh", "homogeneity", "v_measure"})
    assert "RH" not in format_scores(scores)
    cgilightning.report(runs, out := tmp_path / "report")
    assert [row["score"] for row in read_table(out, "tests")] == ["F1"]
    assert all("F1" in row and "RH" not in row for row in read_table(out, "systems"))


def test_tsgs_are_grouped_by_their_trees_and_not_their_paths(tmp_path):
    for run, (file, noun) in enumerate([("a", "owls"), ("a", "cats"), ("b", "owls")]):
        (tmp_path / file).write_text(f"(S (N {noun}) (V wait))")
        cgilightning.train_tsg(tmp_path / file, tmp_path / str(run), cycles=0, seed=run)
    found = studies([results.read_run(tmp_path / name) for name in "012"])
    assert [[run.name for run in study.runs] for study in found] == [["0", "2"], ["1"]]


def test_a_tsg_shows_its_words_fragments_and_line_up(toy_treebank, tmp_path, read_table):
    (corpus := tmp_path / "toy.trees").write_text(
        toy_treebank.read_text().replace(" the)", " <b>)").replace(" .)", " =1+1)")
    )
    (valid := tmp_path / "valid.trees").write_text("(S (NEW (N dogs) (N run)) (N fast))")
    cgilightning.train_tsg(corpus, tmp_path / "run", valid=valid, hide_tags=True, cycles=2)
    out = tmp_path / "report"
    page = Html(cgilightning.report(tmp_path / "run", out))
    assert "<b>" in page.text
    assert "b" not in page.tags
    assert "1 of 1 valid trees use a rule" in page.text
    words = [row["top words"] for row in read_table(out, "refinements-tsg")]
    assert any(cell.startswith("'=1+1") for cell in words)
    for row in read_table(out, "line-up-tsg"):
        assert sum(map(float, list(row.values())[1:])) == pytest.approx(1)
    drawn = {path.stem for path in out.glob("*.pdf")}
    assert {"toy-lexicalised-tsg", "toy-unlexicalised-tsg", "toy-line-up-tsg"} < drawn


def test_a_point_that_wandb_stopped_early_has_no_score(monkeypatch):
    config = {"preset": "pcfg", "optimizer": {"lr": 0.5}}
    stopped = Record("point", "killed", config, {"log_likelihood": -1.0, "rh": 0.9}, [])
    monkeypatch.setattr(results, "fetch_sweep", lambda _: [stopped])
    (result,) = results.sweep_results("id")
    assert (result.status, result.metrics, result.config["optimizer.lr"]) == ("failed", {}, 0.5)


def test_words_stay_text_in_csv_and_latex():
    words = ["=1+1", "-x", "@a", "$_%", "0\\{1}", "[a]--<b>~^#&", 'a,"b"']
    table = Table(
        "t", "T", "5%", [Column("=word"), Column("n", ".1f")], [[w, -1.25] for w in words]
    )
    assert as_csv(table).splitlines() == [
        "'=word,n",
        *(f"{cell},-1.25" for cell in ["'=1+1", "'-x", "'@a", *words[3:6], '"a,""b"""']),
    ]
    latex = as_latex(table)
    assert r"\$\_\% & $-$1.2 \\" in latex
    assert r"0\textbackslash{}\{1\} &" in latex
    assert (
        r"{[}a{]}-{}-\textless{}b\textgreater{}\textasciitilde{}\textasciicircum{}\#\& &" in latex
    )
    assert r"\caption{T. 5\%}" in latex


def test_a_table_is_cut_into_pages_by_its_lines():
    def latex(cell, rows):
        return as_latex(Table("t", "T", "", [Column("words")], [[cell]] * rows))

    assert "longtable" not in latex("word", 40)
    assert latex("word", 81).count(r"\toprule") == 3
    assert latex("word " * 30, 20).count(r"\toprule") == 2
    assert "a b" in latex("a\x07b", 1)


def test_only_an_earlier_reports_untouched_files_are_replaced(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    write_files(tmp_path, {"index.html": b"1", "a.tex": b"1", "stale.csv": b"1"})
    write_files(tmp_path, {"index.html": b"2", "a.tex": b"2"})
    names = {path.name for path in tmp_path.iterdir()}
    assert names == {"notes.txt", "index.html", "a.tex", "report.json"}

    (tmp_path / "a.tex").write_text("edited")
    with pytest.raises(cgilightning.UserError, match=r"a\.tex was edited"):
        write_files(tmp_path, {"index.html": b"3", "a.tex": b"3"})
    assert [(tmp_path / name).read_text() for name in ("index.html", "a.tex")] == ["2", "edited"]


def test_mistakes_are_told_in_one_line(cli, tmp_path, tiny_run, toy_treebank):
    out = tmp_path / "report"
    assert cli("report", "team/project/id", "--out", out).refuses("no such folder")
    assert cli("report", tmp_path, "--out", out).refuses("holds no runs")
    assert cli("report", "--out", out).refuses("nothing to report on")
    assert cli("report", tiny_run, "--out", toy_treebank).refuses("is a file")
    assert not out.exists()


def test_a_grid_shares_its_figures_but_a_seed_sweep_in_it_has_its_own(made_up_run, tmp_path):
    for size in range(1, 6):
        (made_up_run({"model.size": size}) / "metrics.json").unlink()
    made_up_run({"model.size": 6})
    for seed in range(3):
        made_up_run({"model.size": 7, "seed": seed})
    (study,) = studies(read_results([tmp_path]))
    found = [(group.name, len(group.runs)) for group in study.groups]
    assert found == [("paper-fast, 7 settings", 4), ("paper-fast size=7", 3)]
