"""From sentences to a grammar. Nothing here can see a gold tree or tag."""

from __future__ import annotations

import logging
from typing import Any

import numpy as np
import torch

from cgilightning.chart.batch import Batch
from cgilightning.chart.rules import Rules
from cgilightning.corpus.vocabulary import Vocabulary
from cgilightning.errors import CannotParse, UserError
from cgilightning.grammars.grammar import Grammar
from cgilightning.grammars.learned import Learned
from cgilightning.guides.base import Guidance, Guide, TrainingText
from cgilightning.models.base import ModelInput
from cgilightning.models.following import GuidedSpans
from cgilightning.runs.schema import Config
from cgilightning.training.data import SentenceData
from cgilightning.training.module import Inducer

logger = logging.getLogger(__name__)

_MANY_UNKNOWN = 1 / 3


def selected_rules(config: Config) -> Rules:
    rules = Rules(config.selected_categories())
    if rules.categories and not (rules.symbol_category[rules.result] < rules.primitive_count).any():
        raise CannotParse(
            f"these {len(rules.categories):,} categories cannot parse two words, since none is a "
            "functor: raise categories.q or categories.max, or add functors"
        )
    return rules


class Induction:
    """Making one checks the settings against the text. It then supplies each restart."""

    def __init__(self, config: Config, sentences: list[list[str]]) -> None:
        self.config, data = config.fitted_to(len(sentences)), config.data
        self.kind = config.model.part.grammar_kind
        self.sentences = [words for words in sentences if len(words) <= data.max_length]
        if max(map(len, self.sentences), default=0) < 2:
            raise UserError(
                f"nothing to learn from: no sentence has between 2 and {data.max_length} words "
                "(data.max_length); words must have spaces between them"
            )
        self.too_long = len(sentences) - len(self.sentences)
        self.rules = selected_rules(config)
        self.vocabulary = Vocabulary.learn(
            self.sentences, data.min_count, data.max_vocabulary, data.spelling_classes
        )
        self.batch = Batch.of(self.vocabulary.encode(self.sentences))
        self.facts: dict[str, Any] = {"too_long_to_train_on": self.too_long}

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

    def _text(self, restart: int) -> TrainingText:
        seed = int(np.random.SeedSequence([self.config.seed, restart]).generate_state(1)[0])
        return TrainingText(self.sentences, self.batch, self.vocabulary, seed)

    def guide(self, restart: int) -> Guidance | None:
        guidance = self.config.guide.part(self.config.guide)(self._text(restart))
        if guidance is not None:
            guidance.check(self.batch)
        return guidance

    def inducer(self, restart: int, guidance: Guidance | None, done: int = 0) -> Inducer:
        """A restart's model as first drawn, with its steps after `done`."""
        config, text = self.config, self._text(restart)
        guide = config.guide if isinstance(config.guide, Guide.Settings) else Guide.Settings()
        torch.manual_seed(text.seed)
        model = config.model.part.build(config.model, ModelInput(text, self.rules, guidance, guide))
        spans = None if guidance is None else GuidedSpans(guidance, model, self.batch)
        data = SentenceData(self.batch, config.batch, config.trainer, text.seed, done)
        objective = config.objective.part(config.objective)
        return Inducer(model, data, config.optimizer, objective, spans, guide.contrast)

    def learned(self, grammar: Grammar) -> Learned:
        return Learned(grammar, self.vocabulary, self.config.decoder, self.config.seed)
