"""Split English clitics from their hosts, as the treebanks do."""

import re

from cgilightning.corpus.spelling import normalise

_CLITIC = re.compile(r"(?<=\w)(?:n['’]t|['’](?:s|m|d|ll|re|ve))\Z", re.IGNORECASE)
# The CHILDES Treebank writes these out, where the Penn Treebank only cuts them.
_WRITTEN_OUT = {
    "can't": ("can", "n't"),
    "won't": ("will", "n't"),
    "gonna": ("going", "to"),
    "wanna": ("want", "to"),
}


def cut_clitics(word: str) -> list[str]:
    """`shouldn't've` gives `should n't 've`. The parts spell the word."""
    clitics: list[str] = []
    while len(clitics) < 3 and (clitic := _CLITIC.search(word)):
        clitics.insert(0, clitic[0])
        word = word[: clitic.start()]
    return [word, *clitics]


def split_as_childes_treebank(words: list[str]) -> list[str]:
    split: list[str] = []
    for word in words:
        if parts := _WRITTEN_OUT.get(normalise(word)):
            split += word[0] + parts[0][1:], parts[1]
        else:
            split += cut_clitics(word)
    return split
