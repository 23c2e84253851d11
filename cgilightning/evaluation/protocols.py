"""The two protocols for unlabelled spans. Each prepares the gold side once."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from cgilightning.corpus.labels import NO_TAG, ROOT_LABELS, base_label
from cgilightning.evaluation.spans import Forest, Integers, Mask, Spans, renumbering, sentence_of

Scores = dict[str, Any]


def ratio(part: float, whole: float) -> float:
    return part / whole if whole else 0.0


def bracket_scores(matched: int, gold: int, predicted: int) -> Scores:
    return {
        "recall": ratio(matched, gold),
        "precision": ratio(matched, predicted),
        "f1": ratio(2 * matched, gold + predicted),
    }


def homogeneity_and_v_measure(gold: Integers, induced: Integers) -> tuple[float, float]:
    """Rosenberg and Hirschberg's (2007). Homogeneity is 1 - H(gold | induced) / H(gold).

    With no pairs, both measures are 0.
    """
    if not len(gold):
        return 0.0, 0.0
    gold_entropy, induced_entropy = _entropy(gold), _entropy(induced)
    information = gold_entropy + induced_entropy - _entropy((gold << 32) | induced)

    def explained(entropy: float) -> float:
        return min(max(information / entropy, 0.0), 1.0) if entropy else 1.0

    return explained(gold_entropy), explained((gold_entropy + induced_entropy) / 2)


def _entropy(labels: Integers) -> float:
    shares = np.unique_counts(labels).counts / len(labels)
    return float(-(shares * np.log(shares)).sum())


class SpanProtocol(ABC):
    """Matches spans by position and pools the counts over the corpus."""

    def __init__(self, gold: Forest, ignored: Mask) -> None:
        self.ignored = ignored
        self.bounds = renumbering(ignored)[gold.bounds]
        self.sentences = len(self.bounds) - 1
        spans = self.counted(gold.phrases)
        bases = [base_label(name) or "ROOT" for name in spans.names]
        names, renamed = np.unique(bases, return_inverse=True)
        labelled = set(names[renamed[np.unique(spans.label)]]) - ROOT_LABELS != {NO_TAG}
        self.gold = Spans(spans.start, spans.end, renamed[spans.label], names.tolist(), labelled)
        self.gold_keys = _keys(self.gold)

    @abstractmethod
    def counted(self, phrases: Spans) -> Spans:
        """The spans that this protocol compares."""

    @abstractmethod
    def own_scores(self, predicted: Spans, found: Spans, matches: Spans) -> Scores:
        """Further scores, given the gold spans found and the predicted span paired with each."""

    def score(self, phrases: Spans) -> Scores:
        predicted = self.counted(phrases)
        _, in_gold, in_predicted = np.intersect1d(
            self.gold_keys, _keys(predicted), assume_unique=True, return_indices=True
        )
        found = self.gold[in_gold]
        totals = np.bincount(self.gold.label)
        hits = np.bincount(found.label, minlength=len(totals))
        return {
            **bracket_scores(len(found), len(self.gold), len(predicted)),
            **self.own_scores(predicted, found, predicted[in_predicted]),
            "recall_by_label": {
                self.gold.names[label]: float(hits[label] / totals[label])
                for label in np.argsort(-totals, kind="stable")
                if totals[label]
            },
        }


def _keys(spans: Spans) -> Integers:
    """Equal for the nth outermost copies of one span, which turns multisets into sets."""
    # Widths and repeats are both below the sentence's length; 2^18 leaves 2^27 for the corpus.
    return (spans.start << 36) | ((spans.end - spans.start) << 18) | spans.repeats()


class PaperProtocol(SpanProtocol):
    """Clark and Schuler (2024): punctuation goes last, and the spans it leaves equal all count."""

    def counted(self, phrases: Spans) -> Spans:
        return phrases.without_tokens(self.ignored)

    def own_scores(self, predicted: Spans, found: Spans, matches: Spans) -> Scores:
        if not predicted.labelled:
            return {}
        labels = {"labels": len(np.unique(predicted.label))}
        if not self.gold.labelled:  # any labels at all would be perfectly homogeneous
            return labels
        homogeneity, v_measure = homogeneity_and_v_measure(found.label, matches.label)
        return {
            "homogeneity": homogeneity,
            "rh": ratio(len(found), len(self.gold)) * homogeneity,
            "v_measure": v_measure,
            **labels,
        }


class KimProtocol(SpanProtocol):
    """Kim et al. (2019): sets of spans, without punctuation, single words or whole sentences."""

    def __init__(self, gold: Forest, ignored: Mask) -> None:
        super().__init__(gold, ignored)
        self.scored = np.diff(self.bounds) > 1
        self.sentences = int(self.scored.sum())

    def counted(self, phrases: Spans) -> Spans:
        spans = phrases.without_tokens(self.ignored).phrases()
        return spans[~spans.is_whole_sentence(self.bounds)]

    def own_scores(self, predicted: Spans, found: Spans, matches: Spans) -> Scores:
        total = self._by_sentence(self.gold) + self._by_sentence(predicted)
        f1 = np.where(total > 0, 2 * self._by_sentence(found) / np.maximum(total, 1), 1.0)
        return {"sentence_f1": ratio(float(f1.sum()), self.sentences)}

    def _by_sentence(self, spans: Spans) -> Integers:
        sentence = sentence_of(spans.start, self.bounds)
        return np.bincount(sentence, minlength=len(self.scored))[self.scored]
