"""Plain text, one sentence a line."""

import re
from collections.abc import Iterable, Iterator

from cgilightning.corpus.account import PUNCTUATION, Account
from cgilightning.corpus.clitics import split_as_childes_treebank
from cgilightning.corpus.decoding import numbered_lines
from cgilightning.corpus.limits import MAX_SENTENCE_LENGTH, check_utterance_length
from cgilightning.corpus.options import ReadOptions
from cgilightning.corpus.punctuation import is_punctuation
from cgilightning.corpus.sentence import Sentence
from cgilightning.corpus.typed_text import looks_typed, tokenize

_LINES_INSPECTED = 200
_TREE = re.compile(r"\([^\s()]+ [^\s()]+\)\s*\)")


def read_text(
    passages: Iterable[str], file: str, options: ReadOptions, account: Account
) -> Iterator[Sentence]:
    """A sentence for every line, the blank ones too."""
    inspected = typed = 0
    for number, line in numbered_lines(passages):
        sentence = Sentence(line.split(maxsplit=MAX_SENTENCE_LENGTH), None, file, number)
        if len(sentence.words) > MAX_SENTENCE_LENGTH:
            raise sentence.too_long()
        if options.tokenize:
            check_utterance_length(line, file, number)
            sentence.words = _tokenized(line, options)
        if sentence.words and inspected < _LINES_INSPECTED:
            inspected += 1
            typed += not options.tokenize and looks_typed(sentence.words)
            if options.format == "auto" and _TREE.search(line):
                account.notify_once(
                    "trees in text",
                    f"{file}:{number}: this looks like a tree, but the file is read as text; "
                    "for trees say --format trees (data.format)",
                )
            elif 4 * typed > inspected:
                account.notify_once(
                    "typed text",
                    f"{file}:{number}: punctuation is attached to words; "
                    "--tokenize (data.tokenize=true) would split it off",
                )
        yield sentence


def rewritten(words: list[str], options: ReadOptions, account: Account) -> list[str]:
    """Apply the options that change the words of a sentence with no tree."""
    if options.split_clitics:
        words = split_as_childes_treebank(words)
    if options.drop_punctuation:
        kept = [word for word in words if not is_punctuation(word)]
        account.left_out[PUNCTUATION] += len(words) - len(kept)
        return kept
    return words


def words_of(text: str, options: ReadOptions) -> list[str]:
    """One sentence, split as a line of a text file would be."""
    words = _tokenized(text, options) if options.tokenize else text.split()
    return rewritten(words, options, Account())


def _tokenized(line: str, options: ReadOptions) -> list[str]:
    # Splitting as the CHILDES Treebank does needs `can't` whole.
    return tokenize(line, cut=not options.split_clitics)
