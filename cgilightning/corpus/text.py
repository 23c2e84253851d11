"""From a line of text to its words: tokenising, splitting clitics and dropping punctuation."""

import re
import unicodedata
from functools import cache, lru_cache
from itertools import accumulate, compress
from typing import Any

from cgilightning.corpus.account import PUNCTUATION, Account
from cgilightning.corpus.labels import NO_TAG
from cgilightning.corpus.options import ReadOptions
from cgilightning.corpus.punctuation import is_punctuation
from cgilightning.corpus.sentence import Sentence
from cgilightning.corpus.spelling import normalise

_ATTACHED = re.compile(r"[^\W\d_][?!,;…。，？！]")
# What Moses would cut and should not: l'eau, 10:30, addresses, and its own placeholder.
_UNBROKEN = re.compile(r"(?<=\w)['’@](?=\w)|(?<=\d)[:/](?=\d)|\bhttps?://\S*[\w/]|DOTMULTI")
# Moses's abbreviations are short and end in a stop. Of other letters, only the case matters.
_NOT_AN_ABBREVIATION = re.compile(r"[A-Za-z]++(?!\.)|[A-Za-z]{8,}|(?<![A-Za-z])[a-z]{4,}")
_CLITIC = re.compile(r"(?<=\w)(?:n['’]t|['’](?:s|m|d|ll|re|ve))\Z", re.IGNORECASE)
# The CHILDES Treebank writes these out, where the Penn Treebank only cuts them.
_WRITTEN_OUT = {
    "can't": ("can", "n't"),
    "won't": ("will", "n't"),
    "gonna": ("going", "to"),
    "wanna": ("want", "to"),
}


def words_of(text: str, options: ReadOptions) -> list[str]:
    """One sentence, split as a line of a text file would be."""
    return rewritten(split_words(text, options), options, Account())


def tokens_by_word(text: str, options: ReadOptions) -> list[list[str]]:
    """`words_of`, grouped by the stretches between spaces that they come from."""
    tokens, groups = iter(split_words(text, options)), []
    for typed in text.split():
        group, letters = [], 0
        while letters < len(typed) and (token := next(tokens, "")):
            group.append(token)
            letters += len(token)
        groups.append(rewritten(group, options, Account()))
    return groups


def split_words(text: str, options: ReadOptions) -> list[str]:
    if options.characters:
        return _characters(text)
    # Splitting as the CHILDES Treebank does needs `can't` whole.
    return tokenize(text, cut=not options.split_clitics) if options.tokenize else text.split()


def _characters(text: str) -> list[str]:
    """A combining mark stays with its letter."""
    characters: list[str] = []
    for character in "".join(text.split()):
        if characters and unicodedata.category(character)[0] == "M":
            characters[-1] += character
        else:
            characters.append(character)
    return characters


def split_clitics(words: list[str]) -> list[str]:
    return [part for word in words for part in _as_in_childes_treebank(word)]


def as_line(words: list[str]) -> str:
    """Text to tokenise, with clitics back on their hosts: a lone `'s` would be cut in two."""
    return "".join(word if _CLITIC.fullmatch(f"x{word}", 1) else f" {word}" for word in words)


def rewritten(words: list[str], options: ReadOptions, account: Account) -> list[str]:
    """The words after the options that change them."""
    sentence = Sentence(words, None, "", 0)
    rewrite(sentence, options, account)
    return sentence.words


def rewrite(sentence: Sentence, options: ReadOptions, account: Account) -> None:
    """Apply the options that change the words of a sentence with no tree, and of its gold."""
    if options.split_clitics:
        _split_clitics(sentence)
    if options.drop_punctuation:
        is_kept = [not is_punctuation(word) for word in sentence.words]
        account.left_out[PUNCTUATION] += is_kept.count(False)
        _keep(sentence, is_kept)


