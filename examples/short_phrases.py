"""A guide that bounds the length of phrases.

cgilightning train paper-fast data.train=speech.txt \\
    guide.kind=examples/short_phrases.py:ShortPhrases guide.longest=3
"""

from dataclasses import dataclass

from cgilightning import Guidance, Guide, setting


class ShortPhrases(Guide):
    """A longer phrase must reach one edge of its sentence, or there would be no whole tree."""

    @dataclass
    class Settings(Guide.Settings):
        longest: int = setting(4, least=1)

    def __call__(self, text):
        sentence, start, end = text.batch.spans()
        is_short = end - start <= self.settings.longest
        reaches_edge = (start == 0) | (end == text.batch.lengths[sentence])
        allowed = is_short | reaches_edge
        return Guidance(allowed, facts={"spans_forbidden": (~allowed).sum()})
