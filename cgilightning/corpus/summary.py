"""Counts that let a user check a corpus before training on it."""

from collections import Counter
from typing import Any

from cgilightning.corpus.account import Account
from cgilightning.corpus.options import ReadOptions
from cgilightning.corpus.reader import Paths, iter_sentences
from cgilightning.corpus.spelling import by_type
from cgilightning.display.progress import tracked

_COMMONEST = 20


def summarise(paths: Paths, options: ReadOptions | None = None) -> dict[str, Any]:
    """What is read from a corpus and what is left out, as plain data. The corpus is streamed."""
    account = Account()
    spellings: Counter[str] = Counter()
    lengths: Counter[int] = Counter()
    trees = 0
    pending: list[str] = []
    for sentence in tracked(iter_sentences(paths, options, account=account), "reading"):
        lengths[len(sentence.words)] += 1
        trees += sentence.tree is not None
        # Counting costs less by the batch than by the sentence.
        pending += sentence.words
        if len(pending) > 10_000:
            spellings.update(pending)
            pending.clear()
    spellings.update(pending)
    types = by_type(spellings)
    return {
        "sentences": lengths.total(),
        "tokens": types.total(),
        "types": len(types),
        "trees": trees,
        "files": dict(account.files),
        "lengths": dict(sorted(lengths.items())),
        "commonest": dict(types.most_common(_COMMONEST)),
        "left_out": dict(+account.left_out),
        "skipped_files": account.skipped_files,
    }
