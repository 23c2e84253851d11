"""Draw surprisal across a garden-path sentence, and across the same with a comma.

python examples/garden_path.py runs/speech garden-path.svg
"""

import sys

import matplotlib
from matplotlib.figure import Figure

import cgilightning

CONTROL = "when you eat , the cookie is gone ."
GARDEN_PATH = CONTROL.replace(" ,", "")


def draw(run: str, path: str) -> None:
    figure = Figure((8, 2.8), layout="constrained")
    panels = figure.subplots(1, 2, sharey=True)
    words = GARDEN_PATH.split()
    for label, sentence, style in [("no comma", GARDEN_PATH, "o-"), ("comma", CONTROL, "s--")]:
        rows = cgilightning.surprisal(run, [sentence], trigram=True)
        rows = [row for row in rows if row["word"] in words]
        for axes, column in zip(panels, ("surprisal", "trigram"), strict=True):
            axes.plot([row[column] for row in rows], style, label=label)
    for axes, title in zip(panels, ("grammar", "trigram"), strict=True):
        axes.set_xticks(range(len(words)), words)
        axes.set_title(title)
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].set(ylabel="surprisal (bits)", ylim=(0, None))
    panels[0].legend(frameon=False, loc="upper left")
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": ""}):
        figure.savefig(path, metadata={"Date": None} if path.endswith(".svg") else None)


if __name__ == "__main__":
    draw(*sys.argv[1:])
