"""Parsing with one learned grammar, or with several as an ensemble."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import repeat
from typing import TYPE_CHECKING

import numpy as np

from cgilightning.chart.batch import Derivations, Posterior, by_node, cell, node_starts, pieces
from cgilightning.corpus.labels import NO_PARSE
from cgilightning.corpus.tree import Tree, collector_paused
from cgilightning.corpus.vocabulary import numbered
from cgilightning.display.progress import tracked
from cgilightning.errors import UserError
from cgilightning.grammars import DECODERS, MAX_K_BEST
from cgilightning.grammars.analysis import Analysis, ScoredTree, Span, if_derived
from cgilightning.grammars.categorial import CategorialGrammar
from cgilightning.grammars.consensus import labelled, likeliest_brackets, uncrossed
from cgilightning.grammars.decoding import chunks, minimum_risk
from cgilightning.grammars.kind import Bracketed, SentenceParser, Sentences
from cgilightning.grammars.parses import Parses, trees_of

if TYPE_CHECKING:
    from cgilightning.grammars.learned import Learned, Reading


def _are_bracketed(sentences: Sentences) -> bool:
    return len(sentences) > 0 and isinstance(sentences[0], Bracketed)


class Parser(SentenceParser):
    """An ensemble averages its members' span probabilities. The first supplies the labels."""

    stand_in = f"one flat phrase labelled {NO_PARSE}"
    keeps_brackets = True

    def __init__(self, members: Sequence[Learned], decoder: str | None = None) -> None:
        if decoder not in (None, *DECODERS):
            raise UserError(f"unknown decoder {decoder!r}: choose from {', '.join(DECODERS)}")
        if len(members) > 1 and decoder == "viterbi":
            raise UserError("an ensemble has no likeliest derivation: use the mbr decoder")
        self.members = members
        self.is_categorial = isinstance(members[0].grammar, CategorialGrammar)
        self.decoder = decoder or ("mbr" if len(members) > 1 else members[0].decoder)

    def parse(self, sentences: Sentences) -> list[Tree]:
        with collector_paused():
            return list(self.parses(sentences))

    def lines(self, sentences: Sentences) -> Iterator[str]:
        return self.parses(sentences).lines()

    def parses(self, sentences: Sentences) -> Parses:
        return self._parse(sentences, with_likelihoods=False)[0]

    def parse_with_likelihoods(self, sentences: Sentences) -> tuple[Parses, np.ndarray]:
        """The trees of `parse`, and each sentence's log probability, or -inf if it has none."""
        return self._parse(sentences, with_likelihoods=True)

    def check_k_best(self, k: int | None) -> None:
        if k is not None and not 1 <= k <= MAX_K_BEST:
            raise UserError(f"k-best must lie between 1 and {MAX_K_BEST:,}, not {k}")
        if k is not None and len(self.members) > 1:
            raise UserError("an ensemble has no likeliest derivations: ask one run for its k best")

    def analyse(self, sentences: Sentences, k_best: int | None = None) -> Iterator[Analysis]:
        for chunk in chunks(sentences):
            yield from self._analyse(chunk, k_best)

    def _parse(self, sentences: Sentences, with_likelihoods: bool) -> tuple[Parses, np.ndarray]:
        """A sentence that is repeated is parsed once."""
        keys = range(len(sentences)) if _are_bracketed(sentences) else map(tuple, sentences)
        copy_of = numbered(keys)[0]
        distinct = [sentences[n] for n in np.unique(copy_of, return_index=True)[1].tolist()]
        log_weights, nodes, likelihoods = [np.zeros(0)], [np.zeros((0, 3), np.int32)], list[float]()
        for chunk in chunks(tracked(distinct, "parsing")):
            reading, posterior = self._read(chunk), None
            if with_likelihoods or self.decoder != "viterbi":
                posterior = self._posterior(reading)
            if with_likelihoods and posterior:
                likelihoods += (posterior.log_likelihood + reading.log_scales()).tolist()
            found = self._decode(reading, posterior)
            log_weights.append(found.log_weight)
            nodes.append(found.nodes.astype(np.int32))
        found = Derivations(np.concatenate(log_weights), np.concatenate(nodes))
        found = Parses(distinct, found, []).take(copy_of.tolist()).found
        by_sentence = np.array(likelihoods)[copy_of] if with_likelihoods else np.zeros(0)
        return self._counted(sentences, found), by_sentence

    def _read(self, sentences: Sentences) -> Reading:
        reading = self.members[0].read(sentences)
        return reading._replace(grammar=reading.grammar.keeping_emissions(reading.batch))

    def _counted(self, sentences: Sentences, found: Derivations) -> Parses:
        """The parses, with those that are no derivations added to `underived`."""
        parses = Parses(sentences, found, self.members[0].grammar.labels)
        is_underived = np.isinf(found.log_weight) if _are_bracketed(sentences) else parses.is_flat
        self.underived += int(is_underived.sum())
        return parses

    def _posterior(self, reading: Reading) -> Posterior:
        """The first member's likelihoods, and the mean marginals of the members with a parse."""
        own = reading.grammar.posterior(reading.batch)
        marginals, voters = own.span_marginals, np.isfinite(own.log_likelihood).astype(int)
        for member in self.members[1:]:
            other = member.read(reading.sentences)
            posterior = other.grammar.posterior(other.batch)
            marginals = marginals + posterior.span_marginals
            voters += np.isfinite(posterior.log_likelihood)
        by_cell = np.repeat(voters.clip(min=1), np.diff(reading.batch.span_starts))
        return own._replace(span_marginals=marginals / by_cell)

    def _decode(self, reading: Reading, posterior: Posterior | None) -> Derivations:
        first, grammar, batch = self.members[0], reading.grammar, reading.batch
        is_bracketed = _are_bracketed(reading.sentences)
        allowed = uncrossed(batch, reading.sentences) if is_bracketed else True
        if len(self.members) > 1:
            return self._consensus(reading, posterior, allowed)
        if posterior is None or self.decoder == "viterbi":
            by_span = np.asarray(allowed, float) if is_bracketed else None
            found = grammar.best(batch, by_span, first.seed)
        else:
            likelihood, marginals = posterior
            found = minimum_risk(grammar, batch, marginals, first.seed, allowed, likelihood)
        if is_bracketed and len(failed := np.flatnonzero(np.isinf(found.log_weight))):
            again = first.read([reading.sentences[number] for number in failed.tolist()])
            guessed = self._consensus(again, None, uncrossed(again.batch, again.sentences))
            found.nodes[pieces(node_starts(batch), failed)] = guessed.nodes
        return found

    def _consensus(
        self, reading: Reading, posterior: Posterior | None, allowed: np.ndarray | bool
    ) -> Derivations:
        """The likeliest brackets that are allowed, whether or not any member derives them."""
        first, grammar, batch = self.members[0], reading.grammar, reading.batch
        marginals = (posterior or self._posterior(reading)).span_marginals
        brackets = likeliest_brackets(batch, marginals, first.seed, allowed)
        found = labelled(grammar, first.generation.uses, batch, brackets, first.seed)
        no_member_parses = marginals[batch.span_starts[:-1] + cell(0, batch.lengths)] == 0
        found.nodes[by_node(batch, no_member_parses)] = 0
        return found

    def _analyse(self, sentences: Sentences, k: int | None) -> Iterator[Analysis]:
        first = self.members[0]
        reading = self._read(sentences)
        posterior = self._posterior(reading)
        found = self._decode(reading, posterior)
        trees = self._counted(sentences, found)
        # The language model gives P(words), and the grammar P(tree | words).
        own, scales = posterior.log_likelihood, reading.log_scales().astype(float)
        logs = own + scales
        if self.uses_language_model:
            logs = first.log_probabilities(sentences, logs)
        np.subtract(logs, own, out=scales, where=np.isfinite(logs))
        scores = np.array([logs, found.log_weight + scales])
        lists = repeat(None) if k is None else self._k_best(reading, k, scales)
        for number, (words, tree) in enumerate(zip(sentences, trees, strict=True)):
            marginals = posterior.span_marginals[reading.batch.span_starts[number] :]
            spans = [
                Span(start, end, node.label, marginals.item(cell(start, end)))
                for start, end, node in tree.spans()
            ]
            of_sentence, of_tree = map(if_derived, scores[:, number].tolist())
            unknown = list(map(first.vocabulary.is_unknown, words))
            yield Analysis(list(words), tree, of_sentence, of_tree, spans, next(lists), unknown)

    def _k_best(self, reading: Reading, k: int, scales: np.ndarray) -> Iterator[list[ScoredTree]]:
        """Each list opens with the Viterbi decoder's tree, even where others tie with it."""
        grammar, batch, seed = reading.grammar, reading.batch, self.members[0].seed
        bests = np.split(grammar.best(batch, seed=seed).nodes, node_starts(batch)[1:-1])
        lists = grammar.k_best(batch, k, seed)
        for words, best, ranked, scale in zip(reading.sentences, bests, lists, scales, strict=True):
            others = ranked.nodes[(ranked.nodes != best).any((1, 2))]
            scores = ranked.log_weight + scale
            nodes = np.vstack([best[None], others])[: len(scores)].reshape(-1, 3)
            trees = trees_of(nodes, list(words) * len(scores), grammar.labels)
            yield list(map(ScoredTree, trees, scores.tolist()))
