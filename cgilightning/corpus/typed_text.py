"""Text as people type it, with punctuation attached to the words."""

import re
import unicodedata
from functools import cache
from typing import Any

from cgilightning.corpus.clitics import cut_clitics
from cgilightning.corpus.punctuation import is_punctuation

_ATTACHED = re.compile(r"[^\W\d_][?!,;…。，？！]")
# What Moses would cut and should not: l'eau, 10:30, addresses, and its own placeholder.
_UNBROKEN = re.compile(r"(?<=\w)['’@](?=\w)|(?<=\d)[:/](?=\d)|\bhttps?://\S*[\w/]|DOTMULTI")


def looks_typed(words: list[str]) -> bool:
    last = words[-1]
    has_full_stop = last[:-1].isalpha() and is_punctuation(last[-1]) and last[-1] not in "'-"
    return has_full_stop or any(map(_ATTACHED.search, words))


@cache
def _moses() -> Any:
    from sacremoses import MosesTokenizer

    return MosesTokenizer()


def tokenize(line: str, cut: bool = True) -> list[str]:
    """Split off punctuation by the rules of Moses and, with `cut`, English clitics too.

    The words spell the line, whitespace apart.
    """
    # Moses only finds the boundaries. It is shown a stand-in of the same length, since it
    # would rewrite some characters and break up the scripts that it lacks.
    stand_in = "".join(map(_stand_in, _UNBROKEN.sub(lambda part: "q" * len(part[0]), line)))
    letters = "".join(line.split())
    words: list[str] = []
    start = 0
    for token in _moses().tokenize(stand_in, escape=False):
        word = letters[start : start + len(token)]
        start += len(token)
        words += cut_clitics(word) if cut else [word]
    return words


@cache
def _stand_in(character: str) -> str:
    if character.isspace():
        return " "
    if character.isascii() and character.isprintable():
        return character
    if unicodedata.category(character)[0] in "PS":
        return "!"
    return "0" if character.isdigit() else "Q" if character.isupper() else "q"
