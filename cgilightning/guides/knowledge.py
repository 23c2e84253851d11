"""What a user knows beforehand: some trees, and the categories of some words."""

from __future__ import annotations

import logging
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import NamedTuple

from cgilightning.categories.algebra import Category, parse_category, unrefined
from cgilightning.chart.batch import cell
from cgilightning.corpus.account import Account
from cgilightning.corpus.formats.tables.columns import read_columns
from cgilightning.corpus.labels import NO_TAG
from cgilightning.corpus.options import OPTION_NAMES, ReadOptions
from cgilightning.corpus.punctuation import is_punctuation
from cgilightning.corpus.reader import iter_sentences
from cgilightning.corpus.sentence import Sentence
from cgilightning.corpus.spelling import normalise
from cgilightning.corpus.tree import Tree
from cgilightning.errors import UserError
from cgilightning.evaluation.annotation import subtrees
from cgilightning.grammars.consensus import crossing

logger = logging.getLogger(__name__)


class KnownTree(NamedTuple):
    """A sentence with some or all of its phrases. A label or a tag may be empty."""

    words: list[str]
    tags: list[str]
    phrases: list[tuple[int, int, str]]  # start, end (exclusive) and label

    @classmethod
    def of_tree(cls, tree: Tree) -> KnownTree:
        phrases = [(start, end, node.label) for start, end, node in tree.spans()]
        return cls(tree.words(), [leaf.label for leaf in tree.preterminals()], phrases)

    @classmethod
    def of(cls, sentence: Sentence) -> KnownTree:
        """From its tree, or else its dependencies, whose unbroken subtrees are phrases."""
        words, tags = sentence.words, sentence.tags or [""] * len(sentence.words)
        tree = sentence.tree
        if tree is None and sentence.heads:
            tree = subtrees(list(map(Tree, tags, [()] * len(words), words)), sentence.heads)
        return cls(words, tags, []) if tree is None else cls.of_tree(tree)


class LexiconEntry(NamedTuple):
    word: str  # normalised
    category: Category  # without refinements
    place: str  # file:line, or empty if it comes from a known tree


def sentence_key(words: Sequence[str]) -> str:
    """Equal for sentences that differ only in letter case, spacing or punctuation."""
    spoken = [word for word in words if not is_punctuation(word)]
    return normalise(" ".join(spoken or words)).replace(" ", "")


@dataclass(frozen=True)
class Knowledge:
    trees: list[KnownTree] = field(default_factory=list)
    lexicon: list[LexiconEntry] = field(default_factory=list)

    def trees_by_words(self) -> dict[tuple[str, ...], KnownTree]:
        return {tuple(tree.words): tree for tree in self.trees}

    def others_among(self, sentences: Sequence[Sequence[str]]) -> Sequence[int]:
        """The numbers of the sentences that are not known, and so may be scored."""
        if not (keys := {sentence_key(tree.words) for tree in self.trees}):
            return range(len(sentences))
        return [n for n, words in enumerate(sentences) if sentence_key(words) not in keys]

    def as_rows(self) -> Iterator[tuple[str, list[list[str]]]]:
        """The content of each file that was given, by its key."""
        if self.trees:
            yield "data.known_trees", [[*t.words, *t.tags, str(t.phrases)] for t in self.trees]
        if self.lexicon:
            yield "data.lexicon", [[entry.word, str(entry.category)] for entry in self.lexicon]

    def missing_from(self, sentences: Iterable[Sequence[str]]) -> list[list[str]]:
        """The known sentences that a text does not hold, word for word."""
        missing = self.trees_by_words()
        for words in sentences if missing else ():
            missing.pop(tuple(words), None)
        return [tree.words for tree in missing.values()]


def read_known_trees(paths: list[str], options: ReadOptions, max_length: int) -> list[KnownTree]:
    """One for each distinct sentence. The training text's `options` give both the same words."""
    if not paths:
        return []
    own = replace(options, format="auto", speakers=["all"])
    read = iter_sentences(
        paths, own, check_heads=True, brackets_are_marks=True, inherited=OPTION_NAMES
    )
    trees: dict[tuple[str, ...], KnownTree] = {}
    account = Account()
    for sentence in read:
        tree, place = KnownTree.of(sentence), f"{sentence.file}:{sentence.line}"
        if len(tree.words) > max_length:
            notice = f"{place}: left out a known tree of over {max_length} words (data.max_length)"
            account.leave_out("known trees of too many words", notice)
            continue
        if sentence.tree is None and sentence.heads is None and sentence.tags is None:
            raise UserError(f"{place}: this known sentence has no tree")
        if earlier := trees.get(tuple(tree.words)):
            crosses = crossing(len(tree.words), [phrase[:2] for phrase in tree.phrases])
            kept = [phrase for phrase in earlier.phrases if not crosses[cell(*phrase[:2])]]
            if len(kept) < len(earlier.phrases):
                notice = f"{place}: this tree crosses an earlier one of its sentence, and prevails"
                account.leave_out("crossed bracketings", notice)
            tree = tree._replace(phrases=list(dict.fromkeys([*tree.phrases, *kept])))
        trees[tuple(tree.words)] = tree
    if trees and not any(map(_says_something, trees.values())):
        raise UserError(
            f"{', '.join(paths)}: no phrase is marked; give trees, or brackets as in [the dog] runs"
        )
    account.close()
    return list(trees.values())


def _says_something(tree: KnownTree) -> bool:
    """Whether it holds more than the one flat phrase that a line of plain text gives."""
    labels = {*tree.tags, *(label for _, _, label in tree.phrases)}
    return len(tree.phrases) > 1 or not labels <= {"", NO_TAG}


def read_lexicon(
    path: str, encoding: str, sentences: Iterable[Sequence[str]]
) -> list[LexiconEntry]:
    """The entries whose words are in the sentences. The others are reported."""
    entries, words = [], set(map(normalise, set(chain.from_iterable(sentences))))
    account = Account()
    columns = [("word", "form", "token"), ("category", "cat", "categories")]
    for file, line, (word, written), _ in read_columns(path, columns, encoding):
        try:
            category = unrefined(parse_category(written))
        except UserError as error:
            raise UserError(f"{file}:{line}: {error}") from None
        if normalise(word) in words:
            entries.append(LexiconEntry(normalise(word), category, f"{file}:{line}"))
        else:
            account.leave_out("lexicon entries", f"{file}:{line}: the text lacks the word {word!r}")
    if not entries:
        raise UserError(f"{path}: the text has none of its words; give a word and then a category")
    account.close()
    return entries


def report_unusable(
    entries: Sequence[LexiconEntry], usable: Collection[Category], why: str
) -> list[LexiconEntry]:
    """Returns the other entries."""
    for entry in entries:
        if entry.place and entry.category not in usable:
            logger.warning("%s: %s cannot be used: %s", entry.place, entry.category, why)
    return [entry for entry in entries if entry.category in usable]
