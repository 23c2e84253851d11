"""Random sentences of a learned grammar, with their derivations."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from typing import TYPE_CHECKING

from cgilightning.corpus.limits import MAX_SENTENCE_LENGTH
from cgilightning.corpus.tree import Tree
from cgilightning.errors import UserError
from cgilightning.grammars.generation import Sampled

if TYPE_CHECKING:
    from cgilightning.grammars.learned import Learned

logger = logging.getLogger(__name__)

_MOST_ATTEMPTS = 200  # for one sentence


def sample(learned: Learned, count: int, seed: int) -> Iterator[Tree]:
    """Draw `count` trees. One that outgrows the longest parsable sentence is drawn again."""
    learned.generation.check_has_sentences()
    draws = learned.generation.derivations(seed, MAX_SENTENCE_LENGTH)
    abandoned = 0
    for _ in range(count):
        for _, nodes in zip(range(_MOST_ATTEMPTS), draws, strict=False):
            if nodes is not None:
                yield _tree(nodes, learned)
                break
            abandoned += 1
        else:
            raise UserError(
                f"this grammar's derivations hardly ever end within {MAX_SENTENCE_LENGTH:,} words"
            )
    if abandoned:
        logger.warning(
            "%s derivations grew past %s words, and were drawn again",
            *(f"{abandoned:,}", f"{MAX_SENTENCE_LENGTH:,}"),
        )


def _tree(nodes: Sampled, learned: Learned) -> Tree:
    labels, words = learned.grammar.labels, learned.vocabulary.entries
    built: list[Tree] = []
    for category, word in reversed(nodes):
        if word is None:
            built.append(Tree(labels[category], (built.pop(), built.pop())))
        else:
            built.append(Tree(labels[category], (), words[word]))
    return built[0]
