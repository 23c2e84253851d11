"""Rules that learn nothing. Like a parser, they see only the words."""

from collections import Counter
from collections.abc import Callable

import numpy as np

from cgilightning.display.progress import tracked
from cgilightning.evaluation.spans import Forest, Integers, Mask, Spans, sentence_of

FIRST_WORD_LABELS = 40

# From sentence bounds and which tokens are punctuation, to the starts and ends of spans.
Rule = Callable[[Integers, Mask], tuple[Integers, Integers]]


def baseline_spans(text: Forest, marks: Mask) -> dict[str, Spans]:
    """The phrases of each baseline, given which tokens are punctuation marks."""
    rules: dict[str, Rule] = {
        "right_branching": _right_branching,
        "left_branching": _mirrored(_right_branching),
        "punctuation_aware_right": _punctuation_aware,
        "punctuation_aware_left": _mirrored(_punctuation_aware),
        "final_punctuation_right": _final_punctuation,
    }
    spans = {
        name: _unlabelled(*rule(text.bounds, marks))
        for name, rule in tracked(rules.items(), "bracketing", "baselines")
    }
    spans["first_word_labels"] = _label_by_first_word(spans["final_punctuation_right"], text, marks)
    return spans


def _unlabelled(start: Integers, end: Integers) -> Spans:
    outermost_first = np.lexsort((-end, start))
    return Spans(start, end, np.zeros_like(start), [""], labelled=False)[outermost_first].phrases()


def _mirrored(rule: Rule) -> Rule:
    def mirror(bounds: Integers, marks: Mask) -> tuple[Integers, Integers]:
        start, end = rule(len(marks) - bounds[::-1], marks[::-1])
        return len(marks) - end, len(marks) - start

    return mirror


def _right_branching(bounds: Integers, marks: Mask) -> tuple[Integers, Integers]:
    return np.arange(len(marks)), np.repeat(bounds[1:], np.diff(bounds))


def _final_punctuation(bounds: Integers, marks: Mask) -> tuple[Integers, Integers]:
    """Right-branching, with each final mark attached above all that precedes it."""
    token = np.arange(len(marks))
    sentence = sentence_of(token, bounds)
    after_latest_word = np.maximum.accumulate(np.where(marks, 0, token + 1))
    body_end = after_latest_word[bounds[sentence + 1] - 1]
    final = token >= body_end
    return np.where(final, bounds[sentence], token), np.where(final, token + 1, body_end)


def _punctuation_aware(bounds: Integers, marks: Mask) -> tuple[Integers, Integers]:
    """As above, but each stretch between marks is a right-branching phrase of its own."""
    mark = np.flatnonzero(marks)
    # The distinct boundaries, in order. np.unique hashes them, which is many times slower.
    stretches = np.flatnonzero(np.bincount(np.concatenate([bounds, mark, mark + 1])))
    inner_start, inner_end = _right_branching(stretches, marks)
    start, end = _final_punctuation(bounds, marks)
    joining = stretches[:-1]
    return np.append(inner_start, start[joining]), np.append(inner_end, end[joining])


def _label_by_first_word(spans: Spans, text: Forest, marks: Mask) -> Spans:
    """One label for each of the commonest first words, one for the rest, and one for roots.

    A root attaches a final mark or, in text that mostly lacks them, is the whole sentence.
    """
    punctuated = 2 * marks[text.bounds[1:] - 1].sum() > len(text)
    root = marks[spans.end - 1] if punctuated else spans.is_whole_sentence(text.bounds)
    words = [text.words[start].lower() for start in spans.start[~root].tolist()]
    common = [word for word, _ in Counter(words).most_common(FIRST_WORD_LABELS)]
    number = {word: index for index, word in enumerate(common, 2)}
    label = np.zeros_like(spans.start)
    label[~root] = [number.get(word, 1) for word in words]
    return Spans(spans.start, spans.end, label, ["(root)", "(other)", *common])
