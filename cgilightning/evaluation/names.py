"""Scores that see what the categories say: phrases' names, words' categories, and heads.

Each scoring function gives scores by their keys. Under `trivial` are the same scores of rules
that learn nothing. A score that the gold annotation or the parses cannot support is absent.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import compress

import numpy as np

from cgilightning.categories.algebra import Category, Functor, category_of, is_modifier, tree_label
from cgilightning.categories.dependencies import NP, VERB_PHRASES, application
from cgilightning.corpus.labels import base_label
from cgilightning.corpus.spelling import normalise
from cgilightning.errors import UserError
from cgilightning.evaluation.protocols import (
    Scores,
    bracket_scores,
    homogeneity_and_v_measure,
    ratio,
)
from cgilightning.evaluation.spans import Forest, Integers, Mask, Spans, heads_without, renumbering

PHRASE_NAMES = ("NP", "VP", "PP", "S")
# Of the gold tags that `by_tag` lists, and of the categories that it lists for each.
TAGS_LISTED, CATEGORIES_LISTED = 50, 5

Renaming = Mapping[str, str]

_CCG_FEATURE = re.compile(r"\b(s|np|n):\w+", re.IGNORECASE)
_CCG_FUNCTOR = re.compile(r"(?:S|NP|N|PP)[/\\]")


def read_renaming(pairs: Renaming | Sequence[str]) -> Renaming:
    """From entries such as `sn=NP`."""
    if isinstance(pairs, Mapping):
        return pairs
    renaming = {}
    for pair in [pairs] if isinstance(pairs, str) else pairs:
        old, _, new = pair.rpartition("=")
        if not old or not new:
            raise UserError(f"a gold label is renamed as OLD=NEW, such as sn=NP, not {pair!r}")
        renaming[old] = new
    return renaming


@lru_cache(maxsize=2**16)
def _plain(label: str) -> str:
    """A label without function tags, or a category without features, spelled as in our trees."""
    if "/" in label or "\\" in label or "[" in label or _CCG_FEATURE.search(label):
        return tree_label(category_of(_CCG_FEATURE.sub(r"\1", label).upper()))
    return base_label(label)


def _renamed(label: str, renaming: Renaming) -> str:
    return renaming.get(label) or renaming.get(plain := _plain(label), plain)


def absent_labels(forest: Forest, renaming: Renaming) -> list[str]:
    """Those that are to be renamed, but label nothing."""
    labels = {leaf.label for leaf in forest.leaves}.union(forest.nodes.names) if renaming else set()
    return sorted(renaming.keys() - labels - set(map(_plain, labels)))


def named_phrases(forest: Forest, ignored: Mask, renaming: Renaming) -> dict[str, Integers]:
    """For each of `PHRASE_NAMES`, a key for each phrase that has the name."""
    nodes = forest.nodes
    labels = [_renamed(label, renaming) for label in nodes.names]
    categories = list(map(category_of, labels))
    names = [
        "VP" if category in VERB_PHRASES else label
        for label, category in zip(labels, categories, strict=True)
    ]
    has_name = {name: (np.array(names, str) == name)[nodes.label] for name in PHRASE_NAMES}
    modifiers = np.flatnonzero(np.array(list(map(is_modifier, categories)), bool)[nodes.label])
    if len(modifiers):
        has_name["PP"][modifiers] = _take_noun_phrases(forest, modifiers)
    return {name: phrase_keys(nodes[mask], forest, ignored) for name, mask in has_name.items()}


def _take_noun_phrases(forest: Forest, chosen: Integers) -> list[bool]:
    """Whether each of these nodes is a functor applied to an NP."""
    found = []
    for node in chosen.tolist():
        left, *others = forest.branches[node].children
        applied = application(left.label, others[0].label) if len(others) == 1 else None
        found.append(applied is not None and applied.functor.argument == NP)
    return found


def phrase_keys(spans: Spans, forest: Forest, ignored: Mask) -> Integers:
    """The distinct spans of two or more words, whole sentences apart, without punctuation."""
    spans = spans.without_tokens(ignored).phrases()
    spans = spans[~spans.is_whole_sentence(renumbering(ignored)[forest.bounds])]
    return (spans.start << 32) | spans.end


def phrase_scores(
    gold: Mapping[str, Integers], predicted: Mapping[str, Integers], trivial: Mapping[str, Integers]
) -> Scores:
    """F1 by name. A trivial rule gives the name to every one of its phrases."""

    def compared(expected: Integers, found: Integers) -> Scores:
        matched = len(np.intersect1d(expected, found, assume_unique=True))
        counts = {"gold": len(expected), "predicted": len(found)}
        return bracket_scores(matched, len(expected), len(found)) | counts

    by_name = {name: compared(keys, predicted[name]) for name, keys in gold.items() if len(keys)}
    if not by_name:
        return {}
    return {
        **{f"{name.lower()}_f1": scores["f1"] for name, scores in by_name.items()},
        "by_name": by_name,
        "trivial": {
            f"{name.lower()}_f1": {
                rule: compared(gold[name], keys)["f1"] for rule, keys in trivial.items()
            }
            for name in by_name
        },
    }


def _numbered(values: Sequence[str], rename: Mapping[str, str]) -> tuple[Integers, list[str]]:
    """Each value's number once it is renamed, and the new names, the commonest first."""
    counts: Counter[str] = Counter()
    for value, count in Counter(values).items():
        counts[rename[value]] += count
    number = {name: rank for rank, (name, _) in enumerate(counts.most_common())}
    of_value = {value: number[name] for value, name in rename.items()}
    return np.fromiter(map(of_value.__getitem__, values), np.int64, len(values)), list(number)


