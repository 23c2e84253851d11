"""Trees in, numbers out, always beside the baselines."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from cgilightning.categories.dependencies import dependencies, has_applications
from cgilightning.corpus.options import ReadOptions
from cgilightning.corpus.punctuation import is_punctuation, is_punctuation_leaf
from cgilightning.corpus.reader import Corpus
from cgilightning.display.progress import tracked
from cgilightning.errors import UserError
from cgilightning.evaluation import names
from cgilightning.evaluation.annotation import Annotation, forest_of, has_phrases
from cgilightning.evaluation.baselines import baseline_spans
from cgilightning.evaluation.evalb import COLLINS, read_parameters, score_brackets
from cgilightning.evaluation.inputs import (
    Trees,
    load_annotation,
    load_for_evalb,
    unwrapped,
    without_punctuation,
)
from cgilightning.evaluation.protocols import KimProtocol, PaperProtocol, Scores, SpanProtocol
from cgilightning.evaluation.spans import Forest, Integers, Mask, Spans, first_mismatch
from cgilightning.evaluation.tables import format_summary

__all__ = ["Scorer", "evaluate", "format_summary"]

logger = logging.getLogger(__name__)

PROTOCOLS = ("paper", "kim", "evalb")

GoldLabels = names.Renaming | Sequence[str]


class _Gold:
    """The gold side. Each part is prepared when first needed, and then kept."""

    def __init__(self, forest: Forest, has_phrases: bool, renaming: names.Renaming) -> None:
        self.forest, self.has_phrases, self.renaming = forest, has_phrases, renaming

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
        return [
            _Gold(self.forest.without_tokens(mask), self.has_phrases, self.renaming)
            for mask in masks
        ]

    @cached_property
    def named_phrases(self) -> dict[str, Integers]:
        return names.named_phrases(self.forest, self.punctuation, self.renaming)

    @cached_property
    def trivial_phrases(self) -> dict[str, Integers]:
        return {
            rule: names.phrase_keys(self.baselines[rule], self.forest, self.punctuation)
            for rule in ("punctuation_aware_right", "punctuation_aware_left")
        }

    def name_scores(self, predicted: Forest) -> Scores:
        ignored = self.punctuation
        parts = [
            names.word_scores(self.forest, predicted, ignored, self.renaming),
            names.attachment_scores(self.forest, predicted, ignored),
        ]
        found = names.named_phrases(predicted, ignored, {})
        if self.has_phrases and any(map(len, found.values())):
            parts.insert(0, names.phrase_scores(self.named_phrases, found, self.trivial_phrases))
        trivial = {key: rules for part in parts for key, rules in part.get("trivial", {}).items()}
        scores = {key: value for part in parts for key, value in part.items()}
        return scores | {"trivial": trivial} if trivial else {}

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
    """Scores any number of parses of one corpus, preparing the gold side once.

    The gold side is trees, or a corpus with trees, dependencies or tags. `gold_labels` renames
    its labels and tags for the scores that see names: `{"sn": "NP"}` or `["sn=NP"]`.
    """

    def __init__(self, gold_trees: Annotation, gold_labels: GoldLabels = ()) -> None:
        if not gold_trees:
            raise UserError("there are no gold trees to score against")
        renaming = names.read_renaming(gold_labels)
        self._gold = _Gold(forest_of(gold_trees), has_phrases(gold_trees), renaming)
        if absent := names.absent_labels(self._gold.forest, renaming):
            logger.warning("there is no gold label %s to rename", " or ".join(absent))

    def summary(self, predicted_trees: Annotation, baselines: bool = True) -> Scores:
        """`sentence_f1` and `corpus_f1` by the kim protocol, other brackets by the paper's."""
        gold, predicted = self._line_up(predicted_trees)
        summary: Scores = {}
        if gold.has_phrases:
            summary = gold.summary(predicted.phrases)
            if baselines:
                summary["baselines"] = gold.baseline_scores(gold.summary)
        return summary | gold.name_scores(predicted)

    def score(
        self,
        predicted_trees: Annotation,
        protocol: str = "paper",
        *,
        keep_punctuation: bool = False,
        drop_punctuation: bool = False,
        baselines: bool = True,
    ) -> Scores:
        """The scores of one protocol, `paper` or `kim`, and those that see names."""
        _check_protocol(protocol, ("paper", "kim"), keep_punctuation)
        gold, predicted = self._line_up(predicted_trees)
        phrases, name_scores = predicted.phrases, gold.name_scores(predicted)
        if not (gold.has_phrases and has_phrases(predicted_trees)):
            if not name_scores:
                raise UserError("there is nothing to score: no gold phrases, and only one tag")
            return {"sentences": len(gold.forest), **name_scores}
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
        return scores | name_scores

    def _line_up(self, parses: Annotation) -> tuple[_Gold, Forest]:
        predicted = forest_of(parses)
        gold = self._gold.lined_up_with(predicted)
        if gold is not self._gold:
            logger.info("The parses have no punctuation, so it is dropped from the gold trees too.")
        trees = parses.trees if isinstance(parses, Corpus) else parses
        needs_heads = gold.forest.heads is not None and predicted.heads is None
        if needs_heads and trees and has_applications(trees):
            predicted = predicted.with_heads(dependencies(tree).heads for tree in trees)
        return gold, predicted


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
    gold_labels: GoldLabels = (),
) -> Scores:
    """Score parses against gold trees, dependencies or tags.

    Each side is paths, a corpus, or a list of trees. `params` is a parameter file for the evalb
    protocol, `options` say how files are read, and `gold_labels` is as in `Scorer`.
    """
    _check_protocol(protocol, PROTOCOLS, keep_punctuation)
    if params is not None and protocol != "evalb":
        raise UserError(f"a parameter file is for the evalb protocol, not {protocol}")
    if gold_labels and protocol == "evalb":
        raise UserError("the evalb protocol renames no gold labels: use EQ_LABEL in --params")
    options = options or ReadOptions()
    # Only the gold tags say what is punctuation, so the reader must leave it in the parses.
    gold_options = replace(options, drop_punctuation=False)
    parse_options = replace(gold_options, encoding=predicted_encoding or options.encoding)
    if options.format in ("conllu", "vertical", "tagged"):
        parse_options = replace(parse_options, format="auto")
    if protocol == "evalb":
        gold, predicted = unwrapped(gold), unwrapped(predicted)
        parameters = COLLINS if params is None else read_parameters(params)
        pairs = load_for_evalb(gold, predicted, gold_options, parse_options, params is not None)
        return score_brackets(*without_punctuation(*pairs, options.drop_punctuation), parameters)
    return Scorer(load_annotation(gold, gold_options), gold_labels).score(
        load_annotation(predicted, parse_options, are_parses=True),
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
