"""Run folders as the first release wrote them. Never remake them: a new format gets its own.

All were trained on `toy.trees`. `tsg.trees` holds the TSG's parses of other toy sentences.
"""

import shutil
from pathlib import Path

import pytest

import cgilightning
from cgilightning.corpus.reader import read_corpus
from cgilightning.experiments.reporting.results import read_run
from cgilightning.runs.folder import RunFolder
from cgilightning.runs.metrics import measure
from cgilightning.runs.storage import load_learned
from cgilightning.training.module import Inducer
from cgilightning.tsg.grammar.backbone import binarise, choose_branching
from cgilightning.tsg.learning.em import Expectation, shard
from cgilightning.tsg.storage import load_grammar

STORED = Path(__file__).with_name("version1")
TOY = STORED / "toy.trees"
PARSES = {"categorial": "categorial/parses.trees", "pcfg": "pcfg/parses.trees", "tsg": "tsg.trees"}


def stored_log_likelihood(kind):
    """The first release counted a class of unknown words as one word, and left spelling out."""
    folder = RunFolder.open(STORED / kind)
    total = folder.read_json("metrics.json")["log_likelihood"]
    if kind != "tsg":
        spelling = load_learned(folder).vocabulary.log_spelling
        total += sum(spelling(word) for words in read_corpus(TOY).sentences for word in words)
    return pytest.approx(total, rel=1e-5)


@pytest.mark.parametrize("kind", PARSES)
def test_it_gives_its_stored_parses(kind):
    folder, parses = RunFolder.open(STORED / kind), STORED / PARSES[kind]
    assert (folder.kind, folder.read_json("run.json")["format_version"]) == (kind, 1)
    trees = cgilightning.parse(folder.path, read_corpus(parses).sentences)
    assert list(map(str, trees)) == parses.read_text(encoding="utf-8").splitlines()


@pytest.mark.parametrize("kind", ["categorial", "pcfg"])
def test_it_gives_its_stored_log_likelihood(kind):
    analyses = cgilightning.analyse(STORED / kind, read_corpus(TOY).sentences)
    assert sum(analysis.log_probability for analysis in analyses) == stored_log_likelihood(kind)


@pytest.mark.parametrize("kind", ["categorial", "pcfg"])
def test_the_report_sees_its_metrics_as_they_would_be_measured_now(kind):
    folder = RunFolder.open(STORED / kind)
    _, expected = measure(load_learned(folder), read_corpus(TOY), "train")
    for key in ("log_likelihood", "perplexity", "unknown_rate"):
        assert read_run(folder.path).metrics[key] == pytest.approx(expected[key], rel=1e-5)


def test_the_tsg_gives_its_stored_log_likelihood():
    grammar, trees = load_grammar(RunFolder.open(STORED / "tsg")), read_corpus(TOY).trees
    shards = shard(grammar.backbone, list(binarise(trees, choose_branching(trees))))
    assert grammar.is_fragment.any()
    assert Expectation(grammar, shards).log_likelihood() == stored_log_likelihood("tsg")


@pytest.mark.parametrize("kind", ["categorial", "pcfg"])
def test_its_config_and_checkpoint_finish_the_run_again(kind, tmp_path, monkeypatch):
    out = shutil.copytree(STORED / kind, tmp_path / kind)
    for name in ("metrics.json", "grammar.npz", "parses.trees"):
        (out / name).unlink()
    monkeypatch.delattr(Inducer, "training_step")
    run = cgilightning.train(out / "config.yaml", {"data.train": TOY}, out=out)
    assert run.metrics["log_likelihood"] == stored_log_likelihood(kind)
    assert (out / "parses.trees").read_text() == (STORED / PARSES[kind]).read_text()


@pytest.mark.parametrize("kind", PARSES)
def test_a_file_that_is_cut_short_is_refused_or_not_needed(kind, tmp_path, cli):
    run = shutil.copytree(STORED / kind, tmp_path / kind)
    commands = ["parse", run, "--input", TOY], ["grammar", run]
    whole = [cli(*command) for command in commands]
    for path in sorted(run.iterdir()):
        content = path.read_bytes()
        for cut in (3, len(content.splitlines(True)[-1]), len(content)):
            path.write_bytes(content[:-cut])
            for command, expected in zip(commands, whole, strict=True):
                outcome = cli(*command)
                assert outcome.refuses(path.name) or outcome == expected, (path, cut)
        path.write_bytes(content)
