import pytest

from cgilightning.corpus.formats.tables.columns import read_columns
from cgilightning.corpus.formats.tables.writer import table_lines
from cgilightning.corpus.reader import iter_sentences
from cgilightning.errors import UserError

SENTENCES = ['owls say "hoo" , I hear', "rain falls"]
QUOTED = '"owls say ""hoo"" , I hear"'
ESCAPED = '"owls say \\"hoo\\" , I hear"'


@pytest.mark.parametrize(
    "text",
    [
        f"id,gloss\n1,{QUOTED}\n2,rain falls\n",
        f"\ufeffID;Sentence \r\n1;{QUOTED}\r\n;\r\n\r\n2;rain falls\r\n",
        f"sep=;\nid;text;rt\n1;{QUOTED};1,5\n2;rain falls\n",
        f"Items, as of May,,\n,,\nid,TEXT,\n1,{QUOTED},\n2,rain falls,\n",
        f"id, utterance\n1, {QUOTED}\nid, utterance\n2, rain falls\n",
        f'"","text"\n"1",{QUOTED}\n"2",NA\n"3","rain\nfalls"\n',
        f'"n" "text"\n"1" 7 {ESCAPED}\n"2" 8 "rain falls"\n',
        f'"text"\t"n"\n"1"\t{ESCAPED}\t7\n"2"\t"rain falls"\t8\n',
        f'"text"\n"1" {ESCAPED}\n"2" "rain falls"\n',
        f'{{"authors": ["Ann"], "sentences": [{ESCAPED}, "rain falls"]}}',
        f"sentence\n{QUOTED}\nrain falls\n",
        f"My items\n\nsentence\n{QUOTED}\nrain falls\n",
        f"text,tree\n{QUOTED},(S (NP (N owls)) (VP (V say)))\nrain falls,(S (N rain) (V falls))\n",
        f'// exported\n[{{}}, {{"text": {ESCAPED}}}, {{"text": "rain falls"}}]',
        f"sentence\ttext\n1\t{SENTENCES[0]}\n2\train falls\n",
        f"id|text\n1|{SENTENCES[0]}\n2|rain falls\n",
        f'{{"id": 1, "Text": {ESCAPED}}}\n\n{{"Text": "rain falls", "x": [1]}}\n',
        f'[\n {{\n  "text": {ESCAPED}\n }},\n {{"text": null}},\n {{"text": "rain falls"}}\n]',
        f'{{\n "a": {{"text": {ESCAPED}}}\n}}\n{{\n "a": {{"text": ["rain", "falls"]}}\n}}',
        f'[{ESCAPED}, "rain falls"]',
        f'{{"version": 1, "data": [{{"text": {ESCAPED}}}, {{"text": "rain falls"}}]}}',
        f'{{"id": [1, 2], "text": [{ESCAPED}, "rain falls"]}}',
        f'{{"text": {{"0": {ESCAPED}, "1": "rain falls"}}}}',
        f'{{"columns": ["id", "text"], "data": [[1, {ESCAPED}], [2, "rain falls"]]}}',
        '[["owls", "say", "\\"hoo\\"", ",", "I", "hear"], ["rain", "falls"]]',
    ],
)
def test_ways_of_saving_a_table(lines, text):
    assert lines(text) == SENTENCES


@pytest.mark.parametrize("before", [0, 70])
@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (['" hoo , it said', "rain falls", 'and hoo "'], None),
        (['"hoo" it said', '" no', "rain falls"], None),
        ([ESCAPED, '"rain\nfalls"'], SENTENCES),
    ],
)
def test_quotation_marks_in_any_row_of_a_tsv(lines, before, cells, expected):
    rows = (f"{number}\t{cell}\n" for number, cell in enumerate(["we wait"] * before + cells))
    assert lines("id\ttext\n" + "".join(rows))[before:] == (expected or cells)


def test_the_name_decides_between_a_table_and_text(lines):
    assert lines(f"{QUOTED}\nrain falls", "saved.CSV") == SENTENCES
    assert lines(f"{QUOTED}\nrain falls", "saved.txt")[0] == QUOTED
    assert lines("\n".join(SENTENCES), "typed.csv") == SENTENCES
    with pytest.raises(UserError, match="from 'kind', 'stimulus'"):
        lines("kind, stimulus\na, owls hoot\nb, rain falls", "typed.csv")


def test_a_lone_heading_is_not_dropped_in_silence(lines, caplog):
    assert lines("text\nowls hoot") == ["owls hoot"]
    assert "'text' is taken as a column's name" in caplog.text


@pytest.mark.parametrize(
    "text",
    [
        "who,text\n*MOT:,owls hoot\n*CHI:,hoo",
        '{"speaker": {"code": "MOT"}, "text": "owls hoot"}\n'
        '{"speaker": {"code": "CHI"}, "text": "hoo"}',
    ],
)
def test_other_ways_to_name_a_speaker(lines, text):
    assert lines(text) == ["owls hoot"]


