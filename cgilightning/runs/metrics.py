"""What a finished run reports about one corpus."""

from __future__ import annotations

import hashlib
import logging
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import compress
from typing import Any

import numpy as np
import yaml

from cgilightning.chart.batch import children
from cgilightning.corpus.labels import NO_PARSE
from cgilightning.corpus.reader import Corpus
from cgilightning.corpus.vocabulary import Vocabulary
from cgilightning.errors import Diverged
from cgilightning.evaluation.annotation import is_annotated
from cgilightning.evaluation.kneser_ney import KneserNey
from cgilightning.evaluation.scoring import Scorer, format_summary
from cgilightning.evaluation.tables import format_perplexities
from cgilightning.grammars.categorial import CategorialGrammar
from cgilightning.grammars.decoding import chunks
from cgilightning.grammars.learned import Learned
from cgilightning.grammars.parser import Parser
from cgilightning.grammars.parses import Parses
from cgilightning.grammars.prediction.prefixes import sentence_sums
from cgilightning.runs.folder import METRICS, RunFolder

logger = logging.getLogger(__name__)

HELD_OUT = ("valid", "test")
# The corpus reader would take a word such as * for a trace, and leave it out.
_WRITTEN_WORD = re.compile(r" ([^ ()]+) ?\)")
_CLEAR, _CLEAR_NATS = 5, 0.3  # standard errors, and nats


def likelihood(learned: Learned, sentences: list[list[str]]) -> dict[str, Any]:
    """In nats, over the sentences that have a parse."""
    parts = [learned.read(chunk).log_likelihoods() for chunk in chunks(sentences)]
    return _totals(np.concatenate(parts), sentences)


def _totals(by_sentence: np.ndarray, sentences: list[list[str]]) -> dict[str, Any]:
    parsed = np.isfinite(by_sentence)
    lengths = np.array([len(sentence) for sentence in sentences])
    total = float(by_sentence[parsed].sum())
    return {
        "sentences": len(sentences),
        "tokens": int(lengths.sum()),
        "unparsed": int((~parsed).sum()),
        "log_likelihood": total,
        "perplexity": math.exp(-total / lengths[parsed].sum()) if parsed.any() else None,
    }


def stored_metrics(folder: RunFolder) -> dict[str, Any]:
    """A run's metrics. The first release left spelling out, which its parses can supply."""
    metrics = folder.read_json(METRICS)
    parts = {"parses": metrics} | {name: metrics.get(name, {}) for name in HELD_OUT}
    for name, part in parts.items():
        path = folder.path / f"{name}.trees"
        if "unknown_rate" in part or not part.get("perplexity") or not path.exists():
            continue
        vocabulary = Vocabulary(folder.read_lines("vocabulary.txt"))
        lines = folder.read_lines(path.name)
        sentences = [_WRITTEN_WORD.findall(line) for line in lines]
        parsed = compress(sentences, (not line.startswith(f"({NO_PARSE} ") for line in lines))
        spelling = [vocabulary.log_spelling(word) for words in parsed for word in words]
        part["log_likelihood"] += sum(spelling)
        part["perplexity"] = math.exp(-part["log_likelihood"] / len(spelling))
        part["unknown_rate"] = vocabulary.unknown_rate(sentences)
    return metrics


def training_sentences(folder: RunFolder) -> list[list[str]]:
    """Those that the grammar learned from, which are in its parses."""
    with folder.reading("config.yaml") as path:
        longest = yaml.safe_load(path.read_bytes())["data"]["max_length"]
    parsed = map(_WRITTEN_WORD.findall, folder.read_lines("parses.trees"))
    return [words for words in parsed if len(words) <= longest]


def fingerprint(sentences: Iterable[Sequence[str]]) -> str:
    """Depends on the words and their order, and not on the files that they came from."""
    return hashlib.sha256("\n".join(map(" ".join, sentences)).encode()).hexdigest()[:16]


def forward_share(learned: Learned, parses: Parses) -> float | None:
    """Of all function applications in the parses, those with the functor on the left."""
    if not isinstance(learned.grammar, CategorialGrammar):
        return None
    # A functor's name holds its argument's, so it is the longer of the two.
    nodes, length = parses.found.nodes, np.array(list(map(len, parses.labels)), np.int16)
    left, right = (length[nodes[rows, 2]] for rows in children(nodes)[1:])
    return float(np.mean(left > right)) if len(left) else None


def _beside_ngrams(
    by_sentence: np.ndarray,
    sentences: list[list[str]],
    vocabulary: Vocabulary,
    ngrams: Mapping[str, KneserNey],
) -> dict[str, Any]:
    """The n-grams' perplexities, and everyone's on the sentences without an unknown word.

    All leave out the sentences that the grammar cannot derive.
    """
    parsed = np.isfinite(by_sentence)
    known = parsed & np.array([not any(map(vocabulary.is_unknown, words)) for words in sentences])

    def perplexity(logs: np.ndarray, chosen: np.ndarray) -> float | None:
        return _totals(np.where(chosen, logs, -np.inf), sentences)["perplexity"]

    baselines = {}
    for name, model in ngrams.items():
        logs = sentence_sums(model.log_probabilities(sentences), sentences)
        baselines[name] = {
            "perplexity": perplexity(logs, parsed),
            "known_perplexity": perplexity(logs, known),
        }
    return {
        "known_sentences": int(known.sum()),
        "known_perplexity": perplexity(by_sentence, known),
        "ngrams": baselines,
    }


