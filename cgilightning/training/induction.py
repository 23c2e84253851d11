"""From sentences to a grammar. Nothing here can see a gold tree or tag."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import torch
from lightning.pytorch import Callback

from cgilightning.categories.selection import select_categories
from cgilightning.chart.batch import Batch
from cgilightning.chart.rules import Rules
from cgilightning.corpus.vocabulary import Vocabulary
from cgilightning.errors import CannotParse, UserError
from cgilightning.models.base import GrammarModel
from cgilightning.models.guided import GuidedModel
from cgilightning.models.paper import PaperModel
from cgilightning.models.pcfg import PcfgModel
from cgilightning.runs.learned import Learned
from cgilightning.runs.metrics import likelihood
from cgilightning.runs.schema import Config
from cgilightning.training.data import SentenceData
from cgilightning.training.fitting import fit
from cgilightning.training.guide.text import Text, side_evidence
from cgilightning.training.guide.trees import Guide, make_guide
from cgilightning.training.module import Inducer

logger = logging.getLogger(__name__)


def selected_rules(config: Config) -> Rules:
    rules = Rules(select_categories(**asdict(config.categories)))
    if not (rules.symbol_category[rules.result] < rules.primitive_count).any():
        raise CannotParse(
            f"these {len(rules.categories):,} categories cannot parse two words, since none is a "
            "functor: raise categories.q or categories.max, or add functors"
        )
    return rules


class Induction:
    """Making one checks the settings against the text; `run` does the work."""

    def __init__(self, config: Config, sentences: list[list[str]]) -> None:
        self.config, data = config, config.data
        self.sentences = [words for words in sentences if len(words) <= data.max_length]
        if max(map(len, self.sentences), default=0) < 2:
            raise UserError(
                f"nothing to learn from: no sentence has between 2 and {data.max_length} words "
                "(data.max_length); words must have spaces between them"
            )
        self.too_long = len(sentences) - len(self.sentences)
        if config.model.kind == "paper":
            self.rules = selected_rules(config)
        self.vocabulary = Vocabulary.learn(
            self.sentences, data.min_count, data.max_vocabulary, data.spelling_classes
        )
        self.batch = Batch.of(self.vocabulary.encode(self.sentences))
        self.facts: dict[str, Any] = {"too_long_to_train_on": self.too_long}
        if config.model.kind == "guided":
            self.text = Text.of(self.batch, self.sentences)
            self.facts["branching"] = self._choose_side()

    def run(self, callbacks: Sequence[Callback] = ()) -> Learned:
        """The likeliest grammar among the restarts."""
        if self.too_long:
            logger.warning(
                "%s sentences of over %d words (data.max_length) are not trained on; "
                "they are still parsed and scored",
                *(f"{self.too_long:,}", self.config.data.max_length),
            )
        restarts = [self._restart(number, callbacks) for number in range(self.config.restarts)]
        if len(restarts) == 1:
            return restarts[0]
        scores = [likelihood(learned, self.sentences)["log_likelihood"] for learned in restarts]
        self.facts["restart_log_likelihoods"] = scores
        return restarts[int(np.argmax(scores))]

    def _choose_side(self) -> dict[str, Any]:
        evidence = side_evidence(self.text.distinct_segments())
        side = self.config.guide.branching
        if side == "auto":
            tie_breaker = np.random.default_rng(self.config.seed).uniform(-1e-9, 1e-9)
            side = "right" if evidence.nats > tie_breaker else "left"
        return {
            "side": side,
            "inferred": self.config.guide.branching == "auto",
            **evidence._asdict(),
        }

    def _restart(self, number: int, callbacks: Sequence[Callback]) -> Learned:
        config = self.config
        seed = int(np.random.SeedSequence([config.seed, number]).generate_state(1)[0])
        guide = None
        if config.model.kind == "guided":
            side = self.facts["branching"]["side"]
            guide = make_guide(self.text, len(self.vocabulary), config.guide, side, seed)
        torch.manual_seed(seed)
        inducer = Inducer(self._new_model(guide), self.batch, config, guide)
        fit(inducer, SentenceData(self.batch, config.batch, seed), config.trainer, callbacks)
        return Learned(inducer.model.grammar(), self.vocabulary, config.decoder, config.seed)

    def _new_model(self, guide: Guide | None) -> GrammarModel:
        model, words = self.config.model, len(self.vocabulary)
        if guide is not None:
            counts = np.bincount(self.batch.ids, minlength=words)
            return GuidedModel(guide.rules, guide.vectors, counts, model.size, model.classes)
        if model.kind == "pcfg":
            return PcfgModel(words, model.size, model.nonterminals, model.preterminals)
        return PaperModel(
            self.rules, words, model.size, model.leaky, model.compose, model.forward_bias
        )
