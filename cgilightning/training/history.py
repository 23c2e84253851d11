"""A row for each epoch. This is the only place where gold trees meet a grammar in training."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from cgilightning.corpus.reader import Corpus
from cgilightning.evaluation.scoring import Scorer
from cgilightning.grammars.learned import Learned
from cgilightning.grammars.parser import Parser
from cgilightning.runs.folder import BASELINE_COLUMNS, HISTORY, RunFolder
from cgilightning.runs.metrics import forward_share

Row = dict[str, Any]

_SCORES = ("rh", "f1", "sentence_f1")
COLUMNS = ("restart", "epoch", "log_likelihood", *_SCORES, "forward_share", "sentences_per_second")
COLUMNS += tuple(BASELINE_COLUMNS)
# Parsing a sentence can cost as much as training on it, so the sample is a share of the corpus.
_ONE_IN, _AT_LEAST, _AT_MOST = 25, 50, 1000


class Probe:
    """Scores a grammar on a sample of the corpus, the same sample whatever the run's seed."""

    def __init__(self, corpus: Corpus, max_length: int) -> None:
        short = np.flatnonzero([len(words) <= max_length for words in corpus.sentences])
        size = np.clip(len(short) // _ONE_IN, _AT_LEAST, _AT_MOST)
        chosen = np.random.default_rng(0).permutation(short)[:size]
        self.sentences = [corpus.sentences[number] for number in chosen]
        gold = [corpus.trees[number] for number in chosen] if corpus.trees else None
        self._scorer = Scorer(gold) if gold else None
        baselines = self._scorer.summary(gold)["baselines"] if self._scorer and gold else None
        self._baselines = {
            column: baselines[name][metric] if baselines else None
            for column, (name, metric) in BASELINE_COLUMNS.items()
        }

    def __call__(self, learned: Learned) -> Row:
        trees = Parser([learned]).parse(self.sentences)
        scores = self._scorer.summary(trees, baselines=False) if self._scorer else {}
        return {name: scores.get(name) for name in _SCORES} | {
            "forward_share": forward_share(learned, trees),
            **self._baselines,
        }


def write_history(folder: RunFolder, rows: Iterable[Row]) -> None:
    folder.write_csv(HISTORY, COLUMNS, sorted(rows, key=lambda row: (row["restart"], row["epoch"])))
