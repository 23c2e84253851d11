"""A learned grammar's files in a run folder."""

from __future__ import annotations

from cgilightning.corpus.vocabulary import Vocabulary
from cgilightning.errors import UserError
from cgilightning.grammars.categorial import CategorialGrammar
from cgilightning.grammars.grammar import Grammar
from cgilightning.grammars.learned import Learned
from cgilightning.grammars.pcfg import Pcfg
from cgilightning.runs.folder import RunFolder

GRAMMARS: dict[str, type[Grammar]] = {CategorialGrammar.kind: CategorialGrammar, Pcfg.kind: Pcfg}


def save_learned(learned: Learned, folder: RunFolder) -> None:
    categories, tables = learned.grammar.stored()
    folder.write_lines("categories.txt", categories)
    folder.write_lines("vocabulary.txt", learned.vocabulary.entries)
    folder.write_arrays("grammar.npz", tables)
    sizes = {"categories": len(categories), "words": len(learned.vocabulary)}
    folder.write_json("grammar.json", {"decoder": learned.decoder, "seed": learned.seed, **sizes})


def load_learned(folder: RunFolder) -> Learned:
    if folder.kind not in GRAMMARS:
        raise UserError(f"{folder.path} holds a {folder.kind} run, which this release cannot open")
    about = folder.read_json("grammar.json")
    categories, words = folder.read_lines("categories.txt"), folder.read_lines("vocabulary.txt")
    if (len(categories), len(words)) != (about["categories"], about["words"]):
        raise UserError(f"{folder.path} is damaged: categories.txt or vocabulary.txt has changed")
    with folder.reading("grammar.npz"):
        grammar = GRAMMARS[folder.kind].restore(categories, folder.read_arrays("grammar.npz"))
    return Learned(grammar, Vocabulary(words), about["decoder"], about["seed"])
