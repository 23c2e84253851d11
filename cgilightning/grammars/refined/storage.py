"""A language model's grammars, as arrays."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from cgilightning.grammars.categorial import CategorialGrammar
from cgilightning.grammars.generation import Generation
from cgilightning.grammars.grammar import Grammar
from cgilightning.grammars.refined.splitting import Names, Splitting
from cgilightning.grammars.refined.words import Backoff, RefinedWords

_SPLITTING = ("states", "arguments")


def stored_members(members: Sequence[Grammar]) -> dict[str, np.ndarray]:
    """The members share one `Splitting`. Each other table has a row for each member."""
    words, own = members[0].words, [member.stored()[1] for member in members]
    assert isinstance(words, RefinedWords)
    return {name: np.stack([tables[name] for tables in own]) for name in own[0]} | {
        name: getattr(words.splitting, name) for name in _SPLITTING
    }


def restore_members(split: Generation, tables: Mapping[str, np.ndarray]) -> list[CategorialGrammar]:
    """The inverse of `stored_members`, given the grammar that was split."""
    assert isinstance(split.grammar, CategorialGrammar)
    names = Names.of(split.grammar.rules.categories)
    if any(len(tables[name]) != len(names) for name in _SPLITTING):
        raise ValueError("it refines other categories than the run's")
    splitting = Splitting(names, *(tables[name] for name in _SPLITTING))
    backoff, members = Backoff(split, names), []
    for member in range(len(tables["root"])):
        own = {name: table[member] for name, table in tables.items() if name not in _SPLITTING}
        words = RefinedWords.restore_refined(splitting, backoff, own)
        members.append(CategorialGrammar(splitting.rules, own["root"], own["rule"], words))
    return members
