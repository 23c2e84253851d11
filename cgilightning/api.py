"""The verbs that span several parts of the package. Each imports only what its run needs."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from cgilightning.categories.notations import ONLY_CATEGORIAL, conllu_text
from cgilightning.chart import gpu
from cgilightning.corpus.account import Account
from cgilightning.corpus.options import ReadOptions
from cgilightning.corpus.reader import Paths, iter_sentences, path_names
from cgilightning.corpus.tree import Tree, collector_paused
from cgilightning.display import notebook
from cgilightning.display.progress import tracked
from cgilightning.errors import UserError
from cgilightning.grammars import DEFAULT_TOP, DEVICES
from cgilightning.grammars.analysis import Analysis
from cgilightning.grammars.kind import LearnedGrammar
from cgilightning.grammars.unrefined import drop_refinements
from cgilightning.runs.folder import METRICS, RunFolder
from cgilightning.runs.parsing import RunParser, Text, shared_text_options
from cgilightning.settings import check_at_least, flattened

if TYPE_CHECKING:
    from cgilightning.runs.folder import Run
    from cgilightning.runs.prediction import Predictor
    from cgilightning.runs.schema import RunConfig
    from cgilightning.training.data import SentenceData
    from cgilightning.training.module import Inducer

RunPath = str | os.PathLike[str]
Runs = RunPath | Iterable[RunPath]

DEFAULT_SAMPLES = 10
_COMMON_WORDS = 200

# By the kind in a run's manifest, what makes a `LearnedGrammar` of its folder. Any other kind is
# a grammar of binary trees, listed in `runs.storage.GRAMMARS`.
KINDS = {"tsg": "cgilightning.tsg.learned:LearnedTsg"}


def train(
    preset: RunPath | None = None,
    overrides: Mapping[str, Any] | None = None,
    *,
    callbacks: Sequence[Any] = (),
    **settings: Any,
) -> Run:
    """Learn a grammar, write its run folder, and return the folder's path and metrics.

    `preset` is a preset's name or a YAML file. Settings may be dotted or nested:
    `train("paper-fast", {"data.train": "speech.txt"}, seed=1, trainer={"max_epochs": 4})`.
    `callbacks` are given to Lightning's `Trainer`.
    """
    from cgilightning.runs.schema import Config

    config = _config(preset, overrides, settings)
    if callbacks and not isinstance(config, Config):
        raise UserError(f"preset {config.preset} does not use Lightning, so it takes no callbacks")
    return config.run(callbacks=callbacks) if callbacks else config.run()


def prepare(
    preset: RunPath | None = None, overrides: Mapping[str, Any] | None = None, **settings: Any
) -> tuple[Inducer, SentenceData]:
    """A LightningModule and its LightningDataModule, for a `Trainer` of your own.

    It takes what `train` takes, reads the corpus and runs the guide.
    """
    from cgilightning.runs.schema import Config
    from cgilightning.runs.threads import using_threads
    from cgilightning.training.data import SentenceData
    from cgilightning.training.module import Inducer

    config = _config(preset, overrides, settings)
    if not isinstance(config, Config):
        raise UserError(f"preset {config.preset} does not use Lightning: call train")
    if config.restarts > 1:
        raise UserError("prepare makes one model: for restarts, call it with several seeds")
    with using_threads(config.threads):
        data = SentenceData(config)
        data.warn_of_what_is_left_out()
        return Inducer(data, data.guidance()), data


def guide_trees(
    preset: RunPath | None = None, overrides: Mapping[str, Any] | None = None, **settings: Any
) -> list[Tree]:
    """The trees that a run's guide gives its training text. It takes what `train` takes."""
    from cgilightning.runs.schema import Config
    from cgilightning.runs.threads import using_threads
    from cgilightning.training.data import SentenceData

    config = _config(preset, overrides, settings)
    if not isinstance(config, Config) or not config.guide.part.guides:
        raise UserError(f"preset {config.preset} has no guide")
    with using_threads(config.threads):
        return notebook.Gallery(SentenceData(config).guide_trees())


