"""A grammar's files in the run folder: plain arrays and JSON."""

from __future__ import annotations

import numpy as np

from cgilightning.errors import UserError
from cgilightning.runs.folder import RunFolder
from cgilightning.tsg.grammar.backbone import ABSENT, Backbone, Label, Rule
from cgilightning.tsg.grammar.fragments import Shape, Shapes
from cgilightning.tsg.grammar.lexicon import TagGuesser, tag_dictionary
from cgilightning.tsg.grammar.refined import Grammar

KIND = "tsg"
SYMBOLS = "symbols.json"
ARRAYS = "grammar.npz"
GUESSER = "guesser.npz"
LINE_UP = "hidden_tags.json"


def save_grammar(folder: RunFolder, grammar: Grammar, guesser: TagGuesser) -> None:
    backbone = grammar.backbone
    symbols = {
        "labels": backbone.labels,
        "words": [rule.word for rule in backbone.rules],
        "through": [rule.through for rule in backbone.rules],
        "features": list(guesser.features),
    }
    folder.write_json(SYMBOLS, symbols)
    folder.write_arrays(GUESSER, {"weights": guesser.weights})
    arrays = {
        "rules": backbone.table,
        "rule_counts": backbone.counts,
        "copies": np.array(backbone.copies),
        "shapes": grammar.shapes.table,
        "sizes": grammar.sizes,
        "row_shapes": grammar.row_shapes,
        "frontiers": grammar.frontiers,
        "counts": grammar.counts,
    }
    folder.write_arrays(ARRAYS, arrays)


def load_grammar(folder: RunFolder) -> Grammar:
    if folder.kind != KIND:
        raise UserError(f"{folder.path} holds a {folder.kind} run, not a tree substitution grammar")
    symbols, arrays = folder.read_json(SYMBOLS), folder.read_arrays(ARRAYS)
    labels = [Label(*label) for label in symbols["labels"]]
    with folder.reading(ARRAYS):
        rules = [
            Rule(
                labels[parent], tuple(labels[c] for c in children if c != ABSENT), (*through,), word
            )
            for (parent, *children), through, word in zip(
                arrays["rules"].tolist(), symbols["through"], symbols["words"], strict=True
            )
        ]
    shapes: list[Shape] = []
    for rule, *children in arrays["shapes"].tolist():
        shapes.append(Shape(rule, *(None if c == ABSENT else shapes[c] for c in children)))
    backbone = Backbone(rules, arrays["rule_counts"], int(arrays.get("copies", 1)))
    return Grammar(
        Shapes(backbone, shapes[len(rules) :]),
        *(arrays[name] for name in ("sizes", "row_shapes", "frontiers", "counts")),
    )


def load_guesser(folder: RunFolder, backbone: Backbone) -> TagGuesser:
    features = folder.read_json(SYMBOLS)["features"]
    return TagGuesser(tag_dictionary(backbone), features, folder.read_arrays(GUESSER)["weights"])
