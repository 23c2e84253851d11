"""What is not running text, and cannot be read."""

import re
from collections.abc import Iterator
from functools import lru_cache

from cgilightning.corpus.formats.base import Evidence, File, Reading, first_lines
from cgilightning.corpus.sentence import Sentence
from cgilightning.errors import UserError

# The kinds that one line gives away.
_SIGNATURES = {
    "HTML": r"(?i:<!doctype html|<html[ >])",
    "XML": r"<\?xml |<!DOCTYPE ",
    "subtitles": r"WEBVTT\b|\[Script Info\]|[\d:]{4,}[,.]\d+ *(?:-->|,) *\d+:\d\d|\{\d+\}\{\d+\}",
    "LaTeX": r"\\(?:documentclass|usepackage|begin|section|chapter)\*?[\[{]",
    "RTF": r"\{\\rtf",
    "a Praat TextGrid": r'File type = "ooTextFile',
    "the NEGRA export format": r"#BOS \d|#FORMAT \d",
    "BibTeX": r"@\w+\{[^\s,]+,$",
    "Markdown": r"```\w*$|\|? *:?-{3,}:? *\|",
    "an AMR graph": r"\(\w+ / [\w-]+(?:$| +:)",
    "program code": r"#!/|#include [<\"]|def \w+\(.*\):$|from [\w.]+ import \w+$|library\(\w+\)$",
}
_SIGNATURE = re.compile("|".join(f"({pattern})" for pattern in _SIGNATURES.values()))
# The kinds whose lines may also stand in text, and the share of the lines that must be theirs.
_HABITS = {
    # A lone <unk> or <laughs> is a word.
    "XML or HTML": (r".*?(?:</[\w:]+>|<[\w:]+ +[\w:-]+=|<[\w:]+ */>|<(?i:br|p)>)", 0.25),
    "XML or HTML around text": (r'<[\w:]+ +[\w:-]+="[^"]*".*>$', 0),
    "Markdown": (r"#{2,6} \w|.*?\]\((?:https?:|\S+\.\w+\))", 0.2),
    "Toolbox or LaTeX": (r"\\[a-z_]+\b", 0.5),
    "Python's lists or dictionaries": (r"""[\[{(]+['"][^'"]*['"][,:\]].*[\]}),]$""", 0.5),
    "dependency triples": (r"[\w:]+\(\S+-\d+'*, \S+-\d+'*\)$", 0.5),
    "a transcript with times": (r"[\[(]?\d+:\d\d(?::\d\d|[\])]|[.,]\d|$)", 0.45),
    "settings, YAML, or turns after speakers' names": (
        r"(?:- +)?[\w.-]+(?::(?:\s|$)| = )|\[[\w.]+\]$|---$|- \S",
        0.9,
    ),
}


@lru_cache(maxsize=1)
def kind_by_signature(sample: str) -> str | None:
    matches = (_SIGNATURE.match(line.strip()[:300]) for line in first_lines(sample)[:30])
    found = next(filter(None, matches), None)
    return list(_SIGNATURES)[(found.lastindex or 0) - 1] if found else None


def kind_of(sample: str) -> str | None:
    if kind := kind_by_signature(sample):
        return kind
    lines = [line.strip()[:300] for line in first_lines(sample)]
    for kind, (pattern, share) in _HABITS.items():
        found = list(filter(re.compile(pattern).match, lines))
        # Dialogue is often printed with a dash before every line.
        is_dialogue = all(line.startswith(("- ", "[")) and ":" not in line for line in found)
        if kind.startswith("settings") and (len(found) < 3 or is_dialogue):
            continue
        if len(found) > share * len(lines):
            return kind
    return None


def recognise(sample: str) -> Evidence:
    if kind_by_signature(sample):
        return Evidence.CLEAR
    return Evidence.LIKELY if kind_of(sample) else Evidence.NONE


def read(file: File, reading: Reading) -> Iterator[Sentence]:
    raise UserError(
        f"{file.name}: this looks like {kind_of(file.sample)}, which cannot be read; give plain or "
        "tagged text, trees, CSV, TSV, JSON, CHAT or CoNLL-U, or say --format text (data.format)"
    )
