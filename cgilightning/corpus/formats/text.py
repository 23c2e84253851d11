"""Plain text: one sentence a line, or prose that is split into sentences."""

import re
from bisect import bisect
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise

from cgilightning.corpus.formats.base import Evidence, File, Reading, first_lines
from cgilightning.corpus.limits import MAX_SENTENCE_LENGTH, check_utterance_length
from cgilightning.corpus.options import ReadOptions
from cgilightning.corpus.sentence import Sentence, too_long
from cgilightning.corpus.text import looks_typed, split_words
from cgilightning.errors import UserError

_TREE = re.compile(r"\([^\s()]+ [^\s()]+\)\s*\)")
_BRACKETED_PHRASE = re.compile(r"[(\[][^][()\s]+ [^][()]*[^][()\s][)\]]")
_SENTENCE_END = re.compile(r"""\b(\w)\w+[.?!]["”’')]? +["“‘'(¿¡]?(\w)|\w[。？！।] ?\w""")
_ENCLOSING = re.compile(r"""[][()"“”„«»‹›「」『』（）《》`‘‚]|['’](?!\w)|(?<!\w)['’]""")
_CLOSING = re.compile(r"""\S*(?: [»”]| '')?(?= )|[])”’」』）》]+""")
_PROSE_AT_ONCE = 10_000  # characters
# Scripts without spaces, and a length that their words seldom reach: Han with hiragana; then
# Thai, Lao, Tibetan, Burmese and Khmer.
_UNSPACED = {"\u3040-\u309f\u3400-\u9fff": 3, "\u0e00-\u109f\u1780-\u17ff": 8}


def recognise(sample: str) -> Evidence:
    """Text is whatever no other format claims."""
    return Evidence.NONE


def read(file: File, reading: Reading) -> Iterator[Sentence]:
    """A sentence for every line, the blank ones too."""
    inspect(file.sample, file.name, reading)
    return sentences_in(file.lines(), file.name, reading)


def sentences_in(
    texts: Iterable[tuple[int, str]], file: str, reading: Reading
) -> Iterator[Sentence]:
    """The sentences of lines of text, each of which comes after its number."""
    options = reading.options
    if options.split_sentences:
        texts = _split_into_sentences(texts, file, options.language or "en")
    is_plain = not (options.tokenize or options.characters)
    for number, text in texts:
        words = text.split(maxsplit=MAX_SENTENCE_LENGTH)
        if len(words) > MAX_SENTENCE_LENGTH:
            raise too_long(file, number)
        if not is_plain:
            check_utterance_length(text, file, number)
            words = split_words(text, options)
        yield Sentence(words, None, file, number, text=text)


def _split_into_sentences(
    lines: Iterable[tuple[int, str]], file: str, language: str
) -> Iterator[tuple[int, str]]:
    """A blank line ends a paragraph. Inside one, a line break is a space."""
    text = ""
    # Where each line starts in the text, and its number.
    starts: list[int] = []
    numbers: list[int] = []
    for number, line in chain(lines, [(0, "")]):
        if line := " ".join(line.split()):
            starts.append(len(text))
            numbers.append(number)
            text += line if line[-1] == "-" and line[-2:-1].isalpha() else line + " "
        if text and (not line or len(text) > _PROSE_AT_ONCE):
            # The last sentence of an unfinished paragraph may go on in the next line.
            bounds = [0, *_sentence_starts(text, language)] + [len(text)] * (not line)
            for start, end in pairwise(bounds):
                yield numbers[bisect(starts, start) - 1], text[start:end]
            start = bounds[-1]
            first = bisect(starts, start) - 1 if line else len(starts)
            check_utterance_length(text[start:], file, numbers[bisect(starts, start) - 1])
            starts, numbers = [each - start for each in starts[first:]], numbers[first:]
            text = text[start:] if line else ""


def _sentence_starts(text: str, language: str) -> Iterator[int]:
    """Where each sentence but the first starts."""
    from sentencex import segment

    # The library splits nothing between quotation marks or brackets, so it is shown none.
    shown = _ENCLOSING.sub(" ", text)
    end = 0
    for sentence in filter(None, map(str.strip, segment(language, shown))):
        start = shown.index(sentence, end)
        gap = text[end:start]
        # What follows a closing mark in lowercase goes on: "Why?" she asked.
        if end and not (gap.strip() and sentence[0].islower()):
            closing = _CLOSING.match(gap)
            yield end + (closing.end() if closing else 0)
        end = start + len(sentence)


def inspect(sample: str, file: str, reading: Reading) -> None:
    """Refuse text in which no words can be found, and suggest an option that the text needs."""
    options = reading.applying("tokenize", "split_sentences", "characters")
    if options.split_sentences:
        reading.applying("language")
    lines = [line[:2000].strip() for line in first_lines(sample)]
    if not options.characters and _lacks_spaces("\n".join(lines)):
        raise UserError(
            f"{file}: the text is in a script that puts no spaces between words; split it into "
            "words first, or say --characters (data.characters=true) to take each as a word"
        )
    if advice := _advice(lines, options):
        reading.account.notify_once(advice, f"{file}: {advice}")


def _advice(lines: list[str], options: ReadOptions) -> str | None:
    if options.format == "auto":
        if any(map(_TREE.search, lines)):
            return "read as text, though a line looks like a tree; say --format trees (data.format)"
        if 2 * sum(1 for line in lines if _BRACKETED_PHRASE.search(line)) > len(lines):
            return "read as text; if its brackets mark phrases, say --format brackets (data.format)"
    if not options.split_sentences and _looks_like_prose(lines):
        return "the lines are not sentences; --split-sentences (data.split_sentences) finds them"
    is_split = options.tokenize or options.characters
    if not is_split and 4 * sum(looks_typed(line.split()) for line in lines) > len(lines):
        return "punctuation is attached to words; --tokenize (data.tokenize=true) splits it off"
    return None


def _lacks_spaces(text: str) -> bool:
    if text.isascii():
        return False
    for script, word_length in _UNSPACED.items():
        runs = re.findall(f"[{script}]+", text)
        characters = sum(map(len, runs))
        spaces = len(re.findall(rf"(?<=[{script}])[^\S\n]+(?=\S)", text))
        is_main_script = 2 * characters > sum(map(str.isalpha, text))
        if is_main_script and characters > word_length * max(len(runs), 2.5 * spaces):
            return True
    return False


def _looks_like_prose(lines: list[str]) -> bool:
    """Whether many lines hold the end of one sentence and the start of another, or are wrapped."""
    several = sum(
        any(
            not end[1] or (end[1].islower() and end[2].isupper())
            for end in _SENTENCE_END.finditer(line)
        )
        for line in lines
    )
    wrapped = sum(
        line[0].isupper()
        and line[-1].isalpha()
        and following[0].islower()
        and looks_typed(following.split())
        for line, following in pairwise(lines)
    )
    return 4 * (several + wrapped) > len(lines)
