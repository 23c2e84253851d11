"""From sentences to a grammar. Nothing here can see a gold tree or tag."""

from __future__ import annotations

import logging
from dataclasses import asdict
from typing import Any

import numpy as np
import torch

from cgilightning.categories.selection import select_categories
from cgilightning.chart.batch import Batch
from cgilightning.chart.rules import Rules
from cgilightning.corpus.vocabulary import Vocabulary
from cgilightning.errors import CannotParse, UserError
from cgilightning.grammars.grammar import Grammar
from cgilightning.grammars.learned import Learned
from cgilightning.guides.text import Text, side_evidence
from cgilightning.guides.trees import Guide, make_guide
from cgilightning.models.base import GrammarModel
from cgilightning.models.guided import GuidedModel
from cgilightning.models.paper import PaperModel
from cgilightning.models.pcfg import PcfgModel
from cgilightning.runs.config import fitted_to
from cgilightning.runs.schema import Config
from cgilightning.training.data import SentenceData
from cgilightning.training.module import Inducer

logger = logging.getLogger(__name__)

_MANY_UNKNOWN = 1 / 3


def selected_rules(config: Config) -> Rules:
    rules = Rules(select_categories(**asdict(config.categories)))
    if not (rules.symbol_category[rules.result] < rules.primitive_count).any():
        raise CannotParse(
            f"these {len(rules.categories):,} categories cannot parse two words, since none is a "
            "functor: raise categories.q or categories.max, or add functors"
        )
    return rules


class Induction:
    """Making one checks the settings against the text. It then supplies each restart."""

    def __init__(self, config: Config, sentences: list[list[str]]) -> None:
        self.config, data = fitted_to(config, len(sentences)), config.data
        self.kind = "pcfg" if config.model.kind == "pcfg" else "categorial"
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

    def __getstate__(self) -> dict[str, Any]:
        """For the run's other processes. A vocabulary holds a cache that cannot be sent."""
        return vars(self) | {"vocabulary": self.vocabulary.entries}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, vocabulary=Vocabulary(state["vocabulary"]))

    def warn_of_what_is_left_out(self) -> None:
        unknown = np.mean(self.batch.ids < self.vocabulary.classes)
        if unknown > _MANY_UNKNOWN:
            logger.warning(
                "%s of the tokens are too rare to be known words (data.min_count, "
                "data.max_vocabulary): a grammar needs more text than this to say much",
                f"{unknown:.0%}",
            )
        if self.too_long:
            logger.warning(
                "%s sentences of over %d words (data.max_length) are not trained on; "
                "they are still parsed and scored",
                *(f"{self.too_long:,}", self.config.data.max_length),
            )

    def _choose_side(self) -> dict[str, Any]:
        evidence = side_evidence(self.text.distinct_segments)
        side = self.config.guide.branching
        if side == "auto":
            tie_breaker = np.random.default_rng(self.config.seed).uniform(-1e-9, 1e-9)
            side = "right" if evidence.nats > tie_breaker else "left"
        return {
            "side": side,
            "inferred": self.config.guide.branching == "auto",
            **evidence._asdict(),
        }

    def _seed(self, restart: int) -> int:
        return int(np.random.SeedSequence([self.config.seed, restart]).generate_state(1)[0])

    def guide(self, restart: int) -> Guide | None:
        if self.config.model.kind != "guided":
            return None
        side, seed = self.facts["branching"]["side"], self._seed(restart)
        return make_guide(self.text, len(self.vocabulary), self.config.guide, side, seed)

    def inducer(self, restart: int, guide: Guide | None, done: int = 0) -> Inducer:
        """A restart's model as first drawn, with its steps after `done`."""
        config, seed = self.config, self._seed(restart)
        torch.manual_seed(seed)
        data = SentenceData(self.batch, config.batch, config.trainer, seed, done)
        return Inducer(self._new_model(guide), data, config.optimizer, guide)

    def learned(self, grammar: Grammar) -> Learned:
        return Learned(grammar, self.vocabulary, self.config.decoder, self.config.seed)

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
