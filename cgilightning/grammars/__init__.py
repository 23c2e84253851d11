"""What a learned grammar can do: parse, score, generate, describe and export."""

DECODERS = ("viterbi", "mbr")