def fit_guide(
    folder: RunPath,
    out: RunPath,
    *,
    recipe: RunPath | None = None,
    without: Collection[str] = (),
    steps: int | None = None,
    seed: int = 0,
) -> None:
    """Fit the default guide's network to the treebanks under `folder`, and save its weights."""
    from cgilightning.guides.network import fitting

    check_at_least(0, seed=seed)
    check_at_least(1, steps=1 if steps is None else steps)
    if (path := Path(out)).exists() or not path.parent.is_dir():
        raise UserError(f"{path} must be a new file in a folder that exists")
    treebanks = fitting.read_recipe(Path(recipe or fitting.SHIPPED_RECIPE))
    samples = fitting.read_samples(fitting.without(treebanks, without), Path(folder), seed)
    fitting.fit(samples, steps or fitting.STEPS, seed).save(path)


@collector_paused()  # it imports torch
def _config(
    preset: RunPath | None, overrides: Mapping[str, Any] | None, settings: Mapping[str, Any]
) -> RunConfig:
    from cgilightning.runs.config import load_config

    return load_config(preset, dict([*flattened(overrides or {}), *flattened(settings)]))


def load_parser(
    runs: Runs,
    decoder: str | None = None,
    *,
    unrefined: bool = False,
    keep_brackets: bool = False,
    device: str = "cpu",
) -> RunParser:
    """A parser to keep, with `parse` and `analyse`. Several runs form an ensemble.

    With `unrefined`, `NP[3]` is written `NP`. With `keep_brackets`, sentences are trees or lines
    such as `[the dog] barks`, and their parses keep the marked phrases. With `device="cuda"`, a
    categorial grammar parses on the GPU.
    """
    if device not in DEVICES:
        raise UserError(f"unknown device {device!r}: choose from {', '.join(DEVICES)}")
    paths = [runs] if isinstance(runs, str | os.PathLike) else runs
    folders = [RunFolder.open(path) for path in paths]
    if not folders:
        raise UserError("no run was given")
    members = [_load(folder) for folder in folders]
    for folder, member in zip(folders, members, strict=True):
        if type(member) is not type(members[0]):
            raise UserError(
                f"{folder.path} holds a {folder.kind} run, which cannot parse together with "
                f"the {folders[0].kind} run in {folders[0].path}"
            )
    parser = members[0].parser(members, decoder)
    if device != "cpu":
        only_categorial = not parser.is_categorial and "only a categorial grammar has its kernels"
        if cause := only_categorial or gpu.obstacle(device):
            raise UserError(f"cannot parse on the GPU, since {cause}")
        parser = members[0].parser([member.on(device) for member in members], decoder)
    return RunParser(parser, shared_text_options(folders), unrefined, keep_brackets)


load_analyser = load_parser


def parse(
    runs: Runs,
    sentences: Text,
    decoder: str | None = None,
    *,
    unrefined: bool = False,
    keep_brackets: bool = False,
    device: str = "cpu",
) -> list[Tree | None]:
    """A tree for each sentence, split as the run's text was; None for one with no words."""
    parser = load_parser(
        runs, decoder, unrefined=unrefined, keep_brackets=keep_brackets, device=device
    )
    return parser.parse(sentences)


def analyse(
    runs: Runs,
    sentences: Text,
    decoder: str | None = None,
    k_best: int | None = None,
    *,
    unrefined: bool = False,
    keep_brackets: bool = False,
    device: str = "cpu",
) -> list[Analysis]:
    """`parse`, with log probabilities, each span's confidence and, if asked, the k best trees."""
    parser = load_parser(
        runs, decoder, unrefined=unrefined, keep_brackets=keep_brackets, device=device
    )
    return notebook.Gallery(tracked(parser.analyse(sentences, k_best), "parsing"))


def load_predictor(runs: Runs, trigram: bool = False) -> Predictor:
    from cgilightning.runs.prediction import Predictor

    paths = path_names(runs)
    return Predictor(load_parser(paths), RunFolder.open(paths[0]), trigram)


def to_conllu(trees: Tree | Iterable[Tree | None], run: RunPath | None = None) -> str:
    """The text of a CoNLL-U file. The `run` that parsed the trees tells pronouns from nouns."""
    return conllu_text(trees, None if run is None else common_words(run))


