"""What training writes to the run folder: its settings, a row for each epoch, and its results."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from cgilightning.corpus.reader import Corpus
from cgilightning.corpus.tree import collector_paused
from cgilightning.display.progress import tracked
from cgilightning.evaluation.confusion import confusion
from cgilightning.evaluation.kneser_ney import ORDERS, KneserNey
from cgilightning.evaluation.scoring import Scorer
from cgilightning.grammars.learned import Learned
from cgilightning.grammars.parser import Parser
from cgilightning.grammars.parses import Parses
from cgilightning.guides.knowledge import Knowledge
from cgilightning.runs.config import as_yaml
from cgilightning.runs.folder import BASELINE_COLUMNS, CONFUSION, HISTORY, METRICS, Run, RunFolder
from cgilightning.runs.metrics import format_metrics, forward_share, measure
from cgilightning.runs.schema import Config
from cgilightning.runs.storage import save_learned
from cgilightning.tracking.wandb_tables import wandb_tables
from cgilightning.training.language_model.learning import learn_language_model

if TYPE_CHECKING:
    from cgilightning.training.data import SentenceData

Row = dict[str, Any]

_SCORES = ("rh", "f1", "sentence_f1")
COLUMNS = (
    *("restart", "epoch", "log_likelihood", *_SCORES, "forward_share", "sentences_per_second"),
    *BASELINE_COLUMNS,
)
# Parsing a sentence can cost as much as training on it, so the sample is a share of the corpus.
_ONE_IN, _AT_LEAST, _AT_MOST = 25, 50, 1000


class SampleScorer:
    """Scores a grammar on a sample of the corpus, the same sample whatever the run's seed.

    This is the only place where gold trees meet a grammar in training.
    """

    def __init__(self, corpus: Corpus, max_length: int, knowledge: Knowledge) -> None:
        scored = knowledge.others_among(corpus.sentences)
        short = [number for number in scored if len(corpus.sentences[number]) <= max_length]
        size = np.clip(len(short) // _ONE_IN, _AT_LEAST, _AT_MOST)
        chosen = np.random.default_rng(0).permutation(short)[:size]
        self.sentences = [corpus.sentences[number] for number in chosen]
        gold = [corpus.trees[number] for number in chosen] if corpus.trees else None
        self._scorer = Scorer(gold) if gold else None
        baselines = self._scorer.summary(gold)["baselines"] if self._scorer and gold else None
        self._baselines = {
            column: baselines[name].get(metric) if baselines else None
            for column, (name, metric) in BASELINE_COLUMNS.items()
        }

    def __call__(self, learned: Learned) -> Row:
        trees = Parser([learned]).parses(self.sentences)
        scores = self._scorer.summary(trees, baselines=False) if self._scorer else {}
        return {name: scores.get(name) for name in _SCORES} | {
            "forward_share": forward_share(learned, trees),
            **self._baselines,
        }


def write_config(folder: RunFolder, config: Config) -> None:
    folder.write_lines("config.yaml", [as_yaml(replace(config, out=str(folder.path)))])


def write_history(folder: RunFolder, rows: list[Row]) -> None:
    columns = list(dict.fromkeys(chain(COLUMNS, *rows)))
    folder.write_csv(HISTORY, columns, sorted(rows, key=lambda row: (row["restart"], row["epoch"])))


@collector_paused()
def write_results(
    folder: RunFolder, data: SentenceData, learned: Learned, facts: Callable[[], Row]
) -> tuple[Run, Callable[[], Any]]:
    """Finish the folder. `facts` join its metrics. Also gives a maker of W&B's tables."""
    parses, measured, scored = {}, {}, {}
    orders = ORDERS if len(data.corpora) > 1 else {}
    ngrams = {name: KneserNey(data.vocabulary, data.sentences, n) for name, n in orders.items()}
    for name, corpus in data.corpora.items():
        scored[name] = data.knowledge.others_among(corpus.sentences)
        baselines = None if name == "train" else ngrams
        parses[name], measured[name] = measure(
            learned, corpus, name, scored[name], data.config.data.gold_labels, baselines
        )
        if name == "train" and data.config.language_model.members:
            learned = _with_language_model(learned, parses[name], data)
        measured[name]["corpus"] = data.fingerprints[f"data.{name}"]
        file = "parses.trees" if name == "train" else f"{name}.trees"
        folder.write_lines(
            file, tracked(parses[name].lines(), "writing", "trees", len(corpus.sentences))
        )
    save_learned(learned, folder)
    gold = data.corpora["train"].take(scored["train"]).trees
    own = parses["train"].take(scored["train"])
    if counts := confusion(gold, own) if gold else None:
        folder.write_json(CONFUSION, counts)
    metrics = facts() | measured.pop("train") | measured
    metrics |= {
        "too_long_to_train_on": data.too_long,
        "categories": len(learned.grammar.labels),
    }
    if learned.refine is not None:
        members = [member.grammar for member in learned.language_model]
        categories = len(members[0].productions.root)
        metrics["language_model"] = {"members": len(members), "categories": categories}
    folder.write_json(METRICS, metrics)
    tables = partial(wandb_tables, own, gold, counts)
    return Run(folder.path, metrics, format_metrics), tables


def _with_language_model(learned: Learned, parses: Parses, data: SentenceData) -> Learned:
    """It learns from the sentences that the grammar learned from."""
    config, lengths = data.config, map(len, parses.sentences)
    parses = parses.take([n for n, each in enumerate(lengths) if each <= config.data.max_length])
    if len(parses) < len(data.sentences):  # data.known_trees has added some
        parses = Parser([learned]).parses(data.sentences)
    members = learn_language_model(learned, parses, config.language_model)
    return replace(learned, refine=lambda _: members)
