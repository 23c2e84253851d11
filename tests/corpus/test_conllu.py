import pytest

from cgilightning.corpus.reader import read_corpus
from cgilightning.errors import UserError


def conllu(*words):
    """A sentence from words written `ID FORM UPOS HEAD DEPREL`."""
    rows = [(word.split(" ") + ["_"] * 3)[:5] for word in words]
    return "".join("{}\t{}\t_\t{}\t_\t_\t{}\t{}\t_\t_\n".format(*row) for row in rows) + "\n"


OWLS = conllu(
    "1 « PUNCT 3 punct",
    "2 Owls NOUN 5 nsubj",
    "3 - PUNCT 5 punct",
    "4 can't AUX 3 aux",
    "5 read VERB 0 root",
    "6 it PRON 5 obj",
)


def test_syntactic_words_are_read(lines):
    first = conllu("1-2 Del", "1 De", "2 el", "2.1 es", "3 10\xa0000", "4 #")
    text = "# text = Del\n" + first + conllu("1 Sí")[:-1]
    assert lines(text) == ["De el 10_000 #", "Sí"]
    with pytest.raises(UserError, match=":10: a CoNLL-U row"):
        lines(text + "2 no tabs\n")


@pytest.mark.parametrize(
    ("options", "tags", "heads", "relations"),
    [
        (
            {},
            "PUNCT NOUN PUNCT AUX VERB PRON",
            [3, 5, 5, 3, 0, 5],
            "punct nsubj punct aux root obj",
        ),
        ({"drop_punctuation": True}, "NOUN AUX VERB PRON", [3, 3, 0, 3], "nsubj aux root obj"),
        (
            {"drop_punctuation": True, "split_clitics": True},
            "NOUN AUX X VERB PRON",
            [4, 4, 2, 0, 4],
            "nsubj aux dep root obj",
        ),
    ],
)
def test_gold_follows_the_words(read, options, tags, heads, relations):
    corpus = read(OWLS, **options)
    assert corpus.tags == [tags.split()]
    assert corpus.heads == [heads]
    assert corpus.relations == [relations.split()]


def test_gold_is_kept_only_if_every_sentence_has_it(read):
    corpus = read(OWLS + conllu("1 Hoot VERB"))
    assert (len(corpus.tags), corpus.heads) == (2, None)
    assert read("owls hoot").tags is None


@pytest.mark.parametrize(
    ("head", "cause"), [("4", "'4' is not a word"), ("_", "'_' is not"), ("3", "'3' makes a cycle")]
)
def test_a_malformed_head_is_a_notice_or_if_asked_an_error(read, tmp_path, caplog, head, cause):
    corpus = read(OWLS + conllu("1 Owls X 0 root", f"2 do X {head} dep", "3 hoot X 2 dep"))
    assert (len(corpus.sentences), corpus.heads) == (2, None)
    [notice] = caplog.messages
    assert f"corpus:9: the HEAD {cause}" in notice and "no sentence's heads are used" in notice
    with pytest.raises(UserError, match=f"corpus:9: the HEAD {cause}"):
        read_corpus(tmp_path / "corpus", check_heads=True)


def test_a_sentence_without_tags_or_heads_is_named(read, caplog):
    corpus = read(OWLS + "1\tYes" + "\t_" * 8)
    assert (len(corpus.sentences), corpus.tags, corpus.heads) == (2, None, None)
    assert "corpus:8: this sentence has no tags" in caplog.text
    assert "corpus:8: this sentence has no heads" in caplog.text


def test_speakers_are_chosen_by_role(lines):
    text = f"# speaker_role = Target_Child\n{conllu('1 owl')}"
    text += f"# speaker_role = Mother\n{conllu('1 yes')}"
    assert lines(text) == lines(text, speakers=["all"]) == ["owl", "yes"]
    assert lines(text, speakers=["mother"]) == ["yes"]
    with pytest.raises(UserError, match="speaker 'MOT'; they have Mother, Target_Child"):
        lines(text, speakers=["MOT"])
