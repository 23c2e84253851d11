"""Trees as training sees them: function tags cut, and tags as written, mapped, or hidden."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cgilightning.corpus.labels import base_label
from cgilightning.corpus.reader import Paths, iter_sentences
from cgilightning.corpus.tree import Tree, escape
from cgilightning.display.progress import tracked
from cgilightning.errors import UserError
from cgilightning.tsg.chart.inside_outside import Matches, Scores
from cgilightning.tsg.grammar.backbone import ABSENT, LEFT_CHILD, Forest
from cgilightning.tsg.grammar.refined import Grammar
from cgilightning.tsg.learning.em import Expectation
from cgilightning.tsg.settings import TreebankConfig

HIDDEN_TAG = "X"


def read_tag_map(path: str | None) -> dict[str, str] | None:
    """Lines of a tag and what it becomes, as in the universal tag maps."""
    if path is None:
        return None
    try:
        lines = Path(path).expanduser().read_text(encoding="utf-8-sig").splitlines()
    except (OSError, UnicodeError) as error:
        raise UserError(f"cannot read the tag map {path}: {error}") from error
    tag_map: dict[str, str] = {}
    for number, line in enumerate(lines, 1):
        if not (columns := line.split()):
            continue
        if len(columns) != 2:
            raise UserError(
                f"{path}:{number}: expected a tag and what it becomes, as in 'NNS NOUN'"
            )
        tag, mapped = map(escape, columns)
        if tag_map.setdefault(tag, mapped) != mapped:
            raise UserError(f"{path}:{number}: the tag {tag} is already mapped to {tag_map[tag]}")
    return tag_map


class Treebank(NamedTuple):
    trees: list[Tree]
    # Each word's tag before hiding, in the order of the corpus; empty unless tags are hidden.
    hidden_tags: list[str]


def read_treebank(paths: Paths, data: TreebankConfig) -> Treebank:
    tag_map = read_tag_map(data.tag_map)
    treebank = Treebank([], [])
    for sentence in tracked(iter_sentences(paths, data), "reading", "trees"):
        if sentence.tree is None:
            raise UserError(
                f"{sentence.file} has no trees, and a tree substitution grammar is learned "
                "from trees: give a treebank, or the output of `cgilightning parse`"
            )
        for node in sentence.tree.nodes():
            if node.word is not None and tag_map is not None:
                mapped = tag_map.get(node.label) or tag_map.get(base_label(node.label))
                if mapped is None:
                    raise UserError(
                        f"{sentence.file}:{sentence.line}: the tag {node.label} "
                        f"is not in the tag map {data.tag_map}"
                    )
                node.label = mapped
            elif not data.function_tags:
                node.label = base_label(node.label)
            if node.word is not None and data.hide_tags:
                treebank.hidden_tags.append(node.label)
                node.label = HIDDEN_TAG
        treebank.trees.append(sentence.tree)
    return treebank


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