def measure(
    learned: Learned,
    corpus: Corpus,
    name: str,
    scored: Sequence[int] | None = None,
    gold_labels: Sequence[str] = (),
    ngrams: Mapping[str, KneserNey] | None = None,
) -> tuple[Parses, dict[str, Any]]:
    """A corpus's parses, and its likelihood and, where it is annotated, its scores.

    If some are `scored`, only those count, except in the likelihood of the training text.
    """
    scored = range(len(corpus.sentences)) if scored is None else scored
    trees, by_sentence = Parser([learned]).parse_with_likelihoods(corpus.sentences)
    has_phrases = np.array([len(words) > 1 for words in corpus.sentences])
    # Its log likelihood, a sum over nothing, would be 0 and beat that of every real grammar.
    if name == "train" and not np.isfinite(by_sentence[has_phrases]).any():
        raise Diverged("by its end, or the categories derive no training sentence of several words")
    counted = range(len(trees)) if name == "train" else scored
    sentences = [corpus.sentences[number] for number in counted]
    logs = learned.log_probabilities(sentences, by_sentence[np.asarray(counted)])
    metrics = _totals(logs, sentences)
    metrics["unknown_rate"] = learned.vocabulary.unknown_rate(sentences)
    if known := len(trees) - len(scored):
        metrics["given_as_known"] = known
    if ngrams:
        metrics |= _beside_ngrams(logs, sentences, learned.vocabulary, ngrams)
    metrics["forward_share"] = forward_share(learned, trees)
    if metrics["unparsed"]:
        logger.warning(
            "data.%s: the grammar derives no tree for %s sentences; each is one flat phrase "
            "labelled %s, scored but left out of the likelihood",
            *(name, f"{metrics['unparsed']:,}", NO_PARSE),
        )
    if is_annotated(corpus) and scored:
        metrics |= Scorer(corpus.take(scored), gold_labels).summary(trees.take(scored))
    return trees, metrics


def _describe_side(side: str, inferred: bool, nats: float, standard_errors: float) -> str:
    is_clear = abs(standard_errors) >= _CLEAR and abs(nats) >= _CLEAR_NATS
    evidence = (
        f"the evidence for {'right' if nats > 0 else 'left'} is {'clear' if is_clear else 'weak'} "
        f"({abs(nats):.2f} nats, {abs(standard_errors):.1f} standard errors)"
    )
    if not nats:
        evidence = "the text favours neither side"
    how = "as set" if not inferred else "inferred from the text" if nats else "by chance"
    advice = "; guide.branching sets it" if inferred and not is_clear else ""
    return f"branching: {side}, {how}; {evidence}{advice}"


def notices_of(metrics: Mapping[str, Any]) -> list[str]:
    """What a reader of a finished run's figures must know: its warnings, and a doubtful side."""
    notices = list(metrics.get("notices", []))
    side = _describe_side(**metrics["branching"]) if "branching" in metrics else ""
    if "guide.branching" in side:  # it advises that key only when the side is in doubt
        notices.append(side)
    if "sentences" in metrics and "unknown_rate" not in metrics:
        notices.append(
            "made by release 0.1: its likelihoods leave out the spelling of unknown words, "
            "and do not compare with those of later runs"
        )
    return notices


def format_metrics(metrics: dict[str, Any]) -> str:
    parts = {"train": metrics} | {name: metrics[name] for name in HELD_OUT if name in metrics}
    paragraphs = [_describe_side(**metrics["branching"])] if "branching" in metrics else []
    for name, part in parts.items():
        facts = [f"{part['sentences']:,} sentences"]
        # A language model scores only held-out text, and the two would not compare.
        if name != "train" or "language_model" not in metrics:
            facts.append(f"log likelihood {part['log_likelihood']:,.0f}")
            perplexity = "none" if part["perplexity"] is None else f"{part['perplexity']:.1f}"
            facts.append(f"perplexity {perplexity} (one seed)")
        facts.append(f"{part['unknown_rate']:.1%} unknown words")
        paragraphs.append(f"{name}: {', '.join(facts)}")
        if "given_as_known" in part:
            paragraphs[-1] += (
                f"; {part['given_as_known']:,} known sentences are left out of the scores"
            )
        if "ngrams" in part:
            paragraphs.append(format_perplexities(part))
        if scores := format_summary(part, by_label=False):
            paragraphs.append(scores)
    return "\n\n".join(paragraphs)
