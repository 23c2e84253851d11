"""The file formats. To add one, write a module with `recognise` and `read`, and list it here."""

from cgilightning.corpus.formats import chat, conllu, text, trees
from cgilightning.corpus.formats.base import Evidence, Format

# The first to recognise a file reads it.
FORMATS: dict[str, Format] = {
    "chat": chat,
    "conllu": conllu,
    "trees": trees,
    "text": text,
}


def detect_format(sample: str) -> tuple[str, bool]:
    """The likeliest format of a file that starts so, and whether that is clear enough to act on."""
    is_clear = True
    for name, format in FORMATS.items():
        evidence = format.recognise(sample)
        if evidence >= Evidence.LIKELY:
            return name, is_clear and evidence is Evidence.CLEAR
        is_clear = is_clear and evidence is Evidence.NONE
    return "text", False