def common_words(run: RunPath) -> set[str]:
    """The commonest words of a categorial run's training text."""
    from cgilightning.corpus.vocabulary import Vocabulary

    if (folder := RunFolder.open(run)).kind in KINDS:
        raise UserError(ONLY_CATEGORIAL)
    vocabulary = Vocabulary(folder.read_lines("vocabulary.txt"))
    return set(vocabulary.entries[vocabulary.classes :][:_COMMON_WORDS])


def surprisal(
    runs: Runs,
    sentences: Text | RunPath,
    *,
    as_typed: bool = False,
    entropy: bool = False,
    split: bool = False,
    trigram: bool = False,
    options: ReadOptions | None = None,
) -> list[dict[str, Any]]:
    """A row for each word and each sentence's end, in bits. Several runs form a mixture.

    `sentences` may also be a path, which is read with `options`. A table's columns join the rows.
    """
    predictor = load_predictor(runs, trigram)
    own = predictor.options(options)
    own = own.for_typed_text() if as_typed else own
    read = predictor.read(sentences, own, as_typed)
    return predictor.table(read, split, entropy, own if as_typed else None)


def judge(
    runs: Runs, pairs: Paths, *, trigram: bool = False, options: ReadOptions | None = None
) -> dict[str, Any]:
    """How often the grammatical sentence of a minimal pair is the likelier, by paradigm."""
    from cgilightning.evaluation.minimal_pairs import read_pairs, score_judgements

    predictor = load_predictor(runs, trigram)
    return score_judgements(predictor.judgements(read_pairs(pairs, predictor.options(options))))


def grammar(
    run: RunPath,
    top: int = DEFAULT_TOP,
    label: str | None = None,
    word: str | None = None,
    *,
    rules: bool = False,
    unrefined: bool = False,
) -> str:
    """A lexicon by category, `top` of each sort; or each category's `rules`; or a label or word."""
    check_at_least(1, top=top)
    if word is not None and word.split() != [word]:
        raise UserError(f"give one word to look for, not {word!r}")
    learned = _load(folder := RunFolder.open(run))
    learned = learned.unrefined() if unrefined else learned
    if rules or label is not None or word is not None:
        return notebook.Text("\n".join(learned.describe(top, label, word)))
    return notebook.Text("\n".join(learned.overview(top, _stored_parses(folder))))


def _stored_parses(folder: RunFolder) -> Iterator[Tree]:
    if (path := folder.path / "parses.trees").exists():
        options, quiet = ReadOptions(format="trees"), Account(is_quiet=True)
        missing = folder.read_json(METRICS)["sentences"]
        for sentence in iter_sentences(path, options, account=quiet, nulls_by_tag=True):
            if sentence.tree:
                missing -= 1
                yield sentence.tree
        if missing > 0:
            raise UserError(f"{path} is damaged: it lacks {missing:,} of the run's parses")


def export_grammar(run: RunPath, threshold: float | None = None, *, unrefined: bool = False) -> str:
    """Text for `nltk.PCFG.fromstring`, without rules whose share of use is under `threshold`."""
    if threshold is not None and not 0 <= threshold <= 1:
        raise UserError(f"threshold must lie between 0 and 1, not {threshold}")
    learned = _load(RunFolder.open(run))
    lines = (learned.unrefined() if unrefined else learned).export(threshold)
    return "\n".join(tracked(lines, "exporting", "rules"))


def sample(
    run: RunPath, count: int = DEFAULT_SAMPLES, seed: int = 0, *, unrefined: bool = False
) -> list[Tree]:
    """Random derivations from a grammar. A tree's `words()` are its sentence."""
    trees = iter_samples(run, count, seed, unrefined)
    return notebook.Gallery(tracked(trees, "sampling", total=count))


def iter_samples(run: RunPath, count: int, seed: int, unrefined: bool) -> Iterable[Tree]:
    check_at_least(0, count=count, seed=seed)
    trees = _load(RunFolder.open(run)).sample(count, seed)
    return map(drop_refinements, trees) if unrefined else trees


@collector_paused()  # it imports Numba
def _load(folder: RunFolder) -> LearnedGrammar:
    return resolve_name(KINDS.get(folder.kind, "cgilightning.runs.storage:load_learned"))(folder)
