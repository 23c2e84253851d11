"""Trees in, numbers out, always beside the baselines."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from cgilightning.corpus.options import ReadOptions
from cgilightning.corpus.punctuation import is_punctuation, is_punctuation_leaf
from cgilightning.corpus.reader import Corpus
from cgilightning.corpus.tree import Tree
from cgilightning.display.progress import tracked
from cgilightning.errors import UserError
from cgilightning.evaluation.alignment import first_mismatch
from cgilightning.evaluation.baselines import baseline_spans
from cgilightning.evaluation.evalb import score_brackets
from cgilightning.evaluation.evalb_parameters import COLLINS, read_parameters
from cgilightning.evaluation.inputs import (
    Trees,
    load_for_evalb,
    load_trees,
    unwrapped,
    without_punctuation,
)
from cgilightning.evaluation.protocols import KimProtocol, PaperProtocol, Scores, SpanProtocol
from cgilightning.evaluation.spans import Forest, Mask, Spans
from cgilightning.evaluation.tables import format_summary

__all__ = ["Scorer", "evaluate", "format_summary"]

logger = logging.getLogger(__name__)

PROTOCOLS = ("paper", "kim", "evalb")


class _Gold:
    """The gold side. Each part is prepared when first needed, and then kept."""

    def __init__(self, forest: Forest) -> None:
        self.forest = forest

    @cached_property
    def punctuation(self) -> Mask:
        """The tokens that the gold trees treat as punctuation."""
        return np.array([is_punctuation_leaf(leaf) for leaf in self.forest.leaves], dtype=bool)

    @cached_property
    def punctuation_and_currency(self) -> Mask:
        leaves = self.forest.leaves
        return np.array([is_punctuation_leaf(leaf, currency=True) for leaf in leaves], dtype=bool)

    @cached_property
    def marks(self) -> Mask:
        """The tokens that look like punctuation, which is all that raw text shows."""
        marks = set(filter(is_punctuation, set(self.forest.words)))
        return np.array([word in marks for word in self.forest.words], dtype=bool)

    @cached_property
    def paper(self) -> PaperProtocol:
        return PaperProtocol(self.forest, self.punctuation)

    @cached_property
    def kim(self) -> KimProtocol:
        return KimProtocol(self.forest, self.punctuation_and_currency)

    @cached_property
    def baselines(self) -> dict[str, Spans]:
        return baseline_spans(self.forest, self.marks)

    @cached_property
    def unpunctuated(self) -> list["_Gold"]:
        """The trees with punctuation dropped, as from a treebank and as from text."""
        masks = (self.punctuation_and_currency, self.marks)
        return [_Gold(self.forest.without_tokens(mask)) for mask in masks]

    def baseline_scores(self, score: Callable[[Spans], Scores]) -> dict[str, Scores]:
        baselines = tracked(self.baselines.items(), "scoring", "baselines")
        return {name: score(spans) for name, spans in baselines}

    def lined_up_with(self, predicted: Forest) -> "_Gold":
        mismatch = first_mismatch(self.forest, predicted)
        if mismatch is None:
            return self
        for gold in self.unpunctuated:
            other = first_mismatch(gold.forest, predicted)
            if other is None:
                return gold
            if (other.sentence, other.word) > (mismatch.sentence, mismatch.word):
                mismatch = other
        raise UserError(f"gold trees and parses do not line up: {mismatch.message}")

    def summary(self, phrases: Spans) -> Scores:
        paper, kim = self.paper.score(phrases), self.kim.score(phrases)
        return {"sentence_f1": kim["sentence_f1"], "corpus_f1": kim["f1"], **paper}


class Scorer:
    """Scores any number of parses of one corpus, preparing the gold side once."""

    def __init__(self, gold_trees: Sequence[Tree]) -> None:
        if not gold_trees:
            raise UserError("there are no gold trees to score against")
        self._gold = _Gold(Forest.of(gold_trees))

    def summary(self, predicted_trees: Sequence[Tree], baselines: bool = True) -> Scores:
        """`sentence_f1` and `corpus_f1` by the kim protocol, and all else by the paper's."""
        gold, phrases = self._line_up(predicted_trees)
        summary = gold.summary(phrases)
        if baselines:
            summary["baselines"] = gold.baseline_scores(gold.summary)
        return summary

    def score(
        self,
        predicted_trees: Sequence[Tree],
        protocol: str = "paper",
        *,
        keep_punctuation: bool = False,
        drop_punctuation: bool = False,
        baselines: bool = True,
    ) -> Scores:
        """The scores of one protocol, `paper` or `kim`."""
        _check_protocol(protocol, ("paper", "kim"), keep_punctuation)
        gold, phrases = self._line_up(predicted_trees)
        if drop_punctuation:
            phrases = phrases.without_tokens(gold.punctuation_and_currency).phrases()
            gold = gold.unpunctuated[0]
        rules: SpanProtocol
        if keep_punctuation:
            rules = PaperProtocol(gold.forest, ignored=np.zeros_like(gold.punctuation))
        else:
            rules = gold.paper if protocol == "paper" else gold.kim
        scores = {
            "protocol": protocol,
            "keep_punctuation": keep_punctuation,
            "sentences": rules.sentences,
            **rules.score(phrases),
        }
        if baselines:
            scores["baselines"] = gold.baseline_scores(rules.score)
        return scores

    def _line_up(self, predicted_trees: Sequence[Tree]) -> tuple[_Gold, Spans]:
        predicted = Forest.of(predicted_trees)
        gold = self._gold.lined_up_with(predicted)
        if gold is not self._gold:
            logger.info("The parses have no punctuation, so it is dropped from the gold trees too.")
        return gold, predicted.phrases


def evaluate(
    gold: Trees | Corpus,
    predicted: Trees | Corpus,
    protocol: str = "paper",
    *,
    keep_punctuation: bool = False,
    params: str | Path | None = None,
    baselines: bool = True,
    options: ReadOptions | None = None,
    predicted_encoding: str | None = None,
) -> Scores:
    """Score parses against gold trees. Each side is paths, a corpus, or a list of trees.

    `params` is a parameter file for the evalb protocol, and `options` say how files are read.
    """
    _check_protocol(protocol, PROTOCOLS, keep_punctuation)
    if params is not None and protocol != "evalb":
        raise UserError(f"a parameter file is for the evalb protocol, not {protocol}")
    gold, predicted = unwrapped(gold), unwrapped(predicted)
    options = options or ReadOptions()
    # Only the gold tags say what is punctuation, so the reader must leave it in the parses.
    gold_options = replace(options, drop_punctuation=False)
    parse_options = replace(gold_options, encoding=predicted_encoding or options.encoding)
    if protocol == "evalb":
        parameters = COLLINS if params is None else read_parameters(params)
        pairs = load_for_evalb(gold, predicted, gold_options, parse_options, params is not None)
        return score_brackets(*without_punctuation(*pairs, options.drop_punctuation), parameters)
    return Scorer(load_trees(gold, gold_options)).score(
        load_trees(predicted, parse_options, are_parses=True),
        protocol,
        keep_punctuation=keep_punctuation,
        drop_punctuation=options.drop_punctuation,
        baselines=baselines,
    )


def _check_protocol(protocol: str, known: Sequence[str], keep_punctuation: bool) -> None:
    if protocol not in known:
        raise UserError(f"unknown protocol {protocol!r}: choose from {', '.join(known)}")
    if keep_punctuation and protocol != "paper":
        raise UserError(f"only the paper protocol can keep punctuation, not {protocol}")
