"""How the refinements of a single hidden tag line up with the tags that it replaced."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from cgilightning.tsg.backbone import ABSENT, LEFT_CHILD, Forest
from cgilightning.tsg.em import Expectation
from cgilightning.tsg.grammar import Grammar
from cgilightning.tsg.inside_outside import Scores
from cgilightning.tsg.matching import Matches


def line_up(grammar: Grammar, trees: Forest, tags: Sequence[str]) -> dict[str, list[float]]:
    """For each true tag, its expected tokens in each refinement.

    `tags` follow the corpus. A word inside a fragment has no refinement, and is not counted.
    """
    leaves = np.flatnonzero(trees.edges[:, LEFT_CHILD] == ABSENT)
    # A tree's nodes are numbered from its last word to its first.
    leaves = leaves[np.lexsort((-leaves, np.searchsorted(trees.roots, leaves)))]
    refinements = np.arange(grammar.sizes[grammar.backbone.tags[0]])

    def read(_trees: Forest, matches: Matches, scores: Scores) -> np.ndarray:
        places = matches.first_scores[leaves, None] + refinements
        return scores.inside[places] * scores.outside[places]

    (posteriors,) = Expectation(grammar, [trees]).each_shard(read)
    names, numbers = np.unique(tags, return_inverse=True)
    table = np.zeros((len(names), len(refinements)))
    np.add.at(table, numbers, posteriors)
    return dict(zip(names.tolist(), table.round(3).tolist(), strict=True))
