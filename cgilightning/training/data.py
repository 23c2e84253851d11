"""The LightningDataModule: a run's corpora, its vocabulary, and its sentences in seeded batches."""

from __future__ import annotations

import copy
import logging
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
from lightning.pytorch import LightningDataModule

from cgilightning.chart.batch import Batch
from cgilightning.chart.rules import Rules
from cgilightning.corpus.reader import read_corpus
from cgilightning.corpus.subsets import divide
from cgilightning.corpus.tree import Tree
from cgilightning.corpus.vocabulary import Vocabulary
from cgilightning.errors import CannotParse, UserError
from cgilightning.evaluation.annotation import with_subtrees
from cgilightning.evaluation.names import read_renaming
from cgilightning.grammars.decoding import chunks
from cgilightning.grammars.grammar import Grammar
from cgilightning.grammars.learned import Learned
from cgilightning.grammars.parses import flat_tree
from cgilightning.guides.base import Guidance, TrainingText
from cgilightning.guides.knowledge import Knowledge, read_known_trees, read_lexicon
from cgilightning.runs.metrics import HELD_OUT, fingerprint
from cgilightning.runs.schema import Config, Reader
from cgilightning.runs.threads import using_threads
from cgilightning.training.process import reusing_memory
from cgilightning.training.results import SampleScorer

logger = logging.getLogger(__name__)

_MANY_UNKNOWN = 1 / 3


class SentenceData(LightningDataModule):
    """Making one reads the corpora, and checks the settings against them.

    A guide and a model are given `text` alone, which holds no gold tree.
    """

    def __init__(self, config: Config, read: Reader = read_corpus) -> None:
        super().__init__()
        options, self.restart = config.data, 0
        paths = {name: getattr(options, name) for name in ("train", *HELD_OUT)}
        read_renaming(options.gold_labels)  # a mistake must not wait for the end of training
        self.corpora = {
            name: with_subtrees(read(paths[name], options)) for name in paths if paths[name]
        }
        corpus, held_out = divide(self.corpora["train"], options.sample, options.hold_out)
        self.corpora |= {"train": corpus} | ({"test": held_out} if held_out else {})
        self.config = config.fitted_to(len(corpus.sentences))
        options = self.config.data
        self.sentences = [words for words in corpus.sentences if len(words) <= options.max_length]
        if max(map(len, self.sentences), default=0) < 2:
            raise UserError(
                f"nothing to learn from: no sentence has between 2 and {options.max_length} words "
                "(data.max_length); words must have spaces between them"
            )
        self.too_long = len(corpus.sentences) - len(self.sentences)
        trees = read_known_trees(options.known_trees, options, options.max_length)
        self.knowledge = Knowledge(trees)
        for name in HELD_OUT:
            if name in self.corpora and not self.knowledge.others_among(
                self.corpora[name].sentences
            ):
                raise UserError(
                    f"data.{name if paths[name] else 'hold_out'}: every sentence is among "
                    "data.known_trees, so none is held out"
                )
        self.sentences += self.knowledge.missing_from(self.sentences)
        if options.lexicon:
            self.knowledge.lexicon[:] = read_lexicon(
                options.lexicon, options.encoding, self.sentences
            )
        valid = self.corpora["valid"].sentences if options.valid else []
        self.valid = [valid[number] for number in self.knowledge.others_among(valid)]
        self.rules = _selected_rules(config)
        self.vocabulary = Vocabulary.learn(
            self.sentences, options.min_count, options.max_vocabulary, options.spelling_classes
        )
        self.batch = Batch.of(self.vocabulary.encode(self.sentences))
        self.score_sample = SampleScorer(corpus, options.max_length, self.knowledge)
        # Of each file's content, by the key that names it.
        self.fingerprints = config.source_digests() | {
            f"data.{name}": fingerprint(part.sentences) for name, part in self.corpora.items()
        }
        if config.categories.file:
            self.fingerprints["categories.file"] = fingerprint([[*map(str, self.rules.selected)]])
        self.fingerprints |= {key: fingerprint(rows) for key, rows in self.knowledge.as_rows()}
        self._undo = ExitStack()

    def for_restart(self, restart: int) -> SentenceData:
        """With that restart's seed, and without the corpora, so that it is cheap to send."""
        data = copy.copy(self)
        data.restart, data.corpora = restart, {}
        return data

    @property
    def text(self) -> TrainingText:
        seed = int(np.random.SeedSequence([self.config.seed, self.restart]).generate_state(1)[0])
        text = TrainingText(self.sentences, self.batch, self.vocabulary, seed, self.knowledge)
        return replace(text, spelling=self.config.uses_spelling)

    @cached_property
    def log_spelling(self) -> float:
        """What the unknown words pay for their spelling. No parameter changes it."""
        return sum(map(self.vocabulary.log_spelling, chain.from_iterable(self.sentences)))

    def guidance(self, device: str = "cpu") -> Guidance | None:
        """Run the guide."""
        guide = self.config.guide.part(self.config.guide)
        return guide.guidance(replace(self.text, device=device))

    def guide_trees(self) -> list[Tree]:
        """One for each sentence of the corpus. One that is too long to train on is flat."""
        text = self.text
        trees = iter(self.config.guide.part(self.config.guide).trees(text))
        return [
            next(trees) if len(words) <= self.config.data.max_length else flat_tree(words)
            for words in self.corpora["train"].sentences
        ]

    def learned(self, grammar: Grammar) -> Learned:
        return Learned(grammar, self.vocabulary, self.config.decoder, self.config.seed)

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

    def setup(self, stage: str) -> None:
        self._undo.enter_context(using_threads(self.config.threads))
        self._undo.enter_context(reusing_memory())

    def teardown(self, stage: str) -> None:
        self._undo.close()

    def on_exception(self, exception: BaseException) -> None:
        self._undo.close()

    def train_dataloader(self) -> TrainingBatches:
        return TrainingBatches(self)

    def val_dataloader(self) -> Any:
        # Lightning would take a plain list for a list of loaders.
        return _Chunks(chunks(self.valid)) if self.valid else []


