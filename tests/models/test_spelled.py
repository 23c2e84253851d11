"""Words that take their category from their spelling."""

import math
import random
import subprocess
import sys
from collections import Counter
from itertools import chain, product

import numpy as np
import pytest

import cgilightning
from cgilightning.chart.batch import Batch
from cgilightning.corpus.spelling import EDGE, SpellingModel
from cgilightning.corpus.vocabulary import UNKNOWN, Vocabulary
from cgilightning.errors import UserError
from cgilightning.grammars.spelled import SpelledWords
from cgilightning.grammars.words import WordTable
from cgilightning.guides.statistics.spelling import SpelledTags
from cgilightning.guides.statistics.text import Text
from cgilightning.models.spelling_fit import CharacterCounts
from cgilightning.runs.config import load_config
from cgilightning.runs.folder import RunFolder
from cgilightning.runs.storage import load_learned

SMALL = {"categories.primitives": 3, "categories.depth": 1, "model.spelling": True}
SEEN = ["a", "ab", "abb", "ba", "bab", "aaba", "bb"]
SHARES = np.random.default_rng(0).dirichlet([0.5] * 3, len(SEEN))


def test_one_probability_by_hand():
    base = SpellingModel([])
    models = CharacterCounts(["a", "b"], base).models(np.array([[1.0], [0.5]]))
    last, edge = 0.2 / 127, 0.2
    for _ in range(3):  # bigram, trigram and 4-gram
        last, edge = (1 + 10 * last) / (1.5 + 10), (1 + 10 * edge) / (1 + 10)
    assert models.log_masses([EDGE + "a"], base).item() == pytest.approx(math.log(last * edge))


@pytest.mark.parametrize("endings", [[], ["<UNK-ab>", "<UNK-b>"]])
def test_the_spellings_of_an_entry_sum_to_its_emission(endings):
    vocabulary = Vocabulary([UNKNOWN, *endings, "a", "b", "ba", "aab"])
    base, generator = vocabulary.spelling, np.random.default_rng(0)
    models = CharacterCounts(SEEN, base).models(SHARES)
    masses = vocabulary.class_masses(lambda suffixes: np.exp(models.log_masses(suffixes, base)))
    table = generator.dirichlet([1] * len(vocabulary), 4).T
    model = SpelledWords(WordTable(table), models, masses, generator.dirichlet([0.3] * 3, 4).T)

    # 猫, which was never seen, stands for every character but a and b.
    others = (0.8 - 2 * 0.2 / 127) / (0.2 / (0x10000 - 0x800))
    words = ["".join(word) for size in range(1, 9) for word in product("ab猫", repeat=size)]
    ids, copies = list(map(vocabulary.id_of, words)), [[others ** w.count("猫")] for w in words]
    totals = np.zeros_like(table)
    np.add.at(totals, ids, np.exp(model.log_probabilities(vocabulary, words)) * copies)
    assert (0.85 * table < totals).all()
    # Every longer word ends in one of the longest here, and is in its class.
    longest = slice(-(3**8), None)
    ending, whole = (
        np.exp(models.log_masses([edge + word for word in words[longest]], base))
        for edge in ("", EDGE)
    )
    longer = (ending - whole) * copies[longest] @ model.weights
    classes = ids[longest]
    np.add.at(totals, classes, longer * table[classes] / (masses @ model.weights)[classes])
    assert totals == pytest.approx(model.emission(slice(None)), rel=1e-4)


def test_training_scores_each_word_as_if_it_were_new():
    base = SpellingModel(SEEN[:2])
    types = CharacterCounts(SEEN, base)
    for number, (word, own) in enumerate(zip(SEEN, types.log_probabilities(SHARES), strict=True)):
        others = types.models(SHARES * (np.arange(len(SEEN)) != number)[:, None])
        assert own == pytest.approx(others.log_masses([EDGE + word], base)[0], rel=1e-5)


def invented(count, seed, way=1):
    """Nouns and verbs that hardly ever recur, marked by an affix: a suffix, or else a prefix."""
    draw = random.Random(seed).choices

    def word(affix):
        return ("".join(draw("бвгджзлпфиэ", k=5)) + affix)[::way]

    def sentence():
        noun, verb = word("ыш"), word("ють")
        return draw([["ця", noun, verb], [verb, "ця", noun], [noun, verb]])[0]

    return [sentence() for _ in range(count)]


