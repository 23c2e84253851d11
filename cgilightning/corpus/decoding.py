"""From bytes to passages: stretches of whole lines, which are quicker to handle than lines."""

import codecs
import io
import unicodedata
from collections.abc import Iterator
from itertools import chain

from cgilightning.corpus.limits import MAX_LINE_LENGTH
from cgilightning.corpus.sources import Source
from cgilightning.errors import UserError

_ADVICE = "name its encoding with --encoding (data.encoding), such as cp1252, utf-16 or euc-kr"
_BINARY = {
    b"PK\x03\x04": "a spreadsheet or a document; save it as CSV or text. An archive needs .zip",
    b"\xd0\xcf\x11\xe0": "a spreadsheet or a document; save it as CSV or text",
    b"%PDF-": "a PDF; save it as text",
}


def check_encoding(encoding: str) -> None:
    try:
        "".encode(encoding)
    except (LookupError, ValueError):
        raise UserError(f"unknown encoding {encoding!r}") from None


def read_passages(source: Source, encoding: str) -> Iterator[str]:
    """The composed text of a file. A passage lacks the newline that ends its last line."""
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), translate=True)
    line = 1
    unfinished = ""
    for block in chain(source.blocks(), [b""]):
        for signature, kind in _BINARY.items() if line == 1 else ():
            if block.startswith(signature):
                raise UserError(f"{source.name}: this looks like {kind}")
        try:
            text = decoder.decode(block, final=not block)
        except UnicodeError as error:
            line += block[: getattr(error, "start", 0)].count(b"\n")
            raise UserError(f"{source.name}:{line}: not {encoding} text; {_ADVICE}") from None
        if "\0" in text:
            raise UserError(f"{source.name}: not {encoding} text; if it is text at all, {_ADVICE}")
        # Files joined with cat have byte order marks in the middle too.
        finished, newline, rest = text.replace("\ufeff", "").rpartition("\n")
        if newline:
            yield unicodedata.normalize("NFC", unfinished + finished)
            line += finished.count("\n") + 1
            unfinished = ""
        unfinished += rest
        if len(unfinished) > MAX_LINE_LENGTH:
            raise UserError(
                f"{source.name}:{line}: the line is over the limit of "
                f"{MAX_LINE_LENGTH:,} characters"
            )
    if unfinished:
        yield unicodedata.normalize("NFC", unfinished)