class _Chunks:
    def __init__(self, parts: Iterator[list[list[str]]]) -> None:
        self._parts = list(parts)

    def __len__(self) -> int:
        return len(self._parts)

    def __iter__(self) -> Iterator[list[list[str]]]:
        return iter(self._parts)


class TrainingBatches:
    """A batch is an array of sentence numbers, the same on every process.

    An epoch's order depends only on its number and the seed, and the Trainer knows how far it has
    come. Any of Lightning's checkpoints therefore resumes exactly, and there is no state to save.
    """

    def __init__(self, data: SentenceData) -> None:
        self._data, self._seed, self._passes = data, data.text.seed, 0
        self._length = len(self.of_epoch(0))

    def of_epoch(self, epoch: int) -> list[np.ndarray]:
        config, lengths = self._data.config.batch, self._data.batch.lengths
        assert config.size, "the config has been fitted to the corpus"
        size = min(config.size, -(-len(lengths) // config.min_per_epoch))
        random = np.random.default_rng([self._seed, epoch])
        order = random.permutation(len(lengths))
        groups = [order]
        if config.equal_length:
            groups = [order[lengths[order] == length] for length in np.unique(lengths)]
        batches = [
            part for group in groups for part in np.array_split(group, -(-len(group) // size))
        ]
        return [batches[index] for index in random.permutation(len(batches))]

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[np.ndarray]:
        # A generator starts at its first batch, by when the Trainer has restored its progress.
        epoch, done = self._passes, 0
        if (trainer := self._data.trainer) is not None:
            epoch, done = trainer.current_epoch, trainer.fit_loop.batch_idx + 1
        self._passes += 1
        yield from self.of_epoch(epoch)[done:]

    def state_dict(self) -> dict[str, Any]:
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        pass


def _selected_rules(config: Config) -> Rules:
    rules = Rules(config.selected_categories())
    if rules.categories and not (rules.symbol_category[rules.result] < rules.primitive_count).any():
        raise CannotParse(
            f"these {len(rules.categories):,} categories cannot parse two words, since none is a "
            "functor: raise categories.q or categories.max, or add functors"
        )
    return rules
