"""CHAT transcripts, as CHILDES and the rest of TalkBank distribute them."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache

from cgilightning.corpus.formats.base import Evidence, File, Reading
from cgilightning.corpus.limits import MAX_TRANSCRIPT_LENGTH, check_utterance_length
from cgilightning.corpus.punctuation import is_punctuation
from cgilightning.corpus.sentence import Sentence
from cgilightning.errors import UserError

_START = re.compile(
    r"\s*(?:@(?:UTF8|Begin)\s*$|@(?:PID|Font|Window|Languages|Participants):|\*[A-Z0-9]+:\s)",
    re.MULTILINE,
)
_SPEAKER = re.compile(r"\*([^\s:]+):")
_CODE = re.compile(r"\[[^][]*\]|(?<!\S)\+<(?!\S)")
_TERMINATOR = re.compile(r"\+\W*([.?])")
# CHAT's marks for a vocative and a tag question stand where writing has a comma.
_COMMAS = str.maketrans("‡„", ",,")
_PROSODY = re.compile(r"↫[^↫]*↫|[ˈˌ]")
_MARKS = ",.?!;。？！，、؟،؛"
_MARK_OR_WORD = re.compile(f"[{_MARKS}]|[^{_MARKS}]+")
# Words that were not said, as 0is, 0*is, *0is and 00is, with any replacement.
_OMITTED_WORD = re.compile(r"(?<![^\s<,])\*?0+\*?[^\W\d][^\s<>\[\],.?!;]*(?: \[: [^][]*\])?")
# An affix that was not said, a part of speech after $, and a pause of the older transcripts.
_NOT_SAID = re.compile(r"[-~]0\*?[^\W\d]+|\$.*|^#.*")
# pylangacq drops a separator that stands alone, so each goes through it as a word of its own.
_SEPARATORS = {"qqqsemicolon": ";", "qqqcolon": ":"}
_UNTRANSCRIBED = {"xxx", "yyy", "www", "xx", "yy"}


def recognise(sample: str) -> Evidence:
    return Evidence.clear_if(_START.match(sample))


def read(file: File, reading: Reading) -> Iterator[Sentence]:
    import pylangacq

    reading.applying("speakers")
    headers, tiers = _headers_and_main_tiers(file)
    chat = pylangacq.CHAT.from_strs(
        ["\n".join([*headers, *map(_prepared, tiers.values())])], parallel=False, strict=False
    )
    roles = {participant.code: participant.role for participant in chat.participants()}
    utterances = [utterance for utterance in chat.utterances() if utterance.participant]
    for line, utterance in zip(tiers, utterances, strict=True):
        code = utterance.participant or ""
        if not reading.speakers.wants(code, roles.get(code, "")):
            continue
        words = [word for token in utterance.tokens or () for word in _words(token.word)]
        # Leaving out an untranscribed stretch can strand its comma.
        while words and words[0] in ",;:":
            del words[0]
        if all(map(is_punctuation, words)):
            reading.account.left_out["utterances without words"] += 1
        else:
            yield Sentence(words, None, file.name, line)


def _headers_and_main_tiers(file: File) -> tuple[list[str], dict[int, str]]:
    """What names the speakers, and what they say, by line. Continued lines are joined."""
    tiers: dict[int, list[str]] = {}
    tier: list[str] = []
    length = 0
    for number, line in file.lines():
        length += len(line) + 1
        if length > MAX_TRANSCRIPT_LENGTH:
            raise UserError(
                f"{file.name}: the transcript is over the limit of "
                f"{MAX_TRANSCRIPT_LENGTH:,} characters"
            )
        if line.startswith(("@", "%")) or _SPEAKER.match(line):
            tier = []
            if line.startswith(("*", "@Participants:", "@ID:")):
                tiers[number] = tier
        elif line[:1].strip():
            raise file.error(number, "a CHAT line starts with @, %, *SPEAKER: or a tab")
        tier += line.split()
    joined = {number: " ".join(tier).replace(":", ":\t", 1) for number, tier in tiers.items()}
    for number, text in joined.items():
        check_utterance_length(text, file.name, number)
        if text.startswith("*") and not _is_balanced(text.partition(":")[2]):
            raise file.error(number, "unbalanced [ ] or < > in the utterance")
    headers = [text for text in joined.values() if text.startswith("@")]
    return headers, {number: text for number, text in joined.items() if text.startswith("*")}


def _prepared(tier: str) -> str:
    """An omitted word becomes an untranscribed one, so that a code after it still has its word."""
    if "0" in tier:
        tier = _OMITTED_WORD.sub("xxx", tier)
    for stand_in, mark in _SEPARATORS.items():
        tier = tier.replace(f" {mark} ", f" {stand_in} ")
    return tier.replace(",,", ",")


def _is_balanced(utterance: str) -> bool:
    """Whether every code and every group is closed. pylangacq crashes on some that are not."""
    depth = 0
    for bracket in re.findall(r"[][<>]", _CODE.sub("", utterance)):
        depth += 1 if bracket == "<" else -1
        if depth < 0 or bracket in "[]":
            return False
    return depth == 0


@lru_cache(maxsize=2**16)
def _words(token: str) -> tuple[str, ...]:
    """A token without the codes that pylangacq leaves in it, and with its compounds split."""
    if token in _SEPARATORS:
        return (_SEPARATORS[token],)
    if terminator := _TERMINATOR.fullmatch(token):
        return (terminator[1],)
    words: list[str] = []
    for part in _MARK_OR_WORD.findall(
        _PROSODY.sub("", _NOT_SAID.sub("", token)).translate(_COMMAS)
    ):
        if part in _MARKS:
            words.append(part)
            continue
        spelled = "".join(
            character
            for character in part.replace("+", " ")
            if unicodedata.category(character)[0] in "LMN" or character in " _'’-"
        )
        # A name such as New_York stays one word, as in the CHILDES Treebank.
        if not spelled[:1].isupper():
            spelled = spelled.replace("_", " ")
        words += (
            word for word in spelled.split() if word not in _UNTRANSCRIBED and word.strip("_'’-")
        )
    return tuple(words)
