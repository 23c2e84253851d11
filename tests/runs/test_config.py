import re
from pathlib import Path

import pytest

from cgilightning.errors import UserError
from cgilightning.runs.config import as_yaml, load_config, parse_overrides, preset_names
from cgilightning.runs.schema import DEFAULTS

FILE = "preset: paper-fast\nout: 010\ndata:\n  train: [a b.txt, no]\noptimizer:\n  lr: 1e-3\n"


def load(source=None, *arguments):
    return load_config(source, parse_overrides(["data.train=text", *arguments]))


def test_the_paper_preset_has_the_authors_settings():
    config = load("paper")
    assert (config.model.size, config.model.leaky, config.model.compose) == (64, True, False)
    assert (config.batch.size, config.batch.equal_length) == (2, True)
    assert (config.optimizer.lr, config.optimizer.decay) == (1e-4, 0)
    assert (config.trainer.max_epochs, config.trainer.gradient_clip_val) == (20, 5)
    assert (config.data.min_count, config.decoder) == (1, "viterbi")


@pytest.mark.parametrize("preset", preset_names())
def test_a_resolved_config_loads_as_itself(preset, tmp_path):
    config = load(preset, "out=007")
    (tmp_path / "config.yaml").write_text(as_yaml(config))
    assert load_config(tmp_path / "config.yaml") == config


@pytest.mark.parametrize("path", ["010", "no", "a #b", "*.mrg", "1e3", "x=y", "a, b", "{a}"])
def test_paths_survive(path):
    config = load(None, f"data.train={path}", f"out={path}")
    assert (config.data.train, config.out) == ([path], path)


def test_values_are_typed_by_the_schema():
    config = load("paper", "data.test=[a,'b c']", "categories.q=1e-2", "categories.max=None")
    assert (config.data.test, config.categories.q, config.categories.max) == (
        ["a", "b c"],
        0.01,
        None,
    )


@pytest.mark.parametrize(
    "saved",
    [
        FILE.encode(),
        FILE.encode("utf-8-sig"),
        FILE.encode("utf-16"),
        FILE.replace("\n", "  \r\n\r\n").encode(),
        f"---\n# mine\nmodel:\n{FILE}".encode(),
        FILE.replace("optimizer:\n  lr", "optimizer.lr").encode(),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(saved, tmp_path):
    (tmp_path / "my.yaml").write_bytes(saved)
    config = load_config(tmp_path / "my.yaml", {"seed": 3})
    assert (config.out, config.data.train) == ("010", ["a b.txt", "no"])
    assert (config.optimizer.lr, config.model.compose, config.seed) == (0.001, True, 3)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (
            "seed: 1\ndata:\n  trian: x\n",
            "my.yaml:3: unknown key data.trian; did you mean data.train?",
        ),
        ("seed: 1\nseed: 2\n", "my.yaml:2: seed is set twice"),
        ("data:\n\ttrain: x\n", "my.yaml:2: not valid YAML"),
        ("preset: papr\n", "my.yaml:1: unknown preset 'papr'"),
        ("seed: one\n", "my.yaml:1: seed"),
        ("the owl hoots .\n", "for a corpus, use data.train="),
        ("", "is empty"),
    ],
)
def test_a_bad_file_is_refused_with_its_line(content, cause, tmp_path):
    (tmp_path / "my.yaml").write_text(content)
    with pytest.raises(UserError, match=re.escape(cause)):
        load(tmp_path / "my.yaml")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([None, "max_epochs=3"], "did you mean trainer.max_epochs?"),
        ([None, "categories.p=0.5"], "categories.p would have no effect under preset guided"),
        (["paper", "guide.branching=left"], "guide.branching would have no effect"),
        ([None, "guide.branching=up"], "must be one of auto, right, left"),
        ([None, "batch.size=0"], "batch.size must be at least 1"),
        ([None, "optimizer.lr=nan"], "optimizer.lr must lie between"),
        ([None, "seed"], "expected key=value"),
        (["fastest"], "neither a file nor a preset"),
    ],
)
def test_bad_settings_are_refused(arguments, cause):
    with pytest.raises(UserError, match=re.escape(cause)):
        load(*arguments)


def test_the_manual_explains_every_key():
    manual = (Path(__file__).parents[2] / "docs/config.md").read_text(encoding="utf-8")
    assert [key for key in DEFAULTS if f"`{key}`" not in manual] == []


@pytest.mark.parametrize(("kind", "model"), [("categorial", "guided"), ("pcfg", "pcfg")])
def test_a_released_config_with_the_keys_of_every_model_is_valid(kind, model):
    assert (
        load_config(Path(__file__).parent / "version1" / kind / "config.yaml").model.kind == model
    )
