import pytest
from hypothesis import given
from hypothesis import strategies as st

from cgilightning.corpus.options import ReadOptions
from cgilightning.corpus.reader import iter_sentences
from cgilightning.corpus.text import tokenize
from cgilightning.errors import UserError


@pytest.mark.parametrize(
    "text",
    [
        "(laughs) that owl again",
        "( laughs ) that owl again",
        "(1) Owls hoot .\n(2) Rain falls .",
        "(see above)",
        "(a b) c",
        "(OK then)\nwe go",
        "((door slams)) who is it ?",
        "(Really (I mean it) , yes .)",
        "(never closed\nowls hoot",
        "(I think so\nowls (some owls) hoot",
        "# 1 is mine\n; so is this",
        "*sigh* owls\n@ann hello",
    ],
)
def test_text_that_resembles_other_formats_is_text(read, text):
    corpus = read(text)
    assert corpus.trees is None
    assert corpus.sentences == [line.split() for line in text.split("\n")]


def test_format_overrides_the_content(lines):
    assert lines("(S (NN owl))", format="text") == ["(S (NN owl))"]
    assert lines("(noun owl)", format="trees") == ["owl"]
    with pytest.raises(UserError, match="unknown format 'xml'"):
        lines("owl", format="xml")


def test_each_line_can_be_kept(tmp_path, caplog):
    path = tmp_path / "text"
    path.write_text("\nOwls hoot .\n  \n? !\nRain\u2028falls\n\n", "utf-8")
    sentences = iter_sentences(path, ReadOptions(drop_punctuation=True), keep_blank=True)
    assert [s.words for s in sentences] == [[], ["Owls", "hoot"], [], [], ["Rain", "falls"], []]
    assert "text:4: left out a sentence" in caplog.text


@pytest.mark.parametrize(
    ("typed", "split"),
    [
        ("Where's the dog?", "Where 's the dog ?"),
        ("I can’t, Mr. Lee doesn't.", "I ca n’t , Mr. Lee does n't ."),
        ('"It costs $3.50 (or 1,000 yen)..."', '" It costs $ 3.50 ( or 1,000 yen ) ... "'),
        ("Stop. A well-fed owl naps at 10:30.", "Stop . A well-fed owl naps at 10:30 ."),
        ("¿Dónde está «l'hibou»?", "¿ Dónde está « l'hibou » ?"),
        ("उल्लू कहाँ है।", "उल्लू कहाँ है ।"),
        ("비가 와요, 梟が 鳴く。", "비가 와요 , 梟が 鳴く 。"),
    ],
)
def test_typed_text(lines, typed, split):
    assert lines(typed, tokenize=True) == [split]


@given(st.text("aB3.,'’\"-&<@/ \t\x01é犬。") | st.text())
def test_tokens_spell_the_line(line):
    words = tokenize(line)
    assert all(words)
    assert "".join(words) == "".join(line.split())


def test_tokenize_is_suggested_only_for_typed_text(lines, caplog):
    lines("Mr. Lee 's owl hoots .\nwhere is it ?\nin the U.S.")
    assert not caplog.text
    assert lines("Where's the dog?\nHere.") == ["Where's the dog?", "Here."]
    assert caplog.text.count("--tokenize") == 1
