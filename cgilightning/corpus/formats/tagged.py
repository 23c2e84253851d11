"""Tagged text, one sentence a line: `the/DT dog/NN`, `the_DT dog_NN` or `the|DT dog|NN`."""

import re
from collections.abc import Iterator
from functools import lru_cache, partial
from sys import intern

from cgilightning.corpus.formats.base import Evidence, File, Reading, first_lines
from cgilightning.corpus.formats.trees.dialects import tagged_leaves
from cgilightning.corpus.labels import is_common_label, looks_like_tag
from cgilightning.corpus.limits import MAX_SENTENCE_LENGTH
from cgilightning.corpus.sentence import Sentence, too_long
from cgilightning.corpus.tree import unescape

_SEPARATORS = "/_|#"
_CSV_HEADER = re.compile(r'[\w"]*(?:[,;][\w."]+)+\n')
_IDENTIFIER = re.compile(r"\A\s*(?:[\w.-]+\t|\d+[.):]? )")
_CHUNK_BRACKETS = {"[", "]"}


def recognise(sample: str) -> Evidence:
    if _CSV_HEADER.match(sample):
        return Evidence.NONE
    return Evidence.clear_if(any(_separates(mark, sample) for mark in _SEPARATORS))


def _separates(mark: str, sample: str) -> bool:
    lines = [line.split(maxsplit=50)[:50] for line in first_lines(sample) if line[0] not in "#="]
    tokens = [token for line in lines if mark in "".join(line) for token in line]
    tokens = [token for token in tokens if token not in _CHUNK_BRACKETS and not token.isdigit()]
    pairs = [_word_and_tag(token, mark, False) for token in tokens if mark in token[1:-1]]
    if len(pairs) < max(2, 0.75 * len(tokens), 0.5 * sum(map(len, lines))):
        return False
    # Paths, addresses and names like snake_case have the mark too, but no tag after it.
    tagged = [pair for pair in pairs if pair[1] and len(pair[1]) <= 12 and "://" not in pair[0]]
    tags = [tag for _, tag in tagged]
    has_capital_tags = sum(
        looks_like_tag(tag) and not word.split(mark)[0].isupper() for word, tag in tagged
    )
    has_tagged_mark = any(word in ".,?!。，" for word, _ in tagged)
    has_few_tags = len(set(tags)) < 0.6 * len(tags) and len(tags) >= max(20, 2 * len(lines))
    return (
        2 * max(has_capital_tags, sum(map(is_common_label, tags))) > len(pairs)
        or (len(tagged) > 0.9 * len(pairs) and (has_tagged_mark or has_few_tags))
        or _has_lemmas(tokens, mark)
    ) and any(map(str.isalpha, tags))


def _has_lemmas(tokens: list[str], mark: str) -> bool:
    """Whether tokens have three parts, as `dogs/dog/NNS`, `dogs/NNS/dog` and `dogs|NNS|N` do."""
    parts = [token.split(mark) for token in tokens]
    found = sum(len(each) == 3 and (looks_like_tag(each[1]) or each[2].isupper()) for each in parts)
    return 2 * found > len(tokens) and all(len(each) > 2 for each in parts)


def _word_and_tag(token: str, mark: str, has_lemma: bool) -> tuple[str, str]:
    word, _, tag = token.rpartition(mark)
    if has_lemma and mark in word:
        word, _, middle = word.rpartition(mark)
        is_lemma = tag == word or not (tag.isupper() or "[" in tag)
        tag = middle if middle.isupper() and is_lemma else tag
    return unescape(word.replace("\\/", "/")), intern(tag)


def read(file: File, reading: Reading) -> Iterator[Sentence]:
    tokens = [token for line in first_lines(file.sample) for token in line.split()]
    mark = max(_SEPARATORS, key=lambda mark: sum(mark in token[1:-1] for token in tokens))
    tokens = [token for token in tokens if mark in token]
    split = lru_cache(2**16)(partial(_word_and_tag, mark=mark, has_lemma=_has_lemmas(tokens, mark)))
    has_morphemes = mark == "/" and any(re.search(r"/[A-Z]+\+[^/]+/", token) for token in tokens)
    if has_morphemes:
        reading.applying("morphemes")
    has_begun = False
    for number, line in file.lines():
        tokens = line.split(maxsplit=MAX_SENTENCE_LENGTH + 1)
        if tokens and mark not in line and (not has_begun or line.startswith("#")):
            reading.account.leave_out("titles", f"{file.name}:{number}: left out an untagged line")
            continue
        if tokens and mark not in tokens[0] and _IDENTIFIER.match(line):
            del tokens[0]
        if len(tokens) > MAX_SENTENCE_LENGTH:
            raise too_long(file.name, number)
        if has_morphemes:
            leaves = (tagged_leaves(token, reading.options.morphemes) for token in tokens)
            pairs = [(word, tag) for found in leaves for tag, word in found or [("", "")]]
        else:
            pairs = list(map(split, tokens))
        words, tags = [word for word, _ in pairs], [tag for _, tag in pairs]
        if "" in words or "" in tags:
            token = next((token for token in tokens if "" in split(token)), line)
            raise file.error(number, f"{token[:40]!r} is not of the form word{mark}TAG")
        has_begun = has_begun or bool(words)
        yield Sentence(words, None, file.name, number, tags)
