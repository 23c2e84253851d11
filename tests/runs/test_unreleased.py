"""A stored language model. Its arrays mean what `Names.of` and `Splitting` say that they mean.

It was trained on 200 sentences of `examples/toy_treebank.py`, with the settings in its
`config.yaml`. Until a release writes this format, a deliberate change may remake the run and the
values. After that it belongs with that release's runs, and is never remade.
"""

from pathlib import Path

import pytest

import cgilightning

STORED = Path(__file__).with_name("unreleased") / "language_model"
# In bits, for each word and the end. The run does not know "zorps".
SURPRISALS = {
    "the little fox says that we want a kite .": [
        3.137, 4.017, 2.801, 20.682, 3.757, 4.017, 4.770, 2.778, 3.877, 0.634, 0.048
    ],
    "where do the zorps sleep ?": [7.191, 1.889, 2.907, 39.620, 4.589, 0.645, 0.022],
}  # fmt: skip


@pytest.mark.parametrize("sentence", SURPRISALS)
def test_it_gives_its_recorded_surprisals(sentence):
    found = [row["surprisal"] for row in cgilightning.surprisal(STORED, [sentence])]
    assert found == pytest.approx(SURPRISALS[sentence], abs=2e-3)
