"""Labelled brackets, counted as evalb (Sekine and Collins) counts them, and its parameters."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import Path

from cgilightning.corpus.labels import NO_TAG, ROOT_LABELS, base_label
from cgilightning.corpus.spelling import normalise
from cgilightning.corpus.tree import Tree
from cgilightning.display.progress import tracked
from cgilightning.errors import UserError
from cgilightning.evaluation.protocols import Scores, bracket_scores, ratio

logger = logging.getLogger(__name__)

Bracket = tuple[int, int, str]


@dataclass
class Parameters:
    """The defaults are those of evalb given an empty file."""

    labelled: bool = True
    cutoff_length: int = 40
    max_errors: int = 10
    deleted_labels: set[str] = field(default_factory=set)
    deleted_for_length: set[str] = field(default_factory=set)
    equal_labels: list[tuple[str, str]] = field(default_factory=list)
    equal_words: list[tuple[str, str]] = field(default_factory=list)


COLLINS = Parameters(
    deleted_labels={"TOP", "-NONE-", ",", ":", "``", "''", "."},
    deleted_for_length={"-NONE-"},
    equal_labels=[("ADVP", "PRT")],
)


def read_parameters(path: str | Path) -> Parameters:
    # Comments may be in any encoding; a damaged setting is refused below.
    lines = Path(path).read_text(encoding="utf-8-sig", errors="replace").split("\n")
    parameters = Parameters()
    for number, line in enumerate(lines, 1):
        match line.split():
            case [] | ["DEBUG" | "QUOTE_LABEL", _]:
                pass
            case [first, *_] if first.startswith("#"):
                pass
            case ["LABELED", "0" | "1" as flag]:
                parameters.labelled = flag == "1"
            case ["MAX_ERROR", count] if count.isdecimal():
                parameters.max_errors = int(count)
            case ["CUTOFF_LEN", length] if length.isdecimal():
                parameters.cutoff_length = int(length)
            case ["DELETE_LABEL", label]:
                parameters.deleted_labels.add(label)
            case ["DELETE_LABEL_FOR_LENGTH", label]:
                parameters.deleted_for_length.add(label)
            case ["EQ_LABEL", first, second]:
                parameters.equal_labels.append((first, second))
            case ["EQ_WORD", first, second]:
                parameters.equal_words.append((first, second))
            case _:
                raise UserError(f"{path}:{number}: {line.strip()[:60]!r} is no evalb parameter")
    return parameters


@dataclass
class _Sentence:
    """A tree after deletions, with equivalent words and labels spelled alike."""

    length: int
    words: list[str]
    tags: list[str]
    brackets: Counter[Bracket]


class _Rules:
    def __init__(self, parameters: Parameters) -> None:
        self.parameters = parameters
        self.labels = _representatives(parameters.equal_labels)
        self.words = _representatives(
            (normalise(a), normalise(b)) for a, b in parameters.equal_words
        )

    def apply(self, tree: Tree) -> _Sentence:
        deleted = self.parameters.deleted_labels
        leaves = tree.preterminals()
        kept = [leaf for leaf in leaves if leaf.label not in deleted]
        position = [0, *accumulate(leaf.label not in deleted for leaf in leaves)]
        brackets: Counter[Bracket] = Counter()
        for start, end, node in tree.spans():
            label = base_label(node.label)
            if label in deleted or (node is tree and label in ROOT_LABELS):
                continue
            if position[start] < position[end]:
                label = self.labels.get(label, label) if self.parameters.labelled else ""
                brackets[position[start], position[end], label] += 1
        words = [normalise(leaf.word or "") for leaf in kept]
        return _Sentence(
            sum(leaf.label not in self.parameters.deleted_for_length for leaf in leaves),
            [self.words.get(word, word) for word in words],
            [self.labels.get(leaf.label, leaf.label) for leaf in kept],
            brackets,
        )


def _representatives(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    """One name for all the names that the pairs make equivalent."""
    names: dict[str, str] = {}
    for first, second in pairs:
        kept, merged = names.setdefault(first, first), names.setdefault(second, second)
        names = {name: kept if chosen == merged else chosen for name, chosen in names.items()}
    return names


def score_brackets(
    gold: Sequence[Tree], predicted: Sequence[Tree | None], parameters: Parameters
) -> Scores:
    """Sentences without a parse (None), or whose words differ, are left out, if they are few."""
    if len(gold) != len(predicted):
        raise UserError(
            "gold trees and parses do not line up: "
            f"there are {len(gold):,} gold trees but {len(predicted):,} parses"
        )
    rules = _Rules(parameters)
    everything: Counter[str] = Counter()
    within_cutoff: Counter[str] = Counter()
    gold_labels: Counter[str] = Counter()
    found_labels: Counter[str] = Counter()
    left_out = []
    pairs = tracked(zip(gold, predicted, strict=True), "scoring", total=len(gold))
    for number, (gold_tree, tree) in enumerate(pairs, 1):
        expected, parse = rules.apply(gold_tree), rules.apply(tree or Tree(""))
        if parse.words and parse.words == expected.words:
            found = expected.brackets & parse.brackets
            counts = _counts(expected, parse, found.total())
            gold_labels.update(label for _, _, label in expected.brackets.elements())
            found_labels.update(label for _, _, label in found.elements())
        else:
            counts = {"errors" if parse.words else "skipped": 1}
            left_out.append(number)
        everything.update(counts)
        if expected.length <= parameters.cutoff_length:
            within_cutoff.update(counts)
    if left_out:
        _tell_of_left_out(left_out, everything, parameters.max_errors)
    if gold_labels.keys() == {NO_TAG}:
        raise UserError(
            "the gold trees have no labels for evalb to compare; use --protocol kim, "
            "or a parameter file that says LABELED 0"
        )
    return {
        "protocol": "evalb",
        **_scores(everything),
        "cutoff_length": parameters.cutoff_length,
        "within_cutoff": _scores(within_cutoff),
        "recall_by_label": {
            label: found_labels[label] / count
            for label, count in gold_labels.most_common()
            if label
        },
    }


def _tell_of_left_out(numbers: list[int], counts: Counter[str], max_errors: int) -> None:
    """A notice, or a refusal where scores of the rest would not be scores of the corpus."""
    total = counts["sentences"] + len(numbers)
    account = (
        f"{len(numbers):,} of {total:,} sentences: {counts['errors']:,} with other words than the "
        f"gold tree's, {counts['skipped']:,} with no parse or no words. Their numbers: "
        + ", ".join(map(str, numbers[:10]))
        + (", ..." if numbers[10:] else "")
    )
    if 3 * len(numbers) > total or len(numbers) > max(max_errors, total / 20):
        raise UserError(
            f"no score, since evalb would leave out {account}. It deletes punctuation by each "
            "tree's own tags; --protocol kim or paper goes by the gold tags"
        )
    logger.warning("Left out %s", account)


def _counts(gold: _Sentence, parse: _Sentence, matched: int) -> dict[str, int]:
    crossing = sum(
        any(
            start < left < end < right or left < start < right < end
            for left, right, _ in gold.brackets
        )
        for start, end, _ in parse.brackets.elements()
    )
    return {
        "sentences": 1,
        "matched": matched,
        "gold": gold.brackets.total(),
        "predicted": parse.brackets.total(),
        "complete": gold.brackets == parse.brackets,
        "crossing": crossing,
        "no_crossing": crossing == 0,
        "two_or_less_crossing": crossing <= 2,
        "words": len(gold.words),
        "right_tags": sum(a == b for a, b in zip(gold.tags, parse.tags, strict=True)),
    }


def _scores(counts: Counter[str]) -> Scores:
    sentences = counts["sentences"]
    return {
        "sentences": sentences,
        "errors": counts["errors"],
        "skipped": counts["skipped"],
        **bracket_scores(counts["matched"], counts["gold"], counts["predicted"]),
        "complete_match": ratio(counts["complete"], sentences),
        "average_crossing": ratio(counts["crossing"], sentences),
        "no_crossing": ratio(counts["no_crossing"], sentences),
        "two_or_less_crossing": ratio(counts["two_or_less_crossing"], sentences),
        "tagging_accuracy": ratio(counts["right_tags"], counts["words"]),
    }
