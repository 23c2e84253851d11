"""Minimal pairs: reading them, and scoring a model's preferences by paradigm."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import PurePath
from statistics import fmean
from typing import Any, NamedTuple

from cgilightning.corpus.account import Account
from cgilightning.corpus.formats import detect_format
from cgilightning.corpus.formats.base import File, first_lines
from cgilightning.corpus.formats.tables.columns import Entry, entries_of
from cgilightning.corpus.formats.tables.delimited import find_layout
from cgilightning.corpus.formats.tables.rows import columns_named, is_number
from cgilightning.corpus.limits import MAX_SENTENCE_LENGTH, check_utterance_length
from cgilightning.corpus.options import ReadOptions
from cgilightning.corpus.reader import Paths, open_files, path_names
from cgilightning.corpus.sentence import too_long
from cgilightning.corpus.text import looks_typed, words_of
from cgilightning.errors import UserError

_GOOD, _BAD = (
    [name for word in words for name in (word, f"sentence_{word}", f"{word}_sentence")]
    for words in [
        ("good", "grammatical", "acceptable", "correct"),
        ("bad", "ungrammatical", "unacceptable", "incorrect"),
    ]
)
_PARADIGM = ("paradigm", "UID")
_PACKED = re.compile(r"\.(gz|bz2|xz)\Z", re.IGNORECASE)
_PAIRS_INSPECTED = 100
_TIE = 1e-5  # bits; above the rounding errors of a sentence's surprisal


@dataclass(slots=True)
class Pair:
    paradigm: str
    good: list[str]
    bad: list[str]
    others: dict[str, str]  # the rest of its row, if it is from a table

    def __len__(self) -> int:
        return len(self.good) + len(self.bad)


class Judgement(NamedTuple):
    pair: Pair
    has_unknown: bool
    surprisals: dict[str, Sequence[float]]  # by model: the good sentence's, and the bad one's

    def credit(self, model: str) -> float:
        """1 if the model prefers the good sentence, 0 if the bad one, and a half for a tie."""
        good, bad = self.surprisals[model]
        return 0.5 if math.isclose(good, bad, abs_tol=_TIE) else float(good < bad)

    def as_row(self) -> dict[str, Any]:
        pair = self.pair
        row = {"paradigm": pair.paradigm, "good": " ".join(pair.good), "bad": " ".join(pair.bad)}
        results: dict[str, Any] = {"unknown": self.has_unknown}
        for model, (good, bad) in self.surprisals.items():
            results |= {f"{model}_good": good, f"{model}_bad": bad, model: self.credit(model)}
        return row | results


def read_pairs(paths: Paths, options: ReadOptions, may_tokenize: bool = True) -> list[Pair]:
    """With `may_tokenize`, a file whose punctuation is attached to its words is tokenized."""
    account, names, pairs = Account(), path_names(paths), []
    may_tokenize = may_tokenize and not (options.tokenize or options.characters)
    notices: dict[str, str] = {}  # each with its first file; they wait, in case of a refusal
    for file in open_files(names, options.encoding, account):
        path = PurePath(_PACKED.sub("", file.name))
        entries, own_options = _entries(file, path.suffix, account, notices), options
        sample = [entry.values[0].split() for entry in entries[:_PAIRS_INSPECTED]]
        if may_tokenize and 4 * sum(map(looks_typed, sample)) > len(sample):
            own_options = options.for_typed_text()
            notices.setdefault("punctuation is split from words, unless --no-tokenize", file.name)
        columns = columns_named(_PARADIGM, entries[0].others)
        for entry in entries:
            paradigm = entry.others.pop(columns[0], "").strip() if columns else ""
            good, bad = (_words(text, entry, own_options) for text in _good_and_bad(entry))
            pairs.append(Pair(paradigm or path.stem, good, bad, entry.others))
    if not pairs:
        raise UserError(f"{', '.join(names)}: no minimal pairs")
    for notice, name in notices.items():
        account.notify_once(notice, f"{name}: {notice}")
    account.close()
    return pairs


def _entries(file: File, suffix: str, account: Account, notices: dict[str, str]) -> list[Entry]:
    lines, layout = first_lines(file.sample), find_layout(file.sample, _GOOD + _BAD)
    format, _ = detect_format(file.sample)
    has_names = layout and layout.has_wanted_name and len(layout.rows[layout.titles]) > 1
    has_tabs = 2 * sum("\t" in line.strip() for line in lines) > len(lines)
    if format == "text" and not (has_names or has_tabs or suffix.lower() in (".csv", ".tsv")):
        return list(_alternate_lines(file))
    if format != "json" and not has_names:
        notices.setdefault("the table has no header, so its first column counts as good", file.name)
    return list(entries_of(file, [_GOOD, _BAD], account, any_header=False))


def _alternate_lines(file: File) -> Iterator[Entry]:
    """Zorro's format: the bad sentence, and then the good one. Blank lines may separate pairs."""
    by_blankness = groupby(file.lines(), lambda numbered: not numbered[1].strip())
    blocks = [list(lines) for is_blank, lines in by_blankness if not is_blank]
    if not blocks:
        raise UserError(f"{file.name}: the file is empty")
    if all(len(block) == 1 for block in blocks):  # it is double-spaced
        blocks = [[block[0] for block in blocks]]
    for block in blocks:
        if len(block) % 2:
            raise file.error(
                block[-1][0],
                f"an odd number of lines since line {block[0][0]} leaves a sentence without a "
                "partner; give each bad sentence and then its good one, or columns good and bad",
            )
        for (line, bad), (_, good) in zip(block[::2], block[1::2], strict=True):
            yield Entry(file.name, line, (good, bad), {})


def _good_and_bad(entry: Entry) -> tuple[str, str]:
    """A linguist's star marks the bad sentence, whichever comes first, and is no part of it."""
    good, bad = (text.strip() for text in entry.values)
    if is_number(good) or is_number(bad):
        raise UserError(f"{entry.file}:{entry.line}: the pair has a number in place of a sentence")
    if good.startswith("*") == bad.startswith("*"):
        return good, bad
    return (good, bad.lstrip("*")) if bad.startswith("*") else (bad, good.lstrip("*"))


def _words(text: str, entry: Entry, options: ReadOptions) -> list[str]:
    check_utterance_length(text, entry.file, entry.line)
    words = words_of(text, options)
    if len(words) > MAX_SENTENCE_LENGTH:
        raise too_long(entry.file, entry.line)
    if not words:
        raise UserError(f"{entry.file}:{entry.line}: a sentence of the pair has no words left")
    return words


def score_judgements(judgements: Sequence[Judgement]) -> dict[str, Any]:
    """Each paradigm's figures, and their means, in which every paradigm counts the same."""
    by_paradigm = defaultdict(list)
    for judgement in judgements:
        by_paradigm[judgement.pair.paradigm].append(judgement)
    paradigms = {name: _figures(own) for name, own in by_paradigm.items()}
    rows = list(paradigms.values())
    means = {name: fmean(row[name] for row in rows) for name in rows[0]}
    return means | {"pairs": len(judgements), "paradigms": paradigms}


def _figures(judgements: Sequence[Judgement]) -> dict[str, float]:
    credits = [judgement.credit("grammar") for judgement in judgements]
    figures = {"pairs": len(judgements), "accuracy": fmean(credits)}
    if "trigram" in judgements[0].surprisals:
        figures["trigram"] = fmean(judgement.credit("trigram") for judgement in judgements)
    return figures | {
        "ties": credits.count(0.5) / len(credits),
        "unknown": fmean(judgement.has_unknown for judgement in judgements),
    }
