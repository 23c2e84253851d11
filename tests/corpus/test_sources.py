import bz2
import gzip
import lzma
import select
import subprocess
import sys
import unicodedata
import zipfile

import pytest

from cgilightning.corpus.reader import read_corpus
from cgilightning.errors import UserError

TREES = "(S (NN Café)\n  (VBZ opens))\n(S (NN Rain))\n"
TEXT = "Café opens\n\nRain\n"


@pytest.mark.parametrize("text", [TREES, TEXT])
@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("bom", lambda text: text.encode("utf-8-sig")),
        ("crlf", lambda text: text.replace("\n", "\r\n").encode()),
        ("cr", lambda text: text.replace("\n", "\r").encode()),
        ("decomposed", lambda text: unicodedata.normalize("NFD", text).encode()),
        ("010 #a [b].TXT", str.encode),
        ("a.GZ", lambda text: gzip.compress(text.encode())),
        ("a.bz2", lambda text: bz2.compress(text.encode())),
        ("a.xz", lambda text: lzma.compress(text.encode())),
    ],
)
def test_ways_of_saving(lines, text, name, save):
    assert lines(save(text), name) == ["Café opens", "Rain"]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_another_encoding_is_one_option(lines, encoding):
    content = f"Rain\n{TEXT}".encode(encoding)
    assert lines(content, encoding=encoding) == ["Rain", "Café opens", "Rain"]
    with pytest.raises(UserError, match=r"corpus:\d: not utf-8.*--encoding"):
        lines(content)


def test_the_line_of_a_bad_byte_is_named(read):
    with pytest.raises(UserError, match="corpus:30001: "):
        read("café\n".encode() * 30_000 + b"caf\xe9\n")


FOLDER = {
    "b/2.txt": "three",
    "a.txt": "one",
    "b/1.TXT": "two",
    "README.txt": "about this corpus",
    "0metadata.cdc": "Title: owls",
    "a.txt~": "old",
    ".DS_Store": "\0",
    ".git/HEAD": "ref",
    "__MACOSX/b/1.TXT": "\0",
}


@pytest.mark.parametrize("given", ["corpus", "corpus/*", "corpus/**", "corpus.ZIP"])
def test_folders_globs_and_archives_hold_the_same(tmp_path, given):
    with zipfile.ZipFile(tmp_path / "corpus.ZIP", "w") as archive:
        for name, content in FOLDER.items():
            archive.writestr(name, content)
        archive.extractall(tmp_path / "corpus")
    corpus = read_corpus(tmp_path / given)
    assert corpus.sentences == [["one"], ["two"], ["three"]]
    assert len(corpus.account.skipped_files) == 3


def test_trees_are_kept_only_if_every_sentence_has_one(tmp_path, caplog):
    (tmp_path / "a").write_text(TREES, "utf-8")
    (tmp_path / "b").write_text(TEXT, "utf-8")
    corpus = read_corpus([tmp_path / "a", tmp_path / "b"])
    assert (len(corpus.sentences), corpus.trees) == (4, None)
    assert "b has no trees" in caplog.text


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        ("", "a", "empty"),
        (" \n\n", "a", "empty"),
        (TEXT, "a.gz", "a.gz: cannot be read"),
        (gzip.compress(TEXT.encode())[:-9], "a.gz", "a.gz: cannot be read"),
        (TEXT, "a.zip", "a.zip: cannot be read"),
    ],
)
def test_unreadable_files(read, content, name, cause):
    with pytest.raises(UserError, match=cause):
        read(content, name)


def test_an_unknown_encoding_is_refused(read):
    with pytest.raises(UserError, match="unknown encoding 'hex'"):
        read(TEXT, encoding="hex")


@pytest.mark.parametrize("line", ["owls hoot", "(laughs) owls", "(S (NNS owls) (VBP hoot))"])
def test_a_pipe_is_answered_line_by_line(line):
    program = (
        "from cgilightning.corpus.reader import iter_sentences\n"
        "for sentence in iter_sentences('-'): print(len(sentence.words), flush=True)"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", program], **pipes) as process:
        for _ in range(2):
            print(line, file=process.stdin, flush=True)
            assert select.select([process.stdout], [], [], 30)[0]
            assert process.stdout.readline() == "2\n"


@pytest.mark.parametrize(
    ("later", "answers"),
    [(["owls hoot", "", "owls"], ["2 2", "3 0", "4 1"]), (["(S (NNS owls) (VBP hoot))"], ["2 2"])],
)
def test_a_pipes_opening_blank_line_is_answered_once_and_settles_no_format(later, answers):
    program = (
        "from cgilightning.corpus.reader import iter_sentences\n"
        "for s in iter_sentences('-', keep_blank=True): print(s.line, len(s.words), flush=True)"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", program], **pipes) as process:
        print(file=process.stdin, flush=True)
        assert select.select([process.stdout], [], [], 30)[0]
        assert process.stdout.readline() == "1 0\n"
        assert process.communicate("\n".join(later))[0].splitlines() == answers
