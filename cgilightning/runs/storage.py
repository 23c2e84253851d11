"""A learned grammar's files in a run folder."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from cgilightning.corpus.vocabulary import Vocabulary
from cgilightning.errors import UserError
from cgilightning.grammars.categorial import CategorialGrammar
from cgilightning.grammars.grammar import Grammar
from cgilightning.grammars.learned import Learned
from cgilightning.grammars.pcfg import Pcfg
from cgilightning.grammars.refined.storage import restore_members, stored_members
from cgilightning.runs.folder import RunFolder

LANGUAGE_MODEL = "language_model.npz"
GRAMMARS: dict[str, type[Grammar]] = {CategorialGrammar.kind: CategorialGrammar, Pcfg.kind: Pcfg}


def save_learned(learned: Learned, folder: RunFolder) -> None:
    categories, tables = learned.grammar.stored()
    folder.write_lines("categories.txt", categories)
    folder.write_lines("vocabulary.txt", learned.vocabulary.entries)
    folder.write_arrays("grammar.npz", tables)
    sizes = {"categories": len(categories), "words": len(learned.vocabulary)}
    if learned.refine is not None:
        sizes["language_model"] = len(members := learned.language_model)
        folder.write_arrays(LANGUAGE_MODEL, stored_members([each.grammar for each in members]))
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
    # It is read when first needed, perhaps from another working directory.
    anchored = replace(folder, path=folder.path.absolute())
    refine = partial(_load_language_model, anchored) if "language_model" in about else None
    return Learned(grammar, Vocabulary(words), about["decoder"], about["seed"], refine)


def _load_language_model(folder: RunFolder, learned: Learned) -> list[CategorialGrammar]:
    with folder.reading(LANGUAGE_MODEL):
        return restore_members(learned.generation, folder.read_arrays(LANGUAGE_MODEL))
