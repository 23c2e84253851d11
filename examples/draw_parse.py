"""Draw a run's parse of a sentence. The README's picture is that of a default run on Spanish news.

python examples/draw_parse.py runs/spanish docs/tree.svg
"""

import argparse
from pathlib import Path

import cgilightning

SENTENCE = "Los vecinos viven en Madrid ."


def main() -> None:
    parser = argparse.ArgumentParser(description="Draw a run's parse of a sentence.")
    parser.add_argument("run", help="a run folder")
    parser.add_argument("out", type=Path, help="the SVG file to write")
    parser.add_argument("--sentence", default=SENTENCE, help="default: %(default)s")
    arguments = parser.parse_args()
    try:
        [tree] = cgilightning.parse(arguments.run, [arguments.sentence], unrefined=True)
        arguments.out.write_text(f"{tree.svg()}\n", encoding="utf-8")
    except (cgilightning.UserError, OSError) as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
