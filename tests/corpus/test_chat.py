import pytest

from cgilightning.corpus.reader import iter_sentences
from cgilightning.errors import UserError

HEADER = "@UTF8\n@Begin\n@Participants:\tKIM Kim Target_Child, MOT Mother,\n\tFAT Al Father\n"
TRANSCRIPT = f"""{HEADER}*KIM:\towl .
*MOT:\tthat's an
\towl .
%mor:\tn|misaligned
@Comment:\tlater
*FAT:\txxx .
*FAT:\tit can't hear you ?
@End
"""


def test_child_directed_speech_is_the_default(read, tmp_path):
    corpus = read(TRANSCRIPT)
    assert corpus.sentences == [["that's", "an", "owl", "."], ["it", "can't", "hear", "you", "?"]]
    assert corpus.account.left_out == {"utterances by KIM": 1, "utterances without words": 1}
    assert [sentence.line for sentence in iter_sentences(tmp_path / "corpus")] == [6, 11]


@pytest.mark.parametrize(
    ("speakers", "first_words"),
    [(["KIM"], ["owl"]), (["mother", "fat"], ["that's", "it"]), (["all"], ["owl", "that's", "it"])],
)
def test_speakers_by_code_or_role(read, speakers, first_words):
    assert [words[0] for words in read(TRANSCRIPT, speakers=speakers).sentences] == first_words


def test_an_unknown_speaker_is_refused(read):
    with pytest.raises(UserError, match=r"speaker 'MUM'.*MOT"):
        read(TRANSCRIPT, speakers=["FAT", "MUM"])


@pytest.mark.parametrize(
    ("tier", "words"),
    [
        ("&-um &=laughs <I see> [/] I see (.) it [!] . [+ IMP] \x151_2\x15", "I see it ."),
        ("(be)cause owlie@c 0is goed [: went] [*] +...", "because owlie went ."),
        ("+< Kim ‡ a bi:g rhi^no ↑ „ ☺yes☺ +/?", "Kim , a big rhino , yes ?"),
        ("xxx ‡ how_about ice+cream in New_York !", "how about ice cream in New_York !"),
        ("↫o-o↫owl [=! whispers] ⌈ yyy there ⌉ +!?", "owl there ?"),
        ("it 0*is *0is 00is 0aux 0be [: is] owl-0s owl-0*s .", "it owl owl ."),
        ("it <0is> [/] 0is [/] is .", "it is ."),
        ("it naps ; see; look : here [^c] now ,, yes .", "it naps ; see ; look : here now , yes ."),
        ("<no ; no> [/] owl$n # #1_2 naps .", "owl naps ."),
        ("看 ， 猫 。", "看 ， 猫 。"),
    ],
)
def test_codes_never_become_words(lines, tier, words):
    assert lines(f"{HEADER}*MOT:\t{tier}\n@End\n") == [words]


def test_clitics_split_as_in_the_treebank(lines):
    tier = "Won't Kim's owl come , I don't wanna , it can't at one o'clock ."
    assert lines(f"{HEADER}*MOT:\t{tier}\n", split_clitics=True) == [
        "Will n't Kim 's owl come , I do n't want to , it can n't at one o'clock ."
    ]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("MOT: hi .", "a CHAT line"),
        ("*MOT:\thi ] .", "unbalanced"),
        ("*MOT:\t<<hi .", "unbalanced"),
    ],
)
def test_malformed_lines_are_refused(read, line, cause):
    with pytest.raises(UserError, match=f":5: {cause}"):
        read(f"{HEADER}{line}\n")
