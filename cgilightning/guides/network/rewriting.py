"""Rewriting a treebank's trees: common labels, verb phrases, and other word orders."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from cgilightning.corpus.punctuation import is_punctuation
from cgilightning.corpus.tree import Tree
from cgilightning.guides.network.annotation import KINDS, TAGS, Numbering

# The labels of the child that heads each kind of phrase, the likeliest first.
_HEADS = {"NP": ("NOUN", "N", "NP"), "N": ("NOUN", "N"), "PP": ("ADP",)}
_VERBAL = ("AUX", "VERB", "VP")
_SILENT_PRONOUNS = 0.7
_CASES = ("lu", "ti"), ("ka", "ne")  # invented particles for objects, and for subjects


@dataclass
class Reordering:
    """A made-up language, since the real treebanks show too few word orders.

    `first` and `last` are the kinds of phrase whose heads move to their start and to their end.
    With `particles`, the language has no articles, drops most pronouns, and marks case and tense
    by words of their own, as many head-final languages do.
    """

    first: list[str] = field(default_factory=list)
    last: list[str] = field(default_factory=list)
    particles: bool = False

    def __call__(self, tree: Tree, random: np.random.Generator) -> Tree:
        """The tree has the labels that `relabelled` gives."""
        if tree.word is not None:
            return tree
        children = [self(child, random) for child in tree.children]
        if self.particles:
            children = self._with_particles(tree.label, children, random)
        slots = [n for n, child in enumerate(children) if not is_punctuation(child.word or "")]
        heads = _heads(tree.label, {n: children[n].label for n in slots})
        if heads and tree.label in self.first + self.last:
            # What stood nearest to the head stays nearest.
            after = [n for n in slots if n > heads[0] and n not in heads]
            order = [*heads, *after, *(n for n in slots[::-1] if n < heads[0])]
            moved = [children[n] for n in (order if tree.label in self.first else order[::-1])]
            for slot, child in zip(slots, moved, strict=True):
                children[slot] = child
        return Tree(tree.label, tuple(children))

    def _with_particles(
        self, kind: str, children: list[Tree], random: np.random.Generator
    ) -> list[Tree]:
        marked: list[Tree] = []
        for child in children:
            leaves = child.preterminals() if child.label in ("NP", "PRON") else []
            is_pronoun = [leaf.label for leaf in leaves] == ["PRON"]
            if child.label == "DET" or (is_pronoun and random.random() < _SILENT_PRONOUNS):
                continue
            if leaves and kind in ("S", "VP"):
                is_subject = kind == "S" and not any(c.label in _VERBAL for c in marked)
                case = Tree("ADP", (), _CASES[is_subject][random.integers(2)])
                child = Tree("PP", (case, child) if "PP" in self.first else (child, case))
            if child.label == "VERB":
                marked.append(Tree("AUX", (), f"{child.words()[-1][-1]}a"))
            marked.append(child)
        return marked or children


def relabelled(tree: Tree, kind_of: Numbering, tag_of: Numbering) -> Tree:
    """With the names in `KINDS` and `TAGS`, or none. A bare wrapper gives way to its word."""
    if tree.word is not None:
        return Tree((*TAGS, "")[tag_of(tree.label)], (), tree.word)
    kind = (*KINDS, "")[kind_of(tree.label)]
    children = tuple(relabelled(child, kind_of, tag_of) for child in tree.children)
    if len(children) == 1 and kind in ("", "other"):
        return children[0]
    is_verb_group = kind == "other" and all(child.label in _VERBAL for child in children)
    return Tree("VERB" if is_verb_group else kind, children)


def with_verb_phrases(tree: Tree) -> Tree:
    """For flat clauses of a verb-medial language: a verb and all that follows it are a phrase.

    The first verb is left alone where the subject seems to follow it.
    """
    if tree.word is not None:
        return tree
    children = list(map(with_verb_phrases, tree.children))
    labels = [child.label for child in children]
    verbs = [number for number, label in enumerate(labels) if label in _VERBAL]
    if tree.label in ("S", "VP") and verbs:
        before = {*labels[: verbs[0]]}
        is_inverted = bool(before) and before.isdisjoint(["NP", "PRON", "CCONJ", "SCONJ"])
        for verb in reversed(verbs[is_inverted:]):
            if len(children) - verb > 1:
                children[verb:] = [Tree("VP", tuple(children[verb:]))]
    return Tree(tree.label, tuple(children))


def _heads(kind: str, labels: dict[int, str]) -> list[int]:
    if kind not in _HEADS:
        return [number for number, label in labels.items() if label in _VERBAL]
    for wanted in _HEADS[kind]:
        if found := [number for number, label in labels.items() if label == wanted]:
            return found[-1:] if wanted == "NOUN" else found[:1]
    return []
