"""From treebank files to a run folder."""

from __future__ import annotations

import json
import logging
import math
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from cgilightning.corpus.options import ReadOptions
from cgilightning.corpus.reader import Paths, path_names
from cgilightning.corpus.tree import Tree, collector_paused, escape
from cgilightning.display.progress import tracked
from cgilightning.runs.config import load_config
from cgilightning.runs.folder import HISTORY, METRICS, Run
from cgilightning.runs.metrics import fingerprint
from cgilightning.runs.notices import collecting_notices
from cgilightning.runs.schema import Reader
from cgilightning.settings import flattened
from cgilightning.tracking.tracker import Tracker
from cgilightning.training.claiming import check_unfinished, claiming, named_folder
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
from cgilightning.tsg.learning.em import Expectation, shard
from cgilightning.tsg.learning.treebank import line_up, read_treebank
from cgilightning.tsg.settings import PRESET, TsgConfig, literal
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

    `settings` are those of `train("tsg")`, such as `cycles`, `threads` and `wandb`. `on_cycle` is
    given each row of the history; that of cycle 0 describes the treebank's own PCFG.
    """
    files = {"train": paths, "valid": valid, "test": test}
    data = {name: literal(path_names(given or [])) for name, given in files.items()}
    labels = {"tag_map": tag_map, "hide_tags": hide_tags, "function_tags": function_tags}
    own = {"out": out, "data": data | labels | asdict(options or ReadOptions())}
    config = load_config(PRESET, dict([*flattened(own), *flattened(settings)]))
    return config.run(on_cycle=on_cycle).metrics


def run_tsg(
    config: TsgConfig, _read: Reader, on_cycle: Callable[[Row], object] | None = None
) -> Run:
    """An unfinished TSG run in the folder is replaced.

    The trees are read afresh and not by `_read`, which may share them: their labels are changed.
    """
    if out := named_folder(config):
        check_unfinished(out)
    with collector_paused(), collecting_notices() as notices:
        treebanks = {
            name: read_treebank(paths, config.data)
            for name in ("train", "valid", "test")
            if (paths := getattr(config.data, name))
        }
        trees, hidden_tags = treebanks["train"]
        branching = choose_branching(trees)
        derivations = {
            name: list(binarise(tracked(bank.trees, "binarising", "trees"), branching))
            for name, bank in treebanks.items()
        }
        backbone = Backbone.from_derivations(derivations["train"])
        scored = {name: _Trees(name, backbone, derivations[name]) for name in treebanks}

    with claiming(config, KIND, fingerprints=None) as folder:
        settings = asdict(replace(config, out=str(folder.path)))
        text = yaml.safe_dump(settings, sort_keys=False, allow_unicode=True)
        folder.write_lines("config.yaml", text.splitlines())
        with Tracker(config.wandb, folder.path, settings) as tracker:
            history: list[Row] = []
            grammars = run_cycles(backbone, derivations["train"], scored["train"].shards, config)
            for grammar in tracked(grammars, "training", "cycles", config.cycles + 1):
                measured = _measure(grammar, scored)
                history.append({"cycle": len(history), **measured})
                folder.write_csv(HISTORY, list(history[0]), history)
                tracker.log_history(history)
                if on_cycle is not None:
                    on_cycle(dict(history[-1]))
            metrics = measured | {"world_size": 1, "cycles": config.cycles, "notices": notices}
            metrics["corpus"] = fingerprint([str(tree)] for tree in trees)
            for part in scored.values():
                metrics |= part.facts
            if "test" in scored:
                metrics |= scored["test"].likelihood(grammar)

            openings = (escape(words[opening_position(words)]) for words in map(Tree.words, trees))
            save_grammar(folder, grammar, train_guesser(backbone, openings))
            (folder.path / LINE_UP).unlink(missing_ok=True)  # an unfinished run may have left one
            if hidden_tags:
                forest = backbone.forest(derivations["train"])
                folder.write_json(LINE_UP, line_up(grammar, forest, hidden_tags))
            folder.write_json(METRICS, metrics)
            files = [path for path in folder.path.glob("[!.]*") if path.is_file()]
            tracker.log_results(metrics | {"status": "finished"}, grammar=files)
    return Run(folder.path, metrics, partial(json.dumps, indent=2))
