"""Labelled trees in round brackets, as in the Penn Treebank and its many relatives."""

from cgilightning.corpus.formats.trees.reader import read
from cgilightning.corpus.formats.trees.recognising import recognise

__all__ = ["read", "recognise"]
