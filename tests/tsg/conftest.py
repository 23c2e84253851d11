from types import SimpleNamespace

import numpy as np
import pytest

from cgilightning.corpus.reader import read_corpus
from cgilightning.runs.folder import RunFolder
from cgilightning.tsg.grammar.backbone import Backbone, binarise, choose_branching
from cgilightning.tsg.grammar.fragments import Shapes, extract_fragments
from cgilightning.tsg.grammar.refined import Grammar
from cgilightning.tsg.learning.cycles import couple, split
from cgilightning.tsg.learning.em import Estimator, Smoothing, shard
from cgilightning.tsg.settings import SmoothingConfig
from cgilightning.tsg.train import train_tsg
from examples.toy_treebank import generate

SMOOTHING = Smoothing(**vars(SmoothingConfig()))
NO_SMOOTHING = Smoothing(*[0.0] * len(Smoothing._fields))
TINY = [
    "(S (NP (P she)) (VP (V saw) (NP (P her))))",
    "(S (NP (D the) (N dog)) (VP (V saw) (NP (D the) (N cat))))",
    "(S (NP (P she)) (VP (V saw) (NP (D a) (N dog)) (PP (I with) (NP (P her)))))",
    "(S (NP (NP (D the) (N cat)) (PP (I with) (NP (N saw)))) (VP (V left)))",
    "(S (VP (V saw) (NP (NP (N dog)) (PP (I with) (NP (P her))))))",
    "(S (NP (D the) (N dog)) (VP (V left)))",
]


@pytest.fixture(scope="session")
def write(tmp_path_factory):
    """Put lines in a new file."""

    def write(*lines):
        path = tmp_path_factory.mktemp("input") / "lines.txt"
        path.write_text("\n".join(lines), encoding="utf-8")
        return path

    return write


@pytest.fixture(scope="session")
def treebank(write):
    def prepare(*lines):
        trees = read_corpus(write(*lines)).trees
        derivations = list(binarise(trees, choose_branching(trees)))
        backbone = Backbone.from_derivations(derivations)
        return SimpleNamespace(
            trees=trees,
            derivations=derivations,
            backbone=backbone,
            forest=backbone.forest(derivations),
            shards=shard(backbone, derivations),
        )

    return prepare


@pytest.fixture(scope="session")
def tiny(treebank):
    """A few trees, and grammars of them: split, then with fragments of up to three rules."""
    tiny = treebank(*TINY)
    random = np.random.default_rng(0)
    tiny.constraints = extract_fragments(tiny.backbone, tiny.forest, 3, 90)
    tiny.plain = Grammar.unrefined(Shapes(tiny.backbone, tiny.constraints))
    tiny.split = split(tiny.plain, 0.9, random)
    tiny.coupled = couple(couple(tiny.split, tiny.constraints, 0), tiny.constraints, 0)
    tiny.estimator = Estimator(tiny.backbone, tiny.shards, NO_SMOOTHING, random)
    return tiny


@pytest.fixture(scope="session")
def train(write, tmp_path_factory):
    def train(lines, **settings):
        out = tmp_path_factory.mktemp("run")
        train_tsg(write(*lines), out, **{"cycles": 1, "constraints": 100, **settings})
        return RunFolder.open(out)

    return train


@pytest.fixture(scope="session")
def toy_run(train, write):
    return train(generate(400, seed=0), cycles=3, valid=write(*generate(100, seed=1)))
