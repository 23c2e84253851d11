"""Setting sentences aside for testing, and sampling from the rest."""

import numpy as np

from cgilightning.corpus.reader import Corpus
from cgilightning.errors import UserError


def divide(
    corpus: Corpus, sample: int | None, hold_out: float | None
) -> tuple[Corpus, Corpus | None]:
    """The sentences to train on, and those held out, each in the corpus's order.

    Both are cut from one fixed shuffle, the held-out share first. That share is therefore the same
    for every sample, and a sample holds every smaller one.
    """
    if sample is None and not hold_out:
        return corpus, None
    total = len(corpus.sentences)
    # Unlike NumPy's newer generators, this one is promised never to change.
    order = np.random.RandomState(0).permutation(total)
    held, rest = np.split(order, [round(total * (hold_out or 0))])
    if hold_out and not (len(held) and len(rest)):
        raise UserError(
            f"data.hold_out={hold_out:g} would set aside {len(held):,} of the {total:,} sentences: "
            "give a share that leaves some to test on and some to train on"
        )
    if (sample or 0) > len(rest):
        raise UserError(
            f"data.sample={sample} is more than the {len(rest):,} sentences that there are"
            + " besides those held out" * bool(hold_out)
        )
    return corpus.take(sorted(rest[:sample])), corpus.take(sorted(held)) if hold_out else None
