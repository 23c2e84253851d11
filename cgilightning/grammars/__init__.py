"""What a learned grammar can do: parse, score, generate, describe and export."""

DEVICES = ("cpu", "cuda")
DECODERS = ("viterbi", "mbr")
MAX_K_BEST = 1000
DEFAULT_TOP = 8
DEFAULT_THRESHOLD = 1e-4