@pytest.mark.parametrize("way", [1, -1])
def test_the_guide_corrects_a_rare_words_tag_by_either_affix(way):
    sentences = [words[-2:] for words in invented(300, 0, way) if words[1] != "ця"]
    vocabulary = Vocabulary.learn(sentences, 2)
    batch = Batch.of(vocabulary.encode(sentences))
    truth = np.tile([0, 1], len(sentences))
    is_wrong = np.random.default_rng(0).random(len(truth)) < 0.2
    tags = np.array([[0.7, 0.3], [0.3, 0.7]])[truth ^ is_wrong]
    SpelledTags(sentences, sentences, Text.of(batch, sentences)).correct(tags)
    assert np.mean(tags.argmax(1) == truth) > 0.9


def written(folder, sentences):
    (path := folder / "text").write_text("\n".join(map(" ".join, sentences)), encoding="utf-8")
    return path


@pytest.fixture(scope="module", params=[1, -1], ids=["suffixes", "prefixes"])
def spelled(request, train_tiny, tmp_path_factory):
    text = written(tmp_path_factory.mktemp("spelled"), invented(400, 0, request.param))
    settings = SMALL | {"data.train": text, "trainer.max_epochs": 8}
    return train_tiny("paper-fast", settings), request.param


def test_an_unseen_word_takes_its_category_from_its_affix(spelled):
    run, way = spelled
    good = [words for words in invented(150, 1, way) if words[0] == "ця"]
    bad = [[the, verb, noun] for the, noun, verb in good]
    real, swapped = (cgilightning.analyse(run, sentences) for sentences in (good, bad))
    wins = [a.log_probability > b.log_probability + 1 for a, b in zip(real, swapped, strict=True)]
    assert np.mean(wins) > 0.95
    for unrefined in (False, True):
        noun, verb = (cgilightning.grammar(run, word=w, unrefined=unrefined) for w in good[0][1:])
        assert noun.partition(": ")[2].split()[0] != verb.partition(": ")[2].split()[0]


def test_surprisal_sums_to_the_probability_of_any_spelling(spelled):
    sentences = [["ця", "猫" * 5000, "x\x00😀"], *invented(3, 2)]
    rows = cgilightning.surprisal(spelled[0], sentences, entropy=True, split=True)
    bits = Counter()
    for row in rows:
        bits[row["sentence"]] += row["surprisal"]
    expected = [
        -a.log_probability / math.log(2) for a in cgilightning.analyse(spelled[0], sentences)
    ]
    assert list(bits.values()) == pytest.approx(expected, rel=1e-5)


def test_a_stored_run_is_proper_and_needs_no_torch(spelled, tmp_path):
    run = str(spelled[0])
    assert load_learned(RunFolder.open(run)).generation.mass == pytest.approx(1, abs=1e-3)
    pairs = str(written(tmp_path, invented(2, 3)))
    script = (
        f"import sys, cgilightning as c; run = {run!r}; c.parse(run, [['new', 'words']]); "
        f"c.surprisal(run, [['new']]); c.judge(run, {pairs!r}); c.sample(run, 2); "
        "c.grammar(run, word='new'); c.export_grammar(run); sys.exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_training_and_parsing_agree_on_the_emissions(tmp_path):
    sentences = invented(200, 0)
    settings = {"data.train": written(tmp_path, sentences), "data.spelling_classes": True}
    module, data = cgilightning.prepare("paper-fast", SMALL | settings)
    model, learned = module.model, module.learned
    model.logits.data.normal_(std=0.3)
    words = learned().grammar.words
    batch = model.text.take(np.arange(20))
    spellings = dict(zip(batch.ids.tolist(), chain(*sentences[:20]), strict=True))
    # Training leaves each word out of its own counts, which parsing does not.
    for number, word in spellings.items():
        if number >= model.words:
            [logs] = words.characters.log_masses([EDGE + word], data.vocabulary.spelling)
            model.by_model[number - model.words] = model.by_model.new_tensor(np.exp(logs))
    found = model.weights(batch).emission.detach().log().numpy()
    expected = words.log_probabilities(data.vocabulary, [spellings[n] for n in batch.words])
    assert found == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    "text", ["a b\na b\na b\nb a\n", "a b\nc d\n"], ids=["no rare", "all rare"]
)
@pytest.mark.parametrize("preset", ["guided", "paper"])
def test_any_text_trains(train_tiny, tmp_path, preset, text):
    (tmp_path / "text").write_text(text)
    own = {"guide.taggers": 1} if preset == "guided" else SMALL
    settings = {"data.train": tmp_path / "text", "model.spelling": True, "trainer.max_epochs": 1}
    run = train_tiny(preset, own | settings)
    assert load_config(run / "config.yaml").data.min_count == 2
    assert cgilightning.analyse(run, [["new", "b"]])[0].log_probability < 0


def test_a_pcfg_refuses_it():
    with pytest.raises(UserError, match="no effect under preset pcfg"):
        load_config("pcfg", {"data.train": "text", "model.spelling": True})