def _leaf_labels(forest: Forest, ignored: Mask, renaming: Renaming) -> tuple[Integers, list[str]]:
    labels = [leaf.label for leaf in compress(forest.leaves, (~ignored).tolist())]
    names = {label: _renamed(label, renaming) for label in set(labels)}
    if _are_ccg(names.values()):
        names = {label: name.upper() for label, name in names.items()}
    return _numbered(labels, names)


def _are_ccg(names: Iterable[str]) -> bool:
    return any(map(_CCG_FUNCTOR.match, names))


def word_scores(gold: Forest, predicted: Forest, ignored: Mask, renaming: Renaming) -> Scores:
    """Unrefined lexical categories against gold tags, which may be a CCG bank's categories."""
    tag, tags = _leaf_labels(gold, ignored, renaming)
    if len(tags) < 2:
        return {}
    category, categories = _leaf_labels(predicted, ignored, {})
    words = list(compress(gold.words, (~ignored).tolist()))
    word, _ = _numbered(words, {word: normalise(word) for word in set(words)})
    rules = {
        "one_category": np.zeros_like(tag),
        "commonest_words": np.minimum(word, len(categories) - 1),
    }
    scores: Scores = {
        "many_to_one": _many_to_one(tag, category),
        "tag_v_measure": homogeneity_and_v_measure(tag, category)[1],
        "lexical_categories": len(categories),
        "by_tag": {
            name: _shares(category[tag == number], categories)
            for number, name in enumerate(tags[:TAGS_LISTED])
        },
        "trivial": {
            "many_to_one": {rule: _many_to_one(tag, found) for rule, found in rules.items()},
            "tag_v_measure": {
                rule: homogeneity_and_v_measure(tag, found)[1] for rule, found in rules.items()
            },
        },
    }
    if _are_ccg(tags) and _are_ccg(categories):
        same_tag = np.array([tags.index(name) if name in tags else -1 for name in categories])
        scores["exact_category"] = float(np.mean(same_tag[category] == tag))
        scores["trivial"]["exact_category"] = {"one_category": float(np.mean(tag == 0))}
    return scores


def _many_to_one(tag: Integers, category: Integers) -> float:
    """The accuracy if each category stands for the tag that it meets most."""
    pairs, counts = np.unique_counts((category << 32) | tag)
    best = np.zeros(category.max() + 1, np.int64)
    np.maximum.at(best, pairs >> 32, counts)
    return float(best.sum() / len(tag))


def _shares(category: Integers, names: list[str]) -> Scores:
    numbers, counts = np.unique_counts(category)
    own = Counter({names[n]: count for n, count in zip(numbers, counts.tolist(), strict=True)})
    yields: Counter[str] = Counter()
    for name, count in own.items():
        yields[tree_label(_before_last_argument(category_of(name)))] += count

    def listed(counts: Counter[str]) -> dict[str, float]:
        return {name: n / len(category) for name, n in counts.most_common(CATEGORIES_LISTED)}

    return {"words": len(category), "categories": listed(own), "yields": listed(yields)}


def _before_last_argument(category: Category) -> Category:
    while isinstance(category, Functor) and isinstance(category.result, Functor):
        category = category.result
    return category


def attachment_scores(gold: Forest, predicted: Forest, ignored: Mask) -> Scores:
    """The share of words with the right head; and the same, if either end may be the head."""
    if gold.heads is None or predicted.heads is None:
        return {}
    expected, bounds = heads_without(gold.heads, ignored), renumbering(ignored)[gold.bounds]
    word = np.arange(len(expected))

    def scores(heads: Integers) -> dict[str, float]:
        is_right = heads == expected
        is_reversed = (heads >= 0) & (expected[heads] == word)
        return {
            "directed_attachment": ratio(int(is_right.sum()), len(word)),
            "undirected_attachment": ratio(int((is_right | is_reversed).sum()), len(word)),
        }

    own = scores(heads_without(predicted.heads, ignored))
    rules = {
        "next_word": scores(np.where(np.isin(word + 1, bounds), -1, word + 1)),
        "previous_word": scores(np.where(np.isin(word, bounds), -1, word - 1)),
    }
    return own | {"trivial": {key: {rule: rules[rule][key] for rule in rules} for key in own}}
