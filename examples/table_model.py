"""A categorial grammar with no network: every probability has a parameter of its own.

cgilightning train paper-fast data.train=speech.txt categories.q=0.1 optimizer.lr=0.2 \\
    model.kind=examples/table_model.py:TableModel model.noise=0.5
"""

from dataclasses import dataclass

import torch

from cgilightning import CategorialModel, Weights, setting


class TableModel(CategorialModel):
    @dataclass
    class Settings(CategorialModel.Settings):
        noise: float = setting(1.0, least=0)  # of the first logits

    @classmethod
    def build(cls, settings, given):
        return cls(given.rules, given.words, settings.noise)

    def __init__(self, rules, words, noise):
        super().__init__(rules, words)
        self.root = torch.nn.Parameter(torch.zeros(rules.primitive_count))
        self.rule = torch.nn.Parameter(noise * torch.randn(len(rules)))
        self.word = torch.nn.Parameter(noise * torch.randn(words, len(rules.categories)))

    def weights(self, batch):
        # A category either becomes a word, or is the result of one of its rules.
        parent = self.symbol_category[self.result]
        rule, word = self.rule.exp(), self.word.exp()
        total = word.sum(0).index_add(0, parent, rule)
        return Weights(self.root.softmax(0), rule / total[parent], word[batch.words] / total)
