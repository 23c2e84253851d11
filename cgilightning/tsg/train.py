"""From treebank files to a run folder."""

from __future__ import annotations

import logging
import math
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from cgilightning.corpus.collector import collector_paused
from cgilightning.corpus.options import ReadOptions
from cgilightning.corpus.reader import Paths, path_names
from cgilightning.corpus.tree import escape
from cgilightning.display.progress import tracked
from cgilightning.runs.folder import HISTORY, METRICS, RunFolder
from cgilightning.training.claiming import check_unfinished, holding
from cgilightning.tsg.grammar.backbone import (
    ABSENT,
    LEFT_CHILD,
    Backbone,
    Rule,
    binarise,
    choose_branching,
)
from cgilightning.tsg.grammar.lexicon import (
    NewWords,
    open_vocabulary,
    opening_position,
    train_guesser,
)
from cgilightning.tsg.grammar.refined import Grammar
from cgilightning.tsg.learning.cycles import run_cycles
from cgilightning.tsg.learning.em import Expectation, Smoothing, shard
from cgilightning.tsg.learning.treebank import Labelling, line_up
from cgilightning.tsg.settings import TsgSettings
from cgilightning.tsg.storage import KIND, LINE_UP, save_grammar

logger = logging.getLogger(__name__)

Row = dict[str, Any]


class _Trees:
    """One treebank in the backbone's rule numbers. Held-out trees may have words new to a tag."""

    def __init__(self, name: str, backbone: Backbone, derivations: list[list[Rule]]) -> None:
        self.is_held_out = name != "train"
        self.prefix = f"{name}_" * self.is_held_out
        self.shards = shard(backbone, derivations)
        self.tokens = sum(int((part.edges[:, LEFT_CHILD] == ABSENT).sum()) for part in self.shards)
        self.spelling = 0.0
        self.facts: Row = {f"{self.prefix}trees": sum(len(part.roots) for part in self.shards)}
        if not self.is_held_out:
            return
        self.spelling = NewWords(backbone).log_probability(derivations)
        known = {rule.word for rule in backbone.rules}
        unknown = [rule.word not in known for rules in derivations for rule in rules if rule.word]
        skipped = len(derivations) - self.facts[f"{name}_trees"]
        self.facts |= {
            f"{name}_trees_skipped": skipped,
            f"{name}_unknown_rate": sum(unknown) / len(unknown),
        }
        if skipped:
            logger.warning(
                "%d of %d %s trees use a rule that no training tree has, "
                "and are left out of the held-out likelihood",
                *(skipped, len(derivations), name),
            )

    def likelihood(self, grammar: Grammar) -> Row:
        """Of trees and words together. The perplexity is by token."""
        grammar = open_vocabulary(grammar) if self.is_held_out else grammar
        total = Expectation(grammar, self.shards).log_likelihood() + self.spelling
        return {
            f"{self.prefix}log_likelihood": total if self.tokens else None,
            f"{self.prefix}perplexity": math.exp(-total / self.tokens) if self.tokens else None,
        }


def _measure(grammar: Grammar, scored: dict[str, _Trees]) -> Row:
    return {
        **scored["train"].likelihood(grammar),
        **(scored["valid"].likelihood(grammar) if "valid" in scored else {}),
        "symbols": int(grammar.sizes[1:].sum()),
        "fragments": int(grammar.is_fragment.sum()),
        "fragment_shapes": len(np.unique(grammar.row_shapes[grammar.is_fragment])),
    }


def train_tsg(
    paths: Paths,
    out: str | Path,
    *,
    valid: Paths | None = None,
    test: Paths | None = None,
    tag_map: str | Path | None = None,
    hide_tags: bool = False,
    function_tags: bool = False,
    options: ReadOptions | None = None,
    on_cycle: Callable[[Row], object] | None = None,
    **settings: Any,
) -> Row:
    """Learn a latent TSG from the trees in `paths`, write it to `out`, and return its metrics.

    `settings` are the fields of `TsgSettings`, such as `cycles` and `seed`. `on_cycle` is given
    each row of the history; that of cycle 0 describes the treebank's own PCFG. An unfinished
    TSG run in `out` is replaced.
    """
    chosen, smoothing = TsgSettings(**settings), Smoothing()
    check_unfinished(Path(out))
    labelling = Labelling(None if tag_map is None else str(tag_map), hide_tags, function_tags)
    given = {"train": paths, "valid": valid, "test": test}
    data = {name: path_names(files) for name, files in given.items() if files is not None}
    with collector_paused():
        treebanks = {name: labelling.read(files, options) for name, files in data.items()}
        trees = treebanks["train"].trees
        branching = choose_branching(trees)
        derivations = {
            name: list(binarise(tracked(bank.trees, "binarising", "trees"), branching))
            for name, bank in treebanks.items()
        }
        backbone = Backbone.from_derivations(derivations["train"])
        scored = {name: _Trees(name, backbone, derivations[name]) for name in data}

    config = {
        "data": data | asdict(options or ReadOptions()) | asdict(labelling),
        **asdict(chosen),
        "smoothing": smoothing._asdict(),
    }
    with holding(RunFolder(Path(out), KIND)) as folder:
        text = yaml.safe_dump(config, sort_keys=False, allow_unicode=True)
        folder.write_lines("config.yaml", text.splitlines())
        history = []
        grammars = run_cycles(
            backbone, derivations["train"], scored["train"].shards, chosen, smoothing
        )
        for cycle, grammar in enumerate(tracked(grammars, "training", "cycles", chosen.cycles + 1)):
            measured = _measure(grammar, scored)
            history.append({"cycle": cycle, **measured})
            folder.write_csv(HISTORY, list(history[0]), history)
            if on_cycle is not None:
                on_cycle(dict(history[-1]))
        metrics = measured | {"world_size": 1, "cycles": chosen.cycles}
        for part in scored.values():
            metrics |= part.facts
        if "test" in scored:
            metrics |= scored["test"].likelihood(grammar)
        sentences = (tree.words() for tree in trees)
        guesser = train_guesser(backbone, (escape(s[opening_position(s)]) for s in sentences))

        save_grammar(folder, grammar, guesser)
        (folder.path / LINE_UP).unlink(missing_ok=True)  # an unfinished run may have left one
        if hide_tags:
            forest = backbone.forest(derivations["train"])
            folder.write_json(LINE_UP, line_up(grammar, forest, treebanks["train"].hidden_tags))
        folder.write_json(METRICS, metrics)
    return metrics
