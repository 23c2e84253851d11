"""The settings of a run. `docs/config.md` explains them.

A model, a guide and an objective declare their own, each beside its code.
"""

from __future__ import annotations

import pkgutil
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

from cgilightning.chart import gpu
from cgilightning.corpus.options import OPTION_NAMES, ReadOptions
from cgilightning.corpus.tree import collector_paused
from cgilightning.errors import UserError
from cgilightning.grammars import DECODERS
from cgilightning.guides import GUIDES
from cgilightning.models import MODELS, OBJECTIVES
from cgilightning.settings import PartSettings, Registry, declared, setting

if TYPE_CHECKING:
    from cgilightning.categories.algebra import Category
    from cgilightning.corpus.reader import Corpus
    from cgilightning.runs.folder import Run

# Another kind of run registers here: the name of its preset, and its subclass of `RunConfig`.
RUN_KINDS = {"tsg": "cgilightning.tsg.settings:TsgConfig"}

WANDB_MODES = ("disabled", "offline", "online")
# Every step costs a softmax over the vocabulary, so a large corpus must not have many more steps.
_STEPS_AN_EPOCH, _SMALLEST_BATCH, _LARGEST_BATCH = 500, 128, 2048
_CARD_BYTES_A_SENTENCE = 2**23  # a card of 40 GB may double the largest batch, and 80 GB again
# A large corpus needs fewer epochs: enough to see so many sentences.
_SENTENCES_SEEN, _MOST_EPOCHS = 2_000_000, 6

Reader = Callable[[list[str], ReadOptions], "Corpus"]


@dataclass
class CorpusConfig(ReadOptions):
    """The paths are incidental, since a corpus is known by its content."""

    train: list[str] = setting([], incidental=True)
    valid: list[str] = setting([], incidental=True)
    test: list[str] = setting([], incidental=True)

    def unchecked_for(self, paths: list[str]) -> tuple[str, ...]:
        """Two options also split the text that the run parses. Other corpora follow if they can."""
        return ("tokenize", "split_clitics") if paths == list(self.train) else OPTION_NAMES


@dataclass
class WandbConfig:
    mode: str = setting("offline", choices=WANDB_MODES, incidental=True)
    project: str = setting("cgilightning", incidental=True)
    entity: str | None = setting(None, incidental=True)
    group: str | None = setting(None, incidental=True)
    name: str | None = setting(None, incidental=True)


@dataclass
class RunConfig:
    """What every kind of run has, and all that `train` and `sweep` ask of one."""

    # `module:function`. It is given the config and a `Reader`, and returns a `Run`.
    runner: ClassVar[str]

    preset: str = ""
    out: str | None = setting(None, incidental=True)
    seed: int = setting(0, least=0, most=2**32 - 1)
    threads: int | None = setting(None, least=1, incidental=True)
    data: CorpusConfig = field(default_factory=CorpusConfig)
    wandb: WandbConfig = field(default_factory=WandbConfig)

    @classmethod
    def defaults(cls, part: Callable[[str, Registry, str], Any]) -> Self:
        """`part(section, registry, default kind)` gives the defaults of the kind chosen there."""
        return cls()

    def unread_keys(self) -> set[str]:
        """The keys that would have no effect on this run."""
        return set()

    def check(self) -> None:
        """Refuse what the ranges of single settings cannot."""
        if not self.data.train:
            raise UserError("no corpus to learn from: add data.train=PATH")

    def fitted_to(self, sentences: int) -> Self:
        """With whatever was left to depend on the size of the corpus."""
        return self

    def identity(self) -> dict[str, Any]:
        """With the corpora, all that decides what is learned. A sweep trains equal runs once."""
        return {
            key: value for key, each, value in declared(self) if not each.metadata.get("incidental")
        }

    def effort(self, sentences: int) -> float:
        """In no unit: it only puts a sweep's long runs first."""
        return sentences

    @property
    def processes(self) -> int:
        return 1

    @property
    def uses_gpu(self) -> bool:
        return False

    def run(self, read: Reader | None = None, **extras: Any) -> Run:
        """Train within `threads`, or resume the same run if its folder is unfinished."""
        from cgilightning.corpus.reader import read_corpus
        from cgilightning.runs.threads import using_threads

        with collector_paused():  # or it would take a fifth of the time of importing Lightning
            runner = pkgutil.resolve_name(self.runner)
        with using_threads(self.threads):
            return runner(self, read or read_corpus, **extras)


