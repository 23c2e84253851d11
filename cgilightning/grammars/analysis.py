"""All that the parser can say about one sentence. The fields are those of `parse --json`."""

from __future__ import annotations

import json
import math
from dataclasses import dataclass, field
from typing import Any

from cgilightning.corpus.tree import Tree
from cgilightning.display.notebook import side_by_side

_DECIMALS = 6


@dataclass(frozen=True, slots=True)
class Span:
    """A phrase of the tree, and the probability that its words form a phrase under any label."""

    start: int
    end: int  # exclusive
    label: str
    confidence: float


@dataclass(frozen=True, slots=True)
class ScoredTree:
    tree: Tree
    log_probability: float

    def _repr_svg_(self) -> str:
        from cgilightning.display.svg import draw

        return draw(self.tree, f"log P(tree) = {self.log_probability:.2f}")


@dataclass(frozen=True, slots=True)
class Analysis:
    """Log probabilities are natural, and None for what the grammar does not derive."""

    words: list[str]
    tree: Tree | None  # None if there are no words
    log_probability: float | None = None  # of the sentence, summed over its trees
    tree_log_probability: float | None = None
    spans: list[Span] = field(default_factory=list)
    k_best: list[ScoredTree] | None = None  # None unless asked for
    unknown: list[bool] = field(default_factory=list)  # which words are outside the vocabulary

    def as_json(self) -> str:
        """One line of `parse --json`."""
        fields: dict[str, Any] = {
            "words": self.words,
            "unknown": self.unknown,
            "tree": None if self.tree is None else str(self.tree),
            "log_probability": _rounded(self.log_probability),
            "tree_log_probability": _rounded(self.tree_log_probability),
            "spans": [
                {
                    "start": span.start,
                    "end": span.end,
                    "label": span.label,
                    "confidence": _rounded(span.confidence),
                }
                for span in self.spans
            ],
        }
        if self.k_best is not None:
            fields["k_best"] = [
                {"tree": str(scored.tree), "log_probability": _rounded(scored.log_probability)}
                for scored in self.k_best
            ]
        return json.dumps(fields, ensure_ascii=False, allow_nan=False)

    def _repr_svg_(self) -> str | None:
        """The tree, with each phrase's confidence."""
        from cgilightning.display.svg import draw

        if self.tree is None:
            return None
        if self.log_probability is None:
            return draw(self.tree, "no derivation")
        confidences = (f" ({span.confidence:.0%})" for span in self.spans)
        return draw(self.tree, f"log P(sentence) = {self.log_probability:.2f}", confidences)

    def _repr_html_(self) -> str | None:
        return side_by_side([self, *(self.k_best or ())])


def _rounded(number: float | None) -> float | None:
    return None if number is None else round(number, _DECIMALS)


def if_derived(log_probability: float) -> float | None:
    return float(log_probability) if math.isfinite(log_probability) else None
