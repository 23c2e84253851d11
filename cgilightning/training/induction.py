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
from cgilightning.errors import UserError
from cgilightning.models.base import GrammarModel
from cgilightning.models.paper import PaperModel
from cgilightning.runs.learned import Learned
from cgilightning.runs.metrics import likelihood
from cgilightning.runs.schema import Config
from cgilightning.training.data import SentenceData
from cgilightning.training.fitting import fit
from cgilightning.training.module import Guidance, Inducer

logger = logging.getLogger(__name__)


def selected_rules(config: Config) -> Rules:
    rules = Rules(select_categories(**asdict(config.categories)))
    if not (rules.symbol_category[rules.result] < rules.primitive_count).any():
        raise UserError(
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
        self.fits = config.restarts
        self.callbacks: Sequence[Callback] = ()

    def run(self, callbacks: Sequence[Callback] = ()) -> tuple[Learned, dict[str, Any]]:
        """The likeliest grammar among the restarts, and facts about how it was found."""
        self.callbacks = callbacks
        if self.too_long:
            logger.warning(
                "%s sentences of over %d words (data.max_length) are not trained on; "
                "they are still parsed and scored",
                *(f"{self.too_long:,}", self.config.data.max_length),
            )
        restarts = [self._restart(number) for number in range(self.config.restarts)]
        facts: dict[str, Any] = {"too_long_to_train_on": self.too_long}
        if len(restarts) == 1:
            return restarts[0], facts
        scores = [likelihood(learned, self.sentences)["log_likelihood"] for learned in restarts]
        return restarts[int(np.argmax(scores))], facts | {"restart_log_likelihoods": scores}

    def _restart(self, number: int) -> Learned:
        seed = int(np.random.SeedSequence([self.config.seed, number]).generate_state(1)[0])
        settings = self.config.model
        torch.manual_seed(seed)
        if settings.kind == "pcfg":
            from cgilightning.models.pcfg import PcfgModel

            sizes = settings.size, settings.nonterminals, settings.preterminals
            return self._fit(PcfgModel(len(self.vocabulary), *sizes), seed)
        model = PaperModel(
            self.rules,
            len(self.vocabulary),
            settings.size,
            settings.leaky,
            settings.compose,
            settings.forward_bias,
        )
        return self._fit(model, seed)

    def _fit(self, model: GrammarModel, seed: int, guidance: Guidance | None = None) -> Learned:
        config = self.config
        inducer = Inducer(model, self.batch, config.optimizer, guidance)
        fit(inducer, SentenceData(self.batch, config.batch, seed), config.trainer, self.callbacks)
        return Learned(model.grammar(), self.vocabulary, config.decoder, config.seed)
