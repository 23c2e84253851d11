"""Labelled trees in round brackets, as in the Penn Treebank and its many relatives."""

from collections.abc import Iterator

from cgilightning.corpus.formats.base import Evidence, File, Reading
from cgilightning.corpus.formats.trees import unlabelled
from cgilightning.corpus.formats.trees.dialects import Dialect
from cgilightning.corpus.formats.trees.reader import read_trees
from cgilightning.corpus.formats.trees.recognising import evidence_of_trees, has_labels
from cgilightning.corpus.sentence import Sentence
from cgilightning.errors import UserError


def recognise(sample: str) -> Evidence:
    labelled = has_labels(sample)
    if labelled is False:
        return Evidence.NONE
    return min(evidence_of_trees(sample), Evidence.CLEAR if labelled else Evidence.LIKELY)


def read(file: File, reading: Reading) -> Iterator[Sentence]:
    labelled = has_labels(file.sample)
    if labelled is None and reading.options.format == "auto":
        raise UserError(
            f"{file.name}: the first word in each bracket may be a label or part of the sentence; "
            "say --format trees for labels, or --format brackets (data.format)"
        )
    if labelled is False and unlabelled.recognise(file.sample) >= Evidence.LIKELY:
        return unlabelled.read(file, reading)
    return read_trees(file, reading, Dialect.of(file.sample, reading.nulls_by_tag))
