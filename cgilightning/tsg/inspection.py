"""What a run learned: as data, as text for reading, as a whole grammar, and as samples."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np

from cgilightning.corpus.spelling import normalise
from cgilightning.corpus.tree import Tree
from cgilightning.errors import UserError
from cgilightning.grammars import DEFAULT_TOP
from cgilightning.runs.folder import RunFolder
from cgilightning.settings import check_at_least
from cgilightning.tsg.grammar.backbone import ABSENT, PART, Rule, restore
from cgilightning.tsg.grammar.fragments import Shape
from cgilightning.tsg.grammar.refined import Grammar
from cgilightning.tsg.storage import LINE_UP, load_grammar

# A derivation that grows beyond this many rules may never end, and is begun again.
MOST_RULES = 100_000


def symbol_name(grammar: Grammar, label: int, refinement: int) -> str:
    name = grammar.backbone.names[label]
    return f"{name}_{refinement}" if label else name


def fragment_tree(grammar: Grammar, row: int, refinement: int, flat: bool = False) -> Tree:
    """The row under this root. Frontier nodes have no children, and inner nodes no refinement.

    `flat` leaves out the inner nodes that only binarisation made.
    """
    backbone = grammar.backbone
    refinements = iter(grammar.frontiers[row].tolist())

    def build(shape: Shape, name: str) -> Tree:
        rule = backbone.rules[shape.rule]
        if rule.word:
            return Tree(name, word=rule.word)
        labels = backbone.table[shape.rule, 1:].tolist()
        children: tuple[Tree, ...] = ()
        for below, label in zip((shape.left, shape.right), labels, strict=True):
            if below:
                inner = build(below, backbone.names[label])
                children += (
                    inner.children if flat and backbone.labels[label].kind == PART else (inner,)
                )
            elif label != ABSENT:
                children += (Tree(symbol_name(grammar, label, next(refinements))),)
        for passed in reversed(rule.through):
            children = (Tree(passed or "ROOT", children),)
        return Tree(name, children)

    root = symbol_name(grammar, grammar.row_labels[row], refinement)
    return build(grammar.shapes.all[grammar.row_shapes[row]], root)


def outline(tree: Tree) -> Iterator[str]:
    """The tree a node a line, which stays aligned in any script."""
    yield tree.label if tree.word is None else f"{tree.label} {tree.word}"
    for number, child in enumerate(tree.children, 1):
        branch, stem = ("└─ ", "   ") if number == len(tree.children) else ("├─ ", "│  ")
        for depth, line in enumerate(outline(child)):
            yield (stem if depth else branch) + line


@dataclass(frozen=True)
class Refinement:
    tag: str
    symbol: str
    uses: float
    words: list[str]
    # If tags were hidden: the share of its tokens that had each tag, largest first.
    true_tags: dict[str, float]


@dataclass(frozen=True)
class Fragment:
    """A shape's commonest refinement, and the expected uses of all its refinements."""

    tree: Tree
    rules: int
    weight: float
    uses: float


@dataclass(frozen=True)
class Summary:
    symbols: int
    fragments: int
    refinements: list[Refinement]
    lexicalised: list[Fragment]
    unlexicalised: list[Fragment]
    # If tags were hidden: the share of tokens whose tag is their refinement's commonest.
    purity: float | None


def _refinements(
    grammar: Grammar, tags: list[str], tokens: np.ndarray, top: int, word: str | None
) -> list[Refinement]:
    backbone, found = grammar.backbone, []
    for label in backbone.tags:
        rules = np.flatnonzero((backbone.table[:, 0] == label) & (backbone.counts > 0))
        if word is not None:
            rules = rules[[_spells(backbone.rules[rule], word) for rule in rules]]
        for refinement in range(grammar.sizes[label] if len(rules) else 0):
            counts = grammar.counts[grammar.first_rows[rules], refinement]
            best = rules[np.argsort(-counts, kind="stable")[:top]]
            shares = tokens[:, refinement] / max(tokens[:, refinement].sum(), 1e-9) if tags else []
            found.append(
                Refinement(
                    tag=backbone.names[label],
                    symbol=symbol_name(grammar, label, refinement),
                    uses=float(counts.sum()),
                    words=[backbone.rules[rule].word for rule in best],
                    true_tags={tags[at]: float(shares[at]) for at in np.argsort(shares)[::-1]},
                )
            )
    return found