@dataclass
class DataConfig(CorpusConfig):
    sample: int | None = setting(None, least=1)
    hold_out: float | None = setting(None, least=0, most=1)
    min_count: int = setting(1, least=1)
    max_vocabulary: int | None = setting(None, least=1)
    spelling_classes: bool = False
    max_length: int = setting(150, least=2)
    known_trees: list[str] = setting([])
    lexicon: str | None = None
    gold_labels: list[str] = setting([], incidental=True)


@dataclass
class CategoriesConfig:
    p: float | None = setting(None, on_request=True)
    q: float | None = setting(None, on_request=True)
    max: int | None = setting(None, on_request=True)
    threshold: float | None = setting(None, on_request=True)
    primitives: int | None = setting(None, on_request=True)
    depth: int | None = setting(None, on_request=True)
    file: str | None = setting(None, on_request=True)


@dataclass
class BatchConfig:
    size: int | None = setting(128, least=1)
    equal_length: bool = False
    min_per_epoch: int = setting(1, least=1)


@dataclass
class OptimizerConfig:
    lr: float = setting(0.01, least=0, most=100)
    beta2: float = setting(0.999, least=0, most=0.999999)
    warmup_steps: int = setting(0, least=0)
    decay: float = setting(0.0, least=0, most=1)


@dataclass
class LanguageModelConfig:
    members: int = setting(0, least=0, most=100, on_request=True)
    categories: int = setting(16_000, least=1, most=200_000, on_request=True)
    passes: int = setting(24, least=1, on_request=True)
    free_passes: int = setting(0, least=0, on_request=True)


@dataclass
class TrainerConfig:
    """These mean what they mean to Lightning's `Trainer`."""

    max_epochs: int | None = setting(8, least=1)
    max_steps: int = setting(-1, least=-1)
    gradient_clip_val: float = setting(5.0, least=0)
    # Lightning also knows Apple's GPUs and TPUs, which lack the float64 that a step uses.
    accelerator: str = setting("auto", choices=("auto", "cpu", "cuda", "gpu"), incidental=True)
    devices: int = setting(1, least=1, most=1024, incidental=True)
    num_nodes: int = setting(1, least=1, incidental=True)
    enable_progress_bar: bool = setting(True, incidental=True)


