"""The file formats. To add one, write a module with `recognise` and `read`, and list it here."""

from cgilightning.corpus.formats import chat, conllu, markup, tagged, text, vertical
from cgilightning.corpus.formats.base import Evidence, Format
from cgilightning.corpus.formats.tables import delimited, json_records
from cgilightning.corpus.formats.trees import ccgbank, discbracket, penn, sinica, square, unlabelled

# Of the formats with the best evidence, the first reads the file.
FORMATS: dict[str, Format] = {
    "chat": chat,
    "conllu": conllu,
    "json": json_records,
    "ccgbank": ccgbank,
    "sinica": sinica,
    "discbracket": discbracket,
    "trees": penn,
    "square": square,
    "brackets": unlabelled,
    "vertical": vertical,
    "tagged": tagged,
    "table": delimited,
    "markup": markup,
    "text": text,
}
# Markup is recognised only to be refused.
FORMAT_CHOICES = ["auto", *sorted(FORMATS.keys() - {"markup"})]


def detect_format(sample: str) -> tuple[str, bool]:
    """The likeliest format of a file that starts so, and whether that is clear enough to act on."""
    likeliest = ""
    is_clear = True
    for name, format in FORMATS.items():
        evidence = format.recognise(sample)
        if evidence is Evidence.CLEAR:
            return name, is_clear
        if evidence is Evidence.LIKELY:
            likeliest = likeliest or name
        is_clear = is_clear and evidence is Evidence.NONE
    return likeliest or "text", is_clear
