import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cgilightning.corpus.formats.text import _split_into_sentences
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
        "and/or he/she\nTCP/IP is not AC/DC",
        "see http://a.org/b c/d\nsnake_case my_name\nNew_York is big",
        "well, he left\nno, she did\nyes, text",
        "text, he said, is all\nwe read it, though",
        "1,000 men came\n2,000 men left\n3,000 men stayed",
        "owls\thoot\nrain\tfalls",
        "\towls hoot\n\train falls\t",
        "[laughs] owls hoot\n[1] see above",
        '["sic"] he said\n{ so } it is',
        "<unk> owls hoot\nthe <unk> is < 3 and > 2",
        "- owls hoot\n- do they ?\n- yes",
        "yes\nno\nowl\n.",
        "see NATO\nask IBM",
        "\n".join(["we ask IBM", "they see NATO"] * 6),
        "\n".join(["a X b", "c Y d"] * 6),
        "\n".join(["thank_you", "all_gone"] * 12),
        "owls hoot\ncall,text,write\nrain falls\nwe wait",
        "library(s) are quiet",
        "Note: owls hoot\nrain falls\n10:30 is late",
        "我 喜欢 猫头鹰 。\n下雨 了",
        "コンピューター",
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


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ('<?xml version="1.0"?>\n<s>owls</s>', "XML"),
        ('<corpus>\n\t<w pos="NN">owls</w>\n\t<w pos="V">hoot</w>\n</corpus>', "XML"),
        ("<!DOCTYPE html>\n<p>Owls (some) hoot", "HTML"),
        (
            "1\n00:00:01,000 --> 00:00:02,000\nOwls hoot.\n\n2\n00:00:03,000 --> 00:00:04,000\nYes",
            "subtitles",
        ),
        ("Owls hoot.<br>\nRain falls.<br>", "XML or HTML"),
        ('<doc id="1">\n' + "owls hoot\n" * 20 + "</doc>", "XML or HTML"),
        ("0:00\nowls hoot\n0:03\nrain falls", "a transcript with times"),
        ("WEBVTT\n\n00:01.000 --> 00:02.000\nOwls hoot.", "subtitles"),
        ("[Script Info]\nTitle: owls", "subtitles"),
        ("\\documentclass[a4paper]{article}\nOwls hoot.", "LaTeX"),
        ("{\\rtf1\\ansi Owls hoot.}", "RTF"),
        ('File type = "ooTextFile"\nxmin = 0', "a Praat"),
        ("#BOS 1\nOwls\tNN\t--\tSB\t500\nhoot\tVV\t--\tHD\t500\n#EOS 1", "the NEGRA"),
        ("| id | text |\n|---|---|\n| 1 | owls hoot |", "Markdown"),
        ("(h / hoot-01\n  :ARG0 (o / owl))", "an AMR"),
        ("['owls', 'hoot']\n['rain', 'falls']", "Python"),
        ("[('owls', 'NNS'), ('hoot', 'VBP')]", "Python"),
        ("nsubj(hoot-2, owls-1)\nroot(ROOT-0, hoot-2)", "dependency"),
        ("- text: owls hoot\n  id: 1\n- text: rain falls", "settings, YAML"),
    ],
)
def test_markup_is_refused_unless_it_is_called_text(read, text, kind):
    with pytest.raises(UserError, match=f"looks like {kind}.*CSV.*--format text"):
        read(text)
    assert read(text, format="text").sentences[0] == text.split("\n")[0].split()


def test_a_spreadsheet_is_named_as_one(read):
    with pytest.raises(UserError, match="looks like a spreadsheet"):
        read(b"PK\x03\x04\x14\x00\xff")


PROSE = 'Night fell. Dr. Lee saw a well-\nfed owl. "Is it\nyours?" she asked.\n\nA Title\n\nIt was.'


def test_prose_is_split_into_sentences(lines, tmp_path, caplog):
    lines(PROSE)
    assert "--split-sentences" in caplog.text
    sentences = iter_sentences(tmp_path / "corpus", ReadOptions(split_sentences=True))
    assert [(each.line, " ".join(each.words)) for each in sentences] == [
        (1, "Night fell ."),
        (1, "Dr. Lee saw a well-fed owl ."),
        (2, '" Is it yours ? " she asked .'),
        (5, "A Title"),
        (7, "It was ."),
    ]
    spoken = lines(
        'She said, "Stop. Go home." (He did.) "Good. 他说：「好。」「走。」', split_sentences=True
    )
    assert spoken[:4] == ['She said , " Stop .', 'Go home . "', "( He did . )", '" Good .']
    assert spoken[5] == "「 走 。 」"
    assert len(lines("Es war am 3. Mai. Es regnete.", split_sentences=True, language="de")) == 2


@pytest.mark.parametrize("width", [23, 70, 10**6])
def test_wrapping_does_not_change_the_sentences(lines, width):
    expected = [f"Owl {number} saw Mr. Lee{' far' * (number % 9)} away ." for number in range(1500)]
    text = textwrap.fill(" ".join(expected).replace(" .", "."), width)
    assert lines(text, split_sentences=True) == expected


@given(st.text("aB3.?!\"'()<>@ \n。犬é") | st.text())
def test_splitting_loses_no_character(text):
    found = _split_into_sentences(enumerate(text.split("\n"), 1), "", "en")
    assert "".join("".join(sentence.split()) for _, sentence in found) == "".join(text.split())


@pytest.mark.parametrize(
    "text", ["猫头鹰在树上叫。", "梟が木の上で鳴いている。", "นกฮูกร้องอยู่บนต้นไม้"]
)
def test_text_without_spaces_needs_characters(read, text):
    for content in (text, f"id,text\n1,{text}"):
        with pytest.raises(UserError, match=r"no spaces between words.*--characters"):
            read(content, tokenize=True)
        (words,) = read(content, characters=True).sentences
        assert "".join(words) == text
        assert all(sum(map(str.isalpha, word)) <= 1 for word in words)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("owls hoot", {"speakers": ["MOT"]}),
        ("1\tOwls" + "\t_" * 8, {"speakers": ["MOT"]}),
        ("id,text\n1,owls hoot", {"speakers": ["MOT"]}),
        ("owls hoot", {"morphemes": True}),
        ("owls hoot", {"column": "text"}),
        ("owls hoot", {"language": "de"}),
        ("(S (N owls) (V hoot))", {"morphemes": True}),
        ("(S (N owls) (V can't))", {"split_clitics": True}),
        ("(S (N owls) (V hoot.))", {"tokenize": True}),
        ("@Begin\n*MOT:\towls .", {"split_sentences": True}),
    ],
)
def test_an_option_that_can_do_nothing_is_refused(read, tmp_path, text, options):
    (name,) = options
    with pytest.raises(UserError, match=f"data.{name}.*would do nothing"):
        read(text, **options)
    inherited = [name, "tokenize"]
    assert next(iter_sentences(tmp_path / "corpus", ReadOptions(**options), inherited=inherited))


def test_an_option_need_not_suit_every_file(tmp_path):
    (tmp_path / "a").write_text("(S (N owls) (V hoot))")
    (tmp_path / "b").write_text("Rain!")
    assert len(list(iter_sentences(tmp_path, ReadOptions(tokenize=True)))) == 2
