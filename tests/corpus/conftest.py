import pytest

from cgilightning.corpus.options import ReadOptions
from cgilightning.corpus.reader import read_corpus


@pytest.fixture
def read(tmp_path):
    """Read text or bytes as a file."""

    def read(content, name="corpus", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_corpus(path, ReadOptions(**options))

    return read


@pytest.fixture
def lines(read):
    """The sentences of such a file, each as one string."""
    return lambda *arguments, **options: [
        " ".join(words) for words in read(*arguments, **options).sentences
    ]
