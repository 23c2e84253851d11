"""What a latent tree substitution grammar learned: refinements, fragments and hidden tags."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from cgilightning.errors import UserError
from cgilightning.experiments.reporting.drawing import draw_matrix, draw_trees, panels
from cgilightning.experiments.reporting.grouping import Study
from cgilightning.experiments.reporting.parts import Chart, Column, Note, Part, Table, counted

if TYPE_CHECKING:
    from cgilightning.tsg.inspection import Summary

_MOST_REFINEMENTS, _MOST_TAGS = 40, 15


def fragments(study: Study) -> Iterator[Part]:
    # Imported here so that other reports do not wait for its kernels.
    from cgilightning.tsg.inspection import summarise

    for group in study.local_groups:
        run = group.likeliest()
        assert run.folder is not None
        try:
            summary = summarise(run.folder)
        except UserError as error:
            yield Note(f"The grammar of {group.name} is not shown: {error}")
            continue
        source = study.source_of(group)
        if summary.purity is not None:
            yield from _line_up(summary, group.name, source)
        kinds = {"lexicalised": summary.lexicalised, "unlexicalised": summary.unlexicalised}
        for kind, top in kinds.items():
            if not top:
                yield Note(f"{run.name} has no {kind} fragment of more than one rule.")
                continue
            titled = [(counted(round(fragment.uses), "use"), fragment.tree) for fragment in top]
            yield Chart(
                f"{kind}-{group.name}",
                f"Top {kind} fragments: {group.name}",
                "Each shape in its commonest refinement, with the expected uses of all its "
                f"refinements in the training trees. {source}",
                draw_trees(titled, level_words=False),
            )
        yield Table(
            f"refinements-{group.name}",
            f"Each refinement's top words: {group.name}",
            f"Uses are expected counts in the training trees. {source}",
            [Column("refinement"), Column("uses", ",.0f"), Column("top words")],
            [[one.symbol, one.uses, " ".join(one.words)] for one in summary.refinements],
        )


def _line_up(summary: Summary, name: str, source: str) -> Iterator[Part]:
    refinements = summary.refinements
    tags = sorted(refinements[0].true_tags)
    shares = np.array([[one.true_tags[tag] for tag in tags] for one in refinements])
    uses = np.array([one.uses for one in refinements])
    columns = np.argsort(-uses @ shares, kind="stable")
    tags, shares = [tags[column] for column in columns], shares[:, columns]
    caption = (
        "The share of each refinement's tokens that had each hidden tag. The commonest tag of a "
        f"token's refinement is its own for {summary.purity:.1%} of tokens. {source}"
    )
    commonest = np.argsort(-uses, kind="stable")[:_MOST_REFINEMENTS]
    rows = sorted(commonest, key=lambda row: (shares[row].argmax(), -shares[row].max()))
    figure, ((axes,),) = panels(1, 1, 1 + 0.19 * len(rows), 5.5)
    symbols = [refinements[row].symbol for row in rows]
    draw_matrix(axes, shares[rows, :_MOST_TAGS], symbols, tags[:_MOST_TAGS])
    axes.set(xlabel="hidden tag", ylabel="refinement")
    is_cut = len(rows) < len(refinements) or len(tags) > _MOST_TAGS
    title = f"Refinements of X against the hidden tags: {name}"
    cut = " Only the commonest refinements and tags are drawn." * is_cut
    yield Chart(f"line-up-{name}", title, caption + cut, figure)
    headings = [Column("refinement"), *(Column(tag, ".2f") for tag in tags)]
    cells = [[one.symbol, *row] for one, row in zip(refinements, shares.tolist(), strict=True)]
    yield Table(f"line-up-{name}", title, caption, headings, cells, is_folded=True)
