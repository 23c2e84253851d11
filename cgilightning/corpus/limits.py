"""The limits on input. All lie well above real use, and past them input is refused."""

from cgilightning.errors import UserError

MAX_SENTENCE_LENGTH = 1000  # words; the most that the chart can take
MAX_NESTING = 2500  # brackets open at once
MAX_LINE_LENGTH = 10_000_000  # characters
MAX_UTTERANCE_LENGTH = 50_000  # characters of a sentence that is not just split on spaces
MAX_TRANSCRIPT_LENGTH = 20_000_000  # characters; a CHAT transcript is read whole
MAX_JSON_LENGTH = 50_000_000  # characters; so is JSON, unless it has a value a line

# A compressed file may unpack to this many times its size, within the two bounds in bytes.
MAX_COMPRESSION_RATIO = 100
ALWAYS_UNPACKED_SIZE = 64 * 2**20
MAX_UNPACKED_SIZE = 2 * 2**30


def check_utterance_length(text: str, file: str, line: int) -> None:
    """Guard the code that splits an utterance into words, which slows down on long ones."""
    if len(text) > MAX_UTTERANCE_LENGTH:
        raise UserError(
            f"{file}:{line}: the utterance is over the limit of {MAX_UTTERANCE_LENGTH:,} characters"
        )


def max_unpacked_size(packed_size: int) -> int:
    return min(MAX_UNPACKED_SIZE, max(ALWAYS_UNPACKED_SIZE, MAX_COMPRESSION_RATIO * packed_size))
