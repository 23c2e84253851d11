"""Text that LaTeX prints as it is."""

import re

_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    # After the \\ that ends a row, [ and * would be read as its options.
    | {character: f"{{{character}}}" for character in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        '"': r"\texttt{\char34}",
    }
)
_CONTROLS = re.compile(r"[\x00-\x1f\x7f]")


def latex_text(text: str) -> str:
    # TeX would join -- into a dash, and '' or ,, into a quotation mark.
    plain = _CONTROLS.sub(" ", text).translate(_ESCAPES)
    return re.sub(r"([-',])(?=\1)", r"\1{}", plain)
