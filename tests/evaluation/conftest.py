import pytest

from cgilightning.corpus.reader import read_corpus


@pytest.fixture
def trees(tmp_path):
    """Read trees written inline."""

    def read(*lines):
        (path := tmp_path / "inline.trees").write_text("\n".join(lines), encoding="utf-8")
        return read_corpus(path).trees

    return read