def _split_clitics(sentence: Sentence) -> None:
    """A host keeps its word's tag and head. A clitic has no tag, and depends on its host."""
    parts = [_as_in_childes_treebank(word) for word in sentence.words]
    sentence.words = [part for word in parts for part in word]

    def spread(of_hosts: list[Any], of_clitics: list[Any]) -> list[Any]:
        values = zip(parts, of_hosts, of_clitics, strict=False)
        return [each for word, host, rest in values for each in [host] + [rest] * (len(word) - 1)]

    if sentence.tags:
        sentence.tags = spread(sentence.tags, [NO_TAG] * len(parts))
    if sentence.heads and sentence.relations:
        hosts = [0, *accumulate(map(len, parts), initial=1)]
        sentence.heads = spread([hosts[head] for head in sentence.heads], hosts[1:])
        sentence.relations = spread(sentence.relations, ["dep"] * len(parts))


def _keep(sentence: Sentence, is_kept: list[bool]) -> None:
    """A word whose head is dropped depends on its nearest ancestor that is kept."""
    sentence.words = list(compress(sentence.words, is_kept))
    if sentence.tags:
        sentence.tags = list(compress(sentence.tags, is_kept))
    if sentence.heads and sentence.relations:
        positions = [0, *accumulate(is_kept)]
        heads = []
        for head in compress(sentence.heads, is_kept):
            while head and not is_kept[head - 1]:
                head = sentence.heads[head - 1]
            heads.append(positions[head])
        relations = zip(heads, compress(sentence.relations, is_kept), strict=True)
        sentence.relations = [relation if head else "root" for head, relation in relations]
        sentence.heads = heads


def _as_in_childes_treebank(word: str) -> list[str]:
    if parts := _WRITTEN_OUT.get(normalise(word)):
        return [word[0] + parts[0][1:], parts[1]]
    return _cut_clitics(word)


def _cut_clitics(word: str) -> list[str]:
    """`shouldn't've` gives `should n't 've`. The parts spell the word."""
    clitics: list[str] = []
    while len(clitics) < 3 and (clitic := _CLITIC.search(word)):
        clitics.insert(0, clitic[0])
        word = word[: clitic.start()]
    return [word, *clitics]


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
    # Moses is slow. It looks no further than the next chunk's first character, so its answers
    # can be remembered.
    chunks = line.split()
    words: list[str] = []
    for index, chunk in enumerate(chunks, 1):
        if chunk.isalnum():
            words.append(chunk)
        else:
            following = _context(chunks[index][0]) if index < len(chunks) else ""
            words += _split_chunk(chunk, index == 1, following, cut)
    return words


@lru_cache(maxsize=2**16)
def _split_chunk(chunk: str, is_first: bool, following: str, cut: bool) -> list[str]:
    # Moses only finds the boundaries. It is shown a stand-in of the same length, since it
    # would rewrite some characters and break up the scripts that it lacks.
    stand_in = "".join(map(_stand_in, _UNBROKEN.sub(lambda part: "q" * len(part[0]), chunk)))
    stand_in = _NOT_AN_ABBREVIATION.sub(_blanked, stand_in)
    words: list[str] = []
    start = 0
    for length in _token_lengths(f"{'' if is_first else 'q '}{stand_in} {following}")[
        not is_first :
    ]:
        if word := chunk[start : start + length]:
            words += _cut_clitics(word) if cut else [word]
        start += length
    return words


def _blanked(letters: re.Match[str]) -> str:
    return ("q" if letters[0][0].islower() else "Q") * len(letters[0])


@lru_cache(maxsize=2**16)
def _token_lengths(text: str) -> list[int]:
    return list(map(len, _moses().tokenize(text, escape=False)))


def _context(character: str) -> str:
    """A stand-in for the first character of the next chunk."""
    stand_in = _stand_in(character)
    return "q" if stand_in.islower() else "0" if stand_in.isdigit() else "Q"


@cache
def _stand_in(character: str) -> str:
    if character.isspace():
        return " "
    if character.isascii() and character.isprintable():
        return character
    if unicodedata.category(character)[0] in "PS":
        return "!"
    return "0" if character.isdigit() else "Q" if character.isupper() else "q"