def _spells(rule: Rule, word: str) -> bool:
    return normalise(rule.word) == normalise(word)


def _uses_with_label(grammar: Grammar, label: str) -> np.ndarray:
    """`grammar.counts`, but 0 for the rows and roots that do not hold the label or refinement."""
    backbone, shapes = grammar.backbone, grammar.shapes
    is_named = np.array(
        [
            label in (own.name, name)
            for own, name in zip(backbone.labels, backbone.names, strict=True)
        ]
    )
    in_rule = np.append(is_named, False)[backbone.table].any(axis=1)
    in_rule |= [label in rule.through for rule in backbone.rules]
    if in_rule.any():
        in_shape = np.array([any(in_rule[part.rule] for part in s.parts()) for s in shapes.all])
        return grammar.counts * in_shape[grammar.row_shapes, None]
    is_symbol = np.zeros(grammar.totals.shape, bool)
    for number, size in enumerate(grammar.sizes):
        is_symbol[number, :size] = [symbol_name(grammar, number, r) == label for r in range(size)]
    if not is_symbol.any():
        raise UserError(f"the grammar has no label {label}; give one such as NP or NP_3")
    on_frontier = is_symbol[shapes.frontiers[grammar.row_shapes], grammar.frontiers].any(axis=1)
    return grammar.counts * (is_symbol[grammar.row_labels] | on_frontier[:, None])


def _fragments(grammar: Grammar, label: str | None, word: str | None) -> Iterator[Fragment]:
    uses = grammar.counts if label is None else _uses_with_label(grammar, label)
    for shape in np.unique(grammar.row_shapes[grammar.is_fragment & uses.any(axis=1)]):
        rules = (grammar.backbone.rules[part.rule] for part in grammar.shapes.all[shape].parts())
        if word is not None and not any(_spells(rule, word) for rule in rules):
            continue
        rows = grammar.rows(shape)
        counts = uses[rows]
        row, refinement = divmod(int(counts.argmax()), counts.shape[1])
        yield Fragment(
            tree=fragment_tree(grammar, rows.start + row, refinement, flat=True),
            rules=grammar.shapes.all[shape].size(),
            weight=float(grammar.weights[rows][row, refinement]),
            uses=float(counts.sum()),
        )


def summarise(
    folder: RunFolder, top: int = DEFAULT_TOP, label: str | None = None, word: str | None = None
) -> Summary:
    """`top` words for each refinement of a tag, and `top` fragments of each kind.

    A `label`, such as `NP` or `NP_3`, or a `word` keeps only those that hold it.
    """
    check_at_least(1, top=top)
    grammar = load_grammar(folder)
    line_up = folder.read_json(LINE_UP) if (folder.path / LINE_UP).exists() else {}
    tokens = np.array(list(line_up.values()))
    fragments = sorted(_fragments(grammar, label, word), key=lambda fragment: -fragment.uses)
    refinements = _refinements(grammar, list(line_up), tokens, top, word)
    return Summary(
        symbols=int(grammar.sizes[1:].sum()),
        fragments=int(grammar.is_fragment.sum()),
        refinements=[one for one in refinements if label in (None, one.tag, one.symbol)],
        lexicalised=[fragment for fragment in fragments if fragment.tree.words()][:top],
        unlexicalised=[fragment for fragment in fragments if not fragment.tree.words()][:top],
        purity=float(tokens.max(axis=0).sum() / tokens.sum()) if tokens.any() else None,
    )


