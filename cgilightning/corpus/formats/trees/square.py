"""Labelled trees in square brackets, plain or as LaTeX's forest and qtree have them."""

import re
from collections.abc import Iterator

from cgilightning.corpus.formats.base import Evidence, File, Reading
from cgilightning.corpus.formats.trees import penn
from cgilightning.corpus.formats.trees.dialects import NUMBERING
from cgilightning.corpus.sentence import Sentence
from cgilightning.corpus.tree import escape

# In the order in which they are applied. None takes a line break away, and each starts with a
# fixed character, which makes it quick to rule out.
_LATEX = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"\n[ \t]*(?:%|\\(?:documentclass|usepackage|caption|label)\b|for tree *=).*", "\n"),
        (r"\\(?:(?:begin|end)\{\w+\}|edge *\[[^][\n]*\] *;|textsubscript\{\w*\})", ""),
        (r"\\qroof *\{([^{}\n]*)\} *\.([^\s\]]+)", r"[\2 \1]"),
        (r"\[[._](?=[\w{\\])", "["),
        (r"\]\.[A-Z][^\s\]]*", "]"),
        (r", *(?:roof|triangle|baseline|phantom|[a-z][a-z ]{0,20}=)[^][\n]*", ""),
        (r"\$[_^](?:\{[^{}\n]*\}|\w)\$", ""),
        (r"_(?<!\\_)\{[^{}\n]*\}", ""),
        (r"\$'\$", "'"),
        (r"\\(?<=[A-Z]\\)1", "'"),
        (r"\\\\", " "),
        (r"\\textbackslash\b", "\0"),
        # A command, but not the rest of a category such as S\NP.
        (r"\\(?:(?<![A-Z}\d]\\)[A-Za-z]+|[a-z]{3,})", ""),
        (r"\{(?<!\\\{)", ""),
        (r"\}(?<!\\\})", ""),
        (r"\\(?=[$%&#_{}])", ""),
        ("\0", r"\\"),
    ]
]


def recognise(sample: str) -> Evidence:
    if "[" not in sample:
        return Evidence.WEAK if sample.startswith("\\begin{forest}") else Evidence.NONE
    return penn.recognise(_in_round_brackets(sample[:10_000]))


def read(file: File, reading: Reading) -> Iterator[Sentence]:
    passages = map(_in_round_brackets, file.passages)
    return penn.read(File(file.name, passages, _in_round_brackets(file.sample)), reading)


def _in_round_brackets(text: str) -> str:
    # A bracket in braces is text, as in NP{[}3{]}.
    text = "\n" + text.replace("{[}", "\1").replace("{]}", "\2")
    for pattern, replacement in _LATEX:
        text = pattern.sub(replacement, text)
    text = escape(NUMBERING.sub("", text[1:])).replace("[", "(").replace("]", ")")
    return text.replace("\1", "[").replace("\2", "]")