@dataclass
class Config(RunConfig):
    """Of a run that induces a grammar from sentences."""

    runner: ClassVar[str] = "cgilightning.training.run:run_training"

    data: DataConfig = field(default_factory=DataConfig)
    restarts: int = setting(1, least=1)
    keep_best_epoch: bool = False
    decoder: str = setting("viterbi", choices=DECODERS)
    checkpoint_seconds: float = setting(60.0, least=0, incidental=True)
    categories: CategoriesConfig = field(default_factory=CategoriesConfig)
    model: Any = field(default_factory=lambda: PartSettings("paper"))
    guide: Any = field(default_factory=lambda: PartSettings("auto"))
    objective: Any = field(default_factory=lambda: PartSettings("likelihood"))
    batch: BatchConfig = field(default_factory=BatchConfig)
    optimizer: OptimizerConfig = field(default_factory=OptimizerConfig)
    trainer: TrainerConfig = field(default_factory=TrainerConfig)
    language_model: LanguageModelConfig = field(default_factory=LanguageModelConfig)

    @classmethod
    def defaults(cls, part: Callable[[str, Registry, str], Any]) -> Self:
        config = cls()
        config.model = part("model", MODELS, config.model.kind)
        own_guide = GUIDES.kinds[config.model.part.default_guide]
        guides = Registry(GUIDES.base, auto=own_guide, **GUIDES.kinds)
        config.guide = part("guide", guides, config.guide.kind)
        config.objective = part("objective", OBJECTIVES, config.objective.kind)
        return config

    def unread_keys(self) -> set[str]:
        model = self.model.part
        reads = {*model.reads, *(["language_model"] if model.grammar_kind == "categorial" else [])}
        return {
            key
            for key, each, _ in declared(self)
            if each.metadata.get("on_request") and {key, key.partition(".")[0]}.isdisjoint(reads)
        }

    def check(self) -> None:
        super().check()
        if self.data.hold_out and self.data.test:
            raise UserError("data.hold_out and data.test both give a test set: choose one")
        if self.keep_best_epoch and not self.data.valid:
            raise UserError("keep_best_epoch needs held-out sentences: add data.valid=PATH")
        if (self.data.known_trees or self.data.lexicon) and not self.model.part.takes_span_weights:
            raise UserError(
                "data.known_trees and data.lexicon are for categorial models, "
                f"not for model.kind={self.model.kind}"
            )
        if self.guide.part.guides and not self.model.part.takes_span_weights:
            raise UserError(
                f"guide.kind={self.guide.kind} would have no effect: "
                f"model.kind={self.model.kind} takes no span weights"
            )

    def fitted_to(self, sentences: int) -> Self:
        wanted, largest = max(_SMALLEST_BATCH, -(-sentences // _STEPS_AN_EPOCH)), _LARGEST_BATCH
        if self.uses_gpu and not self.batch.size and wanted > largest:
            while 2 * largest * _CARD_BYTES_A_SENTENCE <= gpu.card_bytes():
                largest *= 2
        grown = min(wanted, largest)
        epochs = min(-(-_SENTENCES_SEEN // max(1, sentences)), _MOST_EPOCHS)
        # Only unknown words can teach a grammar what spelling means.
        data = replace(self.data, min_count=max(self.data.min_count, 1 + self.uses_spelling))
        return replace(
            self,
            data=data,
            batch=replace(self.batch, size=self.batch.size or grown),
            trainer=replace(self.trainer, max_epochs=self.trainer.max_epochs or epochs),
        )

    @property
    def uses_spelling(self) -> bool:
        return getattr(self.model, "spelling", False)

    def selected_categories(self) -> list[Category]:
        """Those that `categories.*` select, or none if the model makes its own."""
        from cgilightning.categories.selection import select_categories

        is_read = "categories" in self.model.part.reads
        return select_categories(**asdict(self.categories)) if is_read else []

    def source_digests(self) -> dict[str, str]:
        """Of the user's own files of code, by the key that names each."""
        parts = {name: part for name, part in vars(self).items() if isinstance(part, PartSettings)}
        return {
            f"{name}.kind": digest
            for name, part in parts.items()
            if (digest := part.source_digest())
        }

    def identity(self) -> dict[str, Any]:
        # Different settings often select the same categories.
        chosen = {"categories": sorted(map(str, self.selected_categories()))}
        others = {k: v for k, v in super().identity().items() if not k.startswith("categories.")}
        return others | chosen | self.source_digests()

    def effort(self, sentences: int) -> float:
        passes = (self.trainer.max_epochs or _MOST_EPOCHS) * self.restarts
        return passes * sentences * (len(self.selected_categories()) + 1000)

    @property
    def processes(self) -> int:
        return self.trainer.devices * self.trainer.num_nodes

    @property
    def uses_gpu(self) -> bool:
        """`auto` takes a GPU only for work on which one was measured to be faster: none so far."""
        return self.trainer.accelerator in ("cuda", "gpu")


# A config.yaml of format version 1 lists these, whichever model it is for.
VERSION_1_PARTS = {
    **{"model.size": 64, "model.leaky": False, "model.compose": False, "model.forward_bias": 0.0},
    **{"model.classes": 64, "model.nonterminals": 30, "model.preterminals": 60},
    **{"guide.branching": "auto", "guide.taggers": 8, "guide.tagger_epochs": 30},
    **{"guide.closed_phrases": True, "guide.primitives": 35, "guide.phrasal_functors": 7},
    **{"guide.label_cost": 4.0, "guide.contrast": 0.8},
}
# What a stored run or sweep may leave unsaid. No model's code is imported to know them.
DEFAULTS = {key: value for key, _, value in declared(Config())} | VERSION_1_PARTS
DEFAULTS["model.spelling"] = False
_INCIDENTAL = {key for key, each, _ in declared(Config()) if each.metadata.get("incidental")}


def is_incidental(key: str) -> bool:
    """Whether a key of a stored run says only where and how it was done."""
    return key in _INCIDENTAL
