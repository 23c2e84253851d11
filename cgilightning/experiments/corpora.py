"""Reading each corpus once, however many runs use it."""

from __future__ import annotations

from dataclasses import fields

from cgilightning.corpus.options import ReadOptions
from cgilightning.corpus.reader import Corpus, Paths, read_corpus


class CorpusCache:
    def __init__(self) -> None:
        self._corpora: dict[str, Corpus] = {}

    def read(self, paths: Paths, options: ReadOptions | None = None) -> Corpus:
        # A run's `data` section also holds keys that do not bear on reading.
        choices = [getattr(options or ReadOptions(), field.name) for field in fields(ReadOptions)]
        key = repr((paths, choices))
        if key not in self._corpora:
            self._corpora[key] = read_corpus(paths, options)
        return self._corpora[key]
