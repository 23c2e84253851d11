"""Write a small treebank from a made-up probabilistic grammar, one tree a line.

python examples/toy_treebank.py toy.trees --sentences 2000 --seed 0
"""

import argparse
import random
from pathlib import Path

# What follows an underscore steers agreement and selection, and is left out of the trees.
# The grammar is subcritical, so every derivation ends.
RULES: dict[str, dict[str, float]] = {
    "ROOT": {"S_main": 60, "S_command": 10, "SQ_main": 18, "SBARQ": 12},
    "S_main": {"NP_one VP_one ._stop": 55, "NP_many VP_many ._stop": 37, "SBAR_when , S ._stop": 8},
    "S_command": {"VP_bare ._stop": 3, "VP_bare ._cry": 1},
    "S": {"NP_one VP_one": 3, "NP_many VP_many": 2},
    "SQ_main": {
        "VBZ_do NP_one VP_bare ._ask": 3,
        "VBP_do NP_many VP_bare ._ask": 3,
        "MD NP_many VP_bare ._ask": 2,
        "VBZ_be NP_one PP ._ask": 1,
    },
    "SBARQ": {"WHNP SQ_gap ._ask": 3, "WHADVP SQ_whole ._ask": 2},
    "SQ_gap": {"VBZ_do NP_one VP_gap": 1, "VBP_do NP_many VP_gap": 1},
    "SQ_whole": {"VBZ_do NP_one VP_bare": 1, "VBP_do NP_many VP_bare": 1},
    "WHNP": {"WP": 1},
    "WHADVP": {"WRB": 1},
    "SBAR_that": {"IN_that S": 1},
    "SBAR_when": {"IN_when S": 1},
    "NP_one": {"PRP_one": 35, "NNP": 15, "DT_one NN_who": 36, "DT_one JJ NN_who": 14},
    "NP_many": {"PRP_many": 55, "DT_many NNS_who": 33, "DT_many JJ NNS_who": 12},
    "NP_object": {
        "PRP_object": 20,
        "DT_one NN_what": 34,
        "DT_one JJ NN_what": 14,
        "DT_many NNS_what": 16,
        "DT_one NN_who": 8,
        "NP_thing PP": 8,
    },
    "NP_thing": {"DT_one NN_what": 2, "DT_many NNS_what": 1},
    "NP_place": {"DT_one NN_where": 4, "DT_one JJ NN_where": 1},
    "PP": {"IN_place NP_place": 1},
    "ADJP": {"JJ": 2, "RB JJ": 1},
    "VP_gap": {"VB_transitive": 3, "VB_transitive PP": 1},
    **{
        f"VP_{form}": {
            f"{tag}_transitive NP_object": 42,
            f"{tag}_transitive NP_object PP": 10,
            f"{tag}_intransitive": 8,
            f"{tag}_intransitive PP": 16,
            f"{tag}_saying SBAR_that": 8,
            **({} if form == "bare" else {f"{tag}_be ADJP": 8, "MD VP_bare": 8}),
        }
        for form, tag in [("one", "VBZ"), ("many", "VBP"), ("bare", "VB")]
    },
}

VERBS = {
    "transitive": "see want like find hold paint bring open hide drop mend count",
    "intransitive": "sleep play sit wait sing jump wander",
    "saying": "think know say hope",
}

# Commonest first: the word of rank r is drawn with weight 1 / r.
WORDS: dict[str, str] = {
    "DT_one": "the a this every",
    "DT_many": "the some these those",
    "PRP_one": "she he it",
    "PRP_many": "you we they I",
    "PRP_object": "it them me him us",
    "NNP": "Mira Otto Juno Felix",
    "NN_who": "fox baker girl sailor goat farmer rabbit crow tailor giant",
    "NNS_who": "children foxes sailors goats bakers crows",
    "NN_what": "kite basket drum lantern pear map ladder hat spoon bell",
    "NNS_what": "pears kites shells buttons boots candles",
    "NN_where": "garden river barn kitchen bridge hill market tower",
    "JJ": "little red big quiet green heavy clever muddy bright",
    "RB": "very quite rather",
    "IN_place": "in near behind under beside",
    "IN_that": "that",
    "IN_when": "when if because",
    "MD": "can will should",
    "WP": "what who",
    "WRB": "why where how",
    "VBZ_do": "does",
    "VBP_do": "do",
    "VBZ_be": "is",
    "VBP_be": "seem look",
    "._stop": ".",
    "._cry": "!",
    "._ask": "?",
    ",": ",",
    **{
        f"{tag}_{kind}": " ".join(verb + ending for verb in verbs.split())
        for kind, verbs in VERBS.items()
        for tag, ending in [("VB", ""), ("VBP", ""), ("VBZ", "s")]
    },
}


def _expand(symbol: str, generator: random.Random) -> str:
    if symbol in WORDS:
        words = WORDS[symbol].split()
        [inside] = generator.choices(words, [1 / rank for rank in range(1, len(words) + 1)])
    else:
        [children] = generator.choices(list(RULES[symbol]), list(RULES[symbol].values()))
        inside = " ".join(_expand(child, generator) for child in children.split())
    return f"({symbol.partition('_')[0]} {inside})"


def generate(sentences: int = 2000, seed: int = 0) -> list[str]:
    """Bracketed trees, the same ones for the same seed."""
    generator = random.Random(seed)
    return [_expand("ROOT", generator) for _ in range(sentences)]


def main() -> None:
    parser = argparse.ArgumentParser(description="Write a small made-up treebank.")
    parser.add_argument("out", type=Path, help="the file to write")
    parser.add_argument("--sentences", type=int, default=2000, help="how many (default 2000)")
    parser.add_argument("--seed", type=int, default=0, help="the random seed (default 0)")
    arguments = parser.parse_args()
    if arguments.sentences < 1:
        parser.error("--sentences must be at least 1")
    trees = generate(arguments.sentences, arguments.seed)
    try:
        arguments.out.parent.mkdir(parents=True, exist_ok=True)
        arguments.out.write_text("\n".join(trees) + "\n", encoding="utf-8")
    except OSError as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
