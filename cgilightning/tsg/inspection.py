"""What a run learned: as data, as text for reading, as a whole grammar, and as samples."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cgilightning.corpus.tree import Tree
from cgilightning.runs.folder import RunFolder
from cgilightning.settings import check_at_least
from cgilightning.tsg.drawing import fragment_tree, outline, symbol_name
from cgilightning.tsg.grammar import Grammar
from cgilightning.tsg.sampling import sample_trees
from cgilightning.tsg.storage import LINE_UP, load_grammar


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
    grammar: Grammar, tags: list[str], tokens: np.ndarray, top: int
) -> list[Refinement]:
    backbone, found = grammar.backbone, []
    for label in backbone.tags:
        rules = np.flatnonzero((backbone.table[:, 0] == label) & (backbone.counts > 0))
        for refinement in range(grammar.sizes[label]):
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


def _fragments(grammar: Grammar) -> Iterator[Fragment]:
    for shape in np.unique(grammar.row_shapes[grammar.is_fragment]):
        rows = grammar.rows(shape)
        counts = grammar.counts[rows]
        row, refinement = divmod(int(counts.argmax()), counts.shape[1])
        yield Fragment(
            tree=fragment_tree(grammar, rows.start + row, refinement, flat=True),
            rules=grammar.shapes.all[shape].size(),
            weight=float(grammar.weights[rows][row, refinement]),
            uses=float(counts.sum()),
        )


def summarise(folder: RunFolder, top: int = 8) -> Summary:
    """`top` words for each refinement of a tag, and `top` fragments of each kind."""
    check_at_least(1, top=top)
    grammar = load_grammar(folder)
    line_up = folder.read_json(LINE_UP) if (folder.path / LINE_UP).exists() else {}
    tokens = np.array(list(line_up.values()))
    fragments = sorted(_fragments(grammar), key=lambda fragment: -fragment.uses)
    return Summary(
        symbols=int(grammar.sizes[1:].sum()),
        fragments=int(grammar.is_fragment.sum()),
        refinements=_refinements(grammar, list(line_up), tokens, top),
        lexicalised=[fragment for fragment in fragments if fragment.tree.words()][:top],
        unlexicalised=[fragment for fragment in fragments if not fragment.tree.words()][:top],
        purity=float(tokens.max(axis=0).sum() / tokens.sum()) if tokens.any() else None,
    )


def describe(folder: RunFolder, top: int = 8) -> str:
    summary = summarise(folder, top)
    lines = [f"{summary.symbols} symbols, {summary.fragments} fragments of more than one rule"]
    lines += ["", "Refinements of tags: expected uses and top words"]
    width = max(len(refinement.symbol) for refinement in summary.refinements)
    for refinement in summary.refinements:
        words = " ".join(refinement.words)
        lines.append(f"  {refinement.symbol:<{width}} {refinement.uses:8.0f}  {words}")
    if summary.purity is not None:
        lines += ["", f"Line-up with the hidden tags (purity {summary.purity:.1%})"]
        for refinement in summary.refinements:
            shares = [f"{tag} {share:.0%}" for tag, share in refinement.true_tags.items()]
            lines.append(f"  {refinement.symbol:<{width}}  {'  '.join(shares[:3])}")
    kinds = {"lexicalised": summary.lexicalised, "unlexicalised": summary.unlexicalised}
    for kind, fragments in kinds.items():
        lines += ["", f"Top {kind} fragments{'' if fragments else ': none'}"]
        for fragment in fragments:
            root, *below = outline(fragment.tree)
            lines += ["", f"  {root}    ({fragment.uses:.0f} uses, weight {fragment.weight:.3g})"]
            lines += [f"  {line}" for line in below]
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