def test_a_tsv_need_not_quote_its_quotation_marks(lines):
    assert lines('id\ttext\n1\t" hoo " it said\n2\t" no') == ['" hoo " it said', '" no']


@pytest.mark.parametrize(
    ("text", "columns", "column"),
    [
        ("item,Target Line\n1,owls hoot\n2,rain falls", "'item', 'Target Line'", "target line"),
        ("item;stimulus\na;owls hoot\nb;rain falls", "'item', 'stimulus'", "stimulus"),
        ("item,stimulus\n1,owls hoot\n2,rain falls", "'item', 'stimulus'", "2"),
        ("gloss,text\nhoo hoo,owls hoot\ndrip,rain falls", "'gloss', 'text'", "text"),
        ("1\towls hoot\n2\train falls", "'1', '2'", "2"),
        ('{"good": "owls hoot", "n": 1}\n{"good": "rain falls"}', "'good', 'n'", "good"),
    ],
)
def test_an_unclear_column_is_asked_for(lines, text, columns, column):
    for wrong in (None, "owl"):
        with pytest.raises(UserError, match=f"--column .* from {columns}"):
            lines(text, column=wrong)
    assert lines(text, column=column) == ["owls hoot", "rain falls"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("id,text\n1,owls hoot\n2,well, no", ":3: the row has 3 cells"),
        ("id,text\n1,well, no", ":2: the row has 3 cells"),
        ('id,text\n1,owls hoot\n2,"well\n3,no', ":3: .*quotation marks"),
        ("gloss,token_order\nowls,1\nhoot,2", "'gloss' holds a word a row"),
        ("id,text\n" + "1,owls\n1,hoot\n" * 30, "'text' holds a word a row"),
        ("id,text\n1,owls/NNS hoot/VBP\n2,rain/NN falls/VBZ", "holds tagged words"),
        ("id,text\n1,(S (N owls) (V hoot))\n2,(S (N rain) (V falls))", "holds trees"),
        ('{"text": "owls hoot"}\n{"text": owls}', ":2: not valid JSON"),
        ('{"text": [["owls", "NNS"]], "id": "a b"}\n', ":1: 'text' holds nested lists"),
    ],
)
def test_faults_are_located(read, text, cause):
    with pytest.raises(UserError, match=cause):
        read(text)


def test_speakers_and_rows(lines, tmp_path):
    text = 'gloss,Speaker Code,speaker_role\n"an\nowl",MOT,Mother\n'
    text += "hoo,KIM,Target_Child\nyes,FAT,Father"
    assert lines(text, speakers=["father", "KIM"]) == ["hoo", "yes"]
    assert lines(text) == ["an owl", "yes"]
    rows = [(each.line, each.row["Speaker Code"]) for each in iter_sentences(tmp_path / "corpus")]
    assert rows == [(2, "MOT"), (5, "FAT")]


@pytest.fixture
def lexicon(tmp_path):
    def lexicon(text):
        (path := tmp_path / "lexicon").write_text(text)
        return [(each.line, *each.values) for each in read_columns(path, [["word"], ["category"]])]

    return lexicon


@pytest.mark.parametrize(
    "text",
    [
        "\nhe NP\neats   (S\\NP)/NP\n, ,",
        "# my own words\nhe NP\neats\t(S\\NP)/NP\n, ,",
        "Word Category\nhe NP\neats (S\\NP)/NP\n, ,",
        "\nhe\tNP\neats\t(S\\NP)/NP\n,\t,",
        '\nhe,NP\neats,(S\\NP)/NP\n",",","',
        "n;Category;Word\n1;NP;he\n2;(S\\NP)/NP;eats\n3;,;,",
        '\n{"word": "he", "category": "NP"}\n{"word": "eats", "category": "(S\\\\NP)/NP"}\n'
        '{"word": ",", "category": ","}',
    ],
)
def test_two_columns(lexicon, text):
    assert lexicon(text) == [(2, "he", "NP"), (3, "eats", "(S\\NP)/NP"), (4, ",", ",")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('<?xml version="1.0"?>\n<lexicon/>', "looks like XML"),
        ("(S (NP he) (VP eats))", "looks like a corpus"),
        ("he NP\neats", ":2: expected the columns 'word' and 'category'"),
        ("he\tNP\nshe\tNP\neats\t", ":3: the row has no category"),
        ("word,kind,n\nhe,NP,1", "but the table has 'word', 'kind', 'n'"),
        ("\n", "no rows"),
    ],
)
def test_two_columns_or_a_refusal(lexicon, text, cause):
    with pytest.raises(UserError, match=cause):
        lexicon(text)


def test_written_words_stay_text(caplog):
    rows = [({"=a": "-1.5e-3"}, {"word": "=1+1"}), ({"=a": "-1+1", "b": "x"}, {"word": '"'})]
    assert list(table_lines(rows)) == ["'=a\tword", "-1.5e-3\t'=1+1", '\'-1+1\t""""']
    assert "'b' is not carried" in caplog.text
