"""From treebank files to a run folder."""

from __future__ import annotations

import logging
import math
from collections.abc import Callable, Sequence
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
from cgilightning.tsg.backbone import ABSENT, LEFT_CHILD, Backbone, Forest
from cgilightning.tsg.binarisation import binarise, choose_branching
from cgilightning.tsg.cycles import run_cycles
from cgilightning.tsg.em import Expectation, open_vocabulary, shard
from cgilightning.tsg.grammar import Grammar
from cgilightning.tsg.lexicon import opening_position
from cgilightning.tsg.line_up import line_up
from cgilightning.tsg.settings import TsgSettings
from cgilightning.tsg.smoothing import Smoothing
from cgilightning.tsg.spelling import train_guesser
from cgilightning.tsg.storage import KIND, LINE_UP, save_grammar
from cgilightning.tsg.treebank import Labelling

logger = logging.getLogger(__name__)

Row = dict[str, Any]


def _likelihood(grammar: Grammar, shards: Sequence[Forest], prefix: str = "") -> Row:
    """Of trees and words together. The perplexity is by token."""
    tokens = sum(int((trees.edges[:, LEFT_CHILD] == ABSENT).sum()) for trees in shards)
    total = Expectation(grammar, shards).log_likelihood()
    return {
        f"{prefix}log_likelihood": total if tokens else None,
        f"{prefix}perplexity": math.exp(-total / tokens) if tokens else None,
    }


def _measure(grammar: Grammar, shards: Sequence[Forest], valid: Sequence[Forest] | None) -> Row:
    return {
        **_likelihood(grammar, shards),
        **({} if valid is None else _likelihood(open_vocabulary(grammar), valid, "valid_")),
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
        shards = {name: shard(backbone, derivations[name]) for name in data}

    totals: Row = {"world_size": 1, "trees": len(trees), "cycles": chosen.cycles}
    for name in [name for name in data if name != "train"]:
        scored = sum(len(part.roots) for part in shards[name])
        skipped = len(derivations[name]) - scored
        totals |= {f"{name}_trees": scored, f"{name}_trees_skipped": skipped}
        if skipped:
            logger.warning(
                "%d of %d %s trees use a rule that no training tree has, "
                "and are left out of the held-out likelihood",
                *(skipped, scored + skipped, name),
            )

    config = {
        "data": data | asdict(options or ReadOptions()) | asdict(labelling),
        **asdict(chosen),
        "smoothing": smoothing._asdict(),
    }
    with holding(RunFolder(Path(out), KIND)) as folder:
        text = yaml.safe_dump(config, sort_keys=False, allow_unicode=True)
        folder.write_lines("config.yaml", text.splitlines())
        history = []
        grammars = run_cycles(backbone, derivations["train"], shards["train"], chosen, smoothing)
        for cycle, grammar in enumerate(tracked(grammars, "training", "cycles", chosen.cycles + 1)):
            measured = _measure(grammar, shards["train"], shards.get("valid"))
            history.append({"cycle": cycle, **measured})
            folder.write_csv(HISTORY, list(history[0]), history)
            if on_cycle is not None:
                on_cycle(dict(history[-1]))
        metrics = measured | totals
        if "test" in shards:
            metrics |= _likelihood(open_vocabulary(grammar), shards["test"], "test_")
        sentences = (tree.words() for tree in trees)
        guesser = train_guesser(backbone, (escape(s[opening_position(s)]) for s in sentences))

        save_grammar(folder, grammar, guesser)
        (folder.path / LINE_UP).unlink(missing_ok=True)  # an unfinished run may have left one
        if hide_tags:
            forest = backbone.forest(derivations["train"])
            folder.write_json(LINE_UP, line_up(grammar, forest, treebanks["train"].hidden_tags))
        folder.write_json(METRICS, metrics)
    return metrics
