"""The training schedule: split, merge and couple, with EM after each."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from cgilightning.tsg.backbone import Backbone, Forest
from cgilightning.tsg.binarisation import Rule
from cgilightning.tsg.coupling import couple
from cgilightning.tsg.em import Estimator
from cgilightning.tsg.fragments import Shapes, extract_fragments
from cgilightning.tsg.grammar import Grammar
from cgilightning.tsg.settings import TsgSettings
from cgilightning.tsg.smoothing import Smoothing
from cgilightning.tsg.split_merge import merge, merge_losses, split

NOISE = 0.5
# Refinements of a rule that are expected less often than this only cost time.
LEAST_RULE_USES = 0.005


def run_cycles(
    backbone: Backbone,
    derivations: Sequence[Sequence[Rule]],
    shards: Sequence[Forest],
    settings: TsgSettings,
    smoothing: Smoothing,
) -> Iterator[Grammar]:
    """The treebank's PCFG, then the grammar after each cycle."""
    constraints = extract_fragments(
        backbone, backbone.forest(derivations), settings.fragment_rules, settings.constraints
    )
    grammar = Grammar.unrefined(Shapes(backbone, constraints))
    yield grammar
    random = np.random.default_rng(settings.seed)
    fit = Estimator(backbone, shards, smoothing, random).fit
    for _ in range(settings.cycles):
        # Dropout pulls twins together, so there is less of it while they are moving apart.
        grammar = fit(split(grammar, NOISE, random), settings.iterations, settings.dropout / 2)
        grammar = merge(grammar, merge_losses(grammar, shards), settings.merge)
        grammar = grammar.pruned(LEAST_RULE_USES, settings.least_uses)
        grammar = fit(grammar, settings.refits, settings.dropout)
        grammar = couple(grammar, constraints, settings.least_uses)
        grammar = fit(grammar, settings.refits, settings.dropout, averaged=-(-settings.refits // 2))
        grammar = grammar.pruned(LEAST_RULE_USES, settings.least_uses)
        yield grammar
