"""Learn a grammar from raw sentences.

The names below are imported when first used, so that only training pays for torch.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from cgilightning.kernels.cache_folder import ensure_kernel_cache

if TYPE_CHECKING:
    from cgilightning.api import (
        analyse,
        export_grammar,
        fit_guide,
        grammar,
        guide_trees,
        judge,
        load_analyser,
        load_parser,
        parse,
        prepare,
        sample,
        surprisal,
        to_conllu,
        train,
    )
    from cgilightning.categories.notations import to_forest
    from cgilightning.categories.selection import select_categories
    from cgilightning.chart.batch import ObjectiveTerm, SpanWeights
    from cgilightning.chart.rules import Weights
    from cgilightning.corpus.options import ReadOptions
    from cgilightning.corpus.reader import read_corpus
    from cgilightning.corpus.summary import summarise
    from cgilightning.corpus.tree import Tree
    from cgilightning.errors import UserError
    from cgilightning.evaluation.scoring import evaluate
    from cgilightning.experiments.reporting.report import report
    from cgilightning.experiments.sweeping import sweep
    from cgilightning.grammars.analysis import Analysis
    from cgilightning.guides.base import Guidance, Guide
    from cgilightning.models.base import CategorialModel
    from cgilightning.models.objectives import Objective
    from cgilightning.settings import setting
    from cgilightning.training.module import Inducer
    from cgilightning.tsg.train import train_tsg

__all__ = [
    "Analysis",
    "CategorialModel",
    "Guidance",
    "Guide",
    "Inducer",
    "Objective",
    "ObjectiveTerm",
    "ReadOptions",
    "SpanWeights",
    "Tree",
    "UserError",
    "Weights",
    "analyse",
    "evaluate",
    "export_grammar",
    "fit_guide",
    "grammar",
    "guide_trees",
    "judge",
    "load_analyser",
    "load_parser",
    "parse",
    "prepare",
    "read_corpus",
    "report",
    "sample",
    "select_categories",
    "setting",
    "summarise",
    "surprisal",
    "sweep",
    "to_conllu",
    "to_forest",
    "train",
    "train_tsg",
]

_HOMES = {
    "Analysis": "grammars.analysis",
    "CategorialModel": "models.base",
    "Guidance": "guides.base",
    "Guide": "guides.base",
    "Inducer": "training.module",
    "Objective": "models.objectives",
    "ReadOptions": "corpus.options",
    "SpanWeights": "chart.batch",
    "ObjectiveTerm": "chart.batch",
    "Tree": "corpus.tree",
    "UserError": "errors",
    "Weights": "chart.rules",
    "evaluate": "evaluation.scoring",
    "read_corpus": "corpus.reader",
    "report": "experiments.reporting.report",
    "select_categories": "categories.selection",
    "setting": "settings",
    "summarise": "corpus.summary",
    "sweep": "experiments.sweeping",
    "to_forest": "categories.notations",
    "train_tsg": "tsg.train",
}

ensure_kernel_cache()
# OpenMP reads this as torch loads. By default an idle thread spins so long that one busy core makes
# training 50 times slower, while never spinning would lose what a second thread gains.
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")
# Likewise for NumPy's threads, which would spin through the chart's work: 2**18 cycles are enough.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "18")


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES.get(name, 'api')}"), name)


def __dir__() -> list[str]:
    return __all__
