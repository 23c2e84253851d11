"""The parameter files of evalb (Sekine and Collins)."""

from dataclasses import dataclass, field
from pathlib import Path

from cgilightning.errors import UserError


@dataclass
class Parameters:
    """The defaults are those of evalb given an empty file."""

    labelled: bool = True
    cutoff_length: int = 40
    max_errors: int = 10
    deleted_labels: set[str] = field(default_factory=set)
    deleted_for_length: set[str] = field(default_factory=set)
    equal_labels: list[tuple[str, str]] = field(default_factory=list)
    equal_words: list[tuple[str, str]] = field(default_factory=list)


COLLINS = Parameters(
    deleted_labels={"TOP", "-NONE-", ",", ":", "``", "''", "."},
    deleted_for_length={"-NONE-"},
    equal_labels=[("ADVP", "PRT")],
)


def read_parameters(path: str | Path) -> Parameters:
    # Comments may be in any encoding; a damaged setting is refused below.
    lines = Path(path).read_text(encoding="utf-8-sig", errors="replace").split("\n")
    parameters = Parameters()
    for number, line in enumerate(lines, 1):
        match line.split():
            case [] | ["DEBUG" | "QUOTE_LABEL", _]:
                pass
            case [first, *_] if first.startswith("#"):
                pass
            case ["LABELED", "0" | "1" as flag]:
                parameters.labelled = flag == "1"
            case ["MAX_ERROR", count] if count.isdecimal():
                parameters.max_errors = int(count)
            case ["CUTOFF_LEN", length] if length.isdecimal():
                parameters.cutoff_length = int(length)
            case ["DELETE_LABEL", label]:
                parameters.deleted_labels.add(label)
            case ["DELETE_LABEL_FOR_LENGTH", label]:
                parameters.deleted_for_length.add(label)
            case ["EQ_LABEL", first, second]:
                parameters.equal_labels.append((first, second))
            case ["EQ_WORD", first, second]:
                parameters.equal_words.append((first, second))
            case _:
                raise UserError(f"{path}:{number}: {line.strip()[:60]!r} is no evalb parameter")
    return parameters