def describe(
    folder: RunFolder, top: int = DEFAULT_TOP, label: str | None = None, word: str | None = None
) -> str:
    """The commonest refinements and fragments, a line each. A search draws its fragments."""
    summary, is_search = summarise(folder, top, label, word), (label, word) != (None, None)
    lines = [f"{summary.symbols} symbols, {summary.fragments} fragments of more than one rule"]
    ranked = sorted(summary.refinements, key=lambda refinement: -refinement.uses)
    shown = ranked if label is not None else ranked[: 2 * top]
    if shown:
        lines += ["", f"Refinements of tags ({len(shown)} of {len(ranked)}): uses and top words"]
    width = max((len(refinement.symbol) for refinement in shown), default=0)
    for refinement in shown:
        words = " ".join(refinement.words)
        lines.append(f"  {refinement.symbol:<{width}} {refinement.uses:8.0f}  {words}")
    if shown and summary.purity is not None:
        lines += ["", f"Line-up with the hidden tags (purity {summary.purity:.1%})"]
        for refinement in shown:
            shares = [f"{tag} {share:.0%}" for tag, share in refinement.true_tags.items()]
            lines.append(f"  {refinement.symbol:<{width}}  {'  '.join(shares[:3])}")
    kinds = {"lexicalised": summary.lexicalised}
    if word is None:
        kinds["unlexicalised"] = summary.unlexicalised
    for kind, fragments in kinds.items():
        lines += ["", f"Top {kind} fragments{'' if fragments else ': none'}"]
        for fragment in fragments:
            if is_search:
                root, *below = outline(fragment.tree)
                note = f"({fragment.uses:.0f} uses, weight {fragment.weight:.3g})"
                lines += ["", f"  {root}    {note}", *(f"  {line}" for line in below)]
            else:
                lines.append(f"  {fragment.uses:8.0f}  {fragment.tree}")
    return "\n".join(lines)


def export(folder: RunFolder) -> str:
    """The whole grammar: a weight, a tab and a bracketed fragment on each line, sorted by root."""
    grammar = load_grammar(folder)
    lines = []
    for label, size in enumerate(grammar.sizes.tolist()):
        rows = np.flatnonzero((grammar.row_labels == label) & grammar.counts.any(axis=1))
        skipped = len(f"({symbol_name(grammar, label, 0)}")
        bodies = [str(fragment_tree(grammar, row, 0))[skipped:] for row in rows.tolist()]
        for refinement in range(size):
            root, weights = (
                symbol_name(grammar, label, refinement),
                grammar.weights[rows, refinement],
            )
            order = np.argsort(-weights, kind="stable")
            lines += [f"{weights[at]:.6g}\t({root}{bodies[at]}" for at in order]
    return "\n".join(lines)


def sample(folder: RunFolder, count: int, seed: int = 0) -> list[Tree]:
    """Trees drawn from the grammar, in the treebank's own labels."""
    check_at_least(0, count=count, seed=seed)
    return list(sample_trees(load_grammar(folder), count, seed))


def sample_trees(grammar: Grammar, count: int, seed: int) -> Iterator[Tree]:
    backbone, random = grammar.backbone, np.random.default_rng(seed)

    @cache
    def choices(label: int, refinement: int) -> tuple[np.ndarray, np.ndarray]:
        rows = np.flatnonzero(grammar.row_labels == label)
        return rows, np.cumsum(grammar.counts[rows, refinement])

    def substitute(label: int, refinement: int) -> list[Rule | tuple[int, int]]:
        """A random fragment's rules and frontier symbols, parents first."""
        rows, cumulative = choices(label, refinement)
        row = rows[np.searchsorted(cumulative, random.random() * cumulative[-1], side="right")]
        refinements = iter(grammar.frontiers[row].tolist())

        def flatten(shape: Shape) -> list[Rule | tuple[int, int]]:
            items: list[Rule | tuple[int, int]] = [backbone.rules[shape.rule]]
            labels = backbone.table[shape.rule, 1:].tolist()
            for below, child in zip((shape.left, shape.right), labels, strict=True):
                if child != ABSENT:
                    items += flatten(below) if below else [(child, next(refinements))]
            return items

        return flatten(grammar.shapes.all[grammar.row_shapes[row]])

    while count > 0:
        rules: list[Rule] = []
        pending = substitute(0, 0)[::-1]
        while pending and len(rules) < MOST_RULES:
            item = pending.pop()
            if isinstance(item, Rule):
                rules.append(item)
            else:
                pending += substitute(*item)[::-1]
        if not pending:
            count -= 1
            yield restore(rules, [rule.word for rule in rules if rule.word])
