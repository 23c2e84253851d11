"""A user's own guide, model and objective."""

import pickle
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import torch

import cgilightning
from cgilightning import Guidance, Guide, Objective, UserError, setting
from cgilightning.runs import schema
from cgilightning.runs.config import as_yaml, load_config
from cgilightning.runs.folder import Run, RunFolder
from tests.training.jobs import Job

EXAMPLES = Path(__file__).parents[2] / "examples"
SHORT = f"{EXAMPLES}/short_phrases.py:ShortPhrases"
TABLE = f"{EXAMPLES}/table_model.py:TableModel"


class OneSide(Guide):
    @dataclass
    class Settings(Guide.Settings):
        side: str = setting("left", choices=("left", "right"))

    def __call__(self, text):
        sentence, start, end = text.batch.spans()
        is_left = self.settings.side == "left"
        return Guidance(start == 0 if is_left else end == text.batch.lengths[sentence])


def spans(job):
    trees = cgilightning.read_corpus(job.out / "parses.trees").trees
    return [(start, end, len(tree.words())) for tree in trees for start, end, _ in tree.spans()]


@pytest.mark.parametrize("preset", ["guided", "paper-fast"])
@pytest.mark.parametrize("side", ["left", "right"])
def test_any_model_follows_a_guide_without_labels(preset, side, small_treebank, tmp_path):
    settings = {"guide.kind": OneSide, "guide.side": side, "optimizer.lr": 0.05}
    job = Job(preset, small_treebank, tmp_path, settings | {"trainer.max_epochs": 10})
    job.settings.pop("guide.taggers", None)
    follows = [start == 0 if side == "left" else end == n for start, end, n in spans(job.train())]
    assert np.mean(follows) > 0.95


def test_the_default_guide_guides_the_papers_model(small_treebank, tmp_path):
    """One-step functors cannot derive a tree that joins two phrases, and the guide has many."""
    settings = {"guide.kind": "multilingual", "guide.taggers": 1, "guide.branching": "left"}
    settings |= {"optimizer.lr": 0.05, "trainer.max_epochs": 10}
    job = Job("paper-fast", small_treebank, tmp_path, settings).train()
    assert job.metrics["unparsed"] == 0 and job.metrics["branching"]["side"] == "left"
    assert job.metrics["forward_share"] < 0.3


def test_the_examples_work_in_a_sweep_whose_runs_parse_without_them(small_treebank, tmp_path):
    mine = shutil.copytree(EXAMPLES, tmp_path / "mine")
    (tmp_path / "sweep.yaml").write_text(
        "method: grid\nparameters: {guide.longest: {values: [2, 3]}}"
    )
    settings = Job("paper-fast", small_treebank, tmp_path / "runs").settings
    settings |= {"preset": "paper-fast", "optimizer.lr": 0.3, "model.noise": 0.5}
    settings["guide.kind"] = SHORT.replace(str(EXAMPLES), str(mine))
    settings["model.kind"] = TABLE.replace(str(EXAMPLES), str(mine))
    swept = cgilightning.sweep(tmp_path / "sweep.yaml", settings, workers=1)
    assert [point.status for point in swept.points] == ["finished"] * 2
    shutil.rmtree(mine)

    sentences = cgilightning.read_corpus(small_treebank).sentences
    for longest, point in zip((2, 3), swept.points, strict=True):
        job = Job("paper-fast", small_treebank, swept.path / point.folder)
        inner = (max(0, len(words) - 2 - longest) for words in sentences)
        assert job.metrics["spans_forbidden"] == sum(n * (n + 1) // 2 for n in inner)
        assert job.history[1]["log_likelihood"] > job.history[0]["log_likelihood"]
    program = f"import cgilightning; print(cgilightning.parse({str(job.out)!r}, ['the dog'])[0])"
    assert "dog" in subprocess.check_output([sys.executable, "-c", program], text=True)


def test_an_objective_replaces_the_likelihood(small_treebank, tmp_path):
    class Shrinking(Objective):
        class Settings(Objective.Settings):
            strength: float = 1.0

        def forward(self, model, batch, terms):
            size = sum(weights.square().sum() for weights in model.parameters())
            return -self.settings.strength * size, model.score(batch, terms)[1][-1]

    settings = {"objective.kind": Shrinking, "objective.strength": "2", "model.kind": TABLE}
    settings |= {"optimizer.lr": 0.3, "trainer.max_epochs": 20}
    job = Job("paper-fast", small_treebank, tmp_path, settings).train()
    lexicon = torch.as_tensor(np.load(job.out / "grammar.npz")["word_table"])
    assert (lexicon.amax(0) / lexicon.amin(0)).max() < 1.2  # every logit has gone to 0


def test_an_edited_file_is_another_run(tmp_path):
    file = Path(shutil.copy(EXAMPLES / "short_phrases.py", tmp_path))
    settings = {"data.train": "unread", "guide.kind": f"{file}:ShortPhrases"}
    before = load_config(None, settings)
    assert pickle.loads(pickle.dumps(before)) == before
    file.write_text(file.read_text().replace("<=", "<"))
    assert load_config(None, settings).identity() != before.identity()


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"guide.kind": "absent.py:Mine"}, "guide.kind names absent.py, which is not a file"),
        ({"guide.kind": f"{SHORT}x"}, "names ShortPhrasesx, which .* does not define"),
        ({"guide.kind": "absent:Mine"}, "names absent, which cannot be imported"),
        ({"guide.kind": TABLE}, "does not inherit from Guide"),
        ({"guide.kind": Guide}, "does not define __call__"),
        ({"model.kind": "papr"}, "model.kind must be one of guided, paper, pcfg or FILE.py:Class"),
        ({"guide.kind": SHORT, "guide.longest": 0}, "guide.longest must be at least 1"),
        ({"guide.kind": SHORT, "guide.longst": 2}, "did you mean guide.longest"),
        ({"guide.kind": SHORT, "guide.branching": "left"}, "guide.branching would have no effect"),
        ({"guide.kind": SHORT, "preset": "pcfg"}, "pcfg takes no span weights"),
    ],
)
def test_a_mistake_is_named(settings, cause):
    with pytest.raises(UserError, match=cause):
        load_config(None, {"data.train": "unread"} | settings)


@pytest.mark.parametrize(
    ("guidance", "cause"),
    [
        (lambda n: Guidance(np.ones(n - 1)), "weights must be an array of"),
        (lambda n: Guidance(-np.ones(n)), "finite, and 0 or more"),
        (lambda n: Guidance(np.ones(n), np.full(n, 9)), "guide.primitives must be at least 10"),
        (lambda n: Guidance(np.ones(n), np.full(n, -2)), "labels must be from -1 to 3"),
        (lambda n: Guidance(np.ones(n), facts={"when": object()}), "facts must be"),
    ],
)
def test_bad_guidance_is_named_and_leaves_the_folder_free(
    guidance, cause, small_treebank, tmp_path
):
    class Bad(Guide):
        def __call__(self, text):
            return guidance(len(text.batch.spans()[0]))

    settings = {"data.train": small_treebank, "guide.kind": Bad, "guide.primitives": 4}
    with pytest.raises(UserError, match=cause):
        cgilightning.train(None, settings | {"wandb.mode": "disabled"}, out=tmp_path)
    RunFolder.check_free(tmp_path)


@dataclass
class CountingConfig(schema.RunConfig):
    runner = f"{__name__}:count"

    times: int = setting(1, least=1)


def count(config, read):
    sentences = len(read(config.data.train, config.data).sentences)
    return Run(Path(), {"count": config.times * sentences}, str)


def test_another_kind_of_run_needs_one_registration(small_treebank, tmp_path, monkeypatch, cli):
    monkeypatch.setitem(schema.RUN_KINDS, "counting", f"{__name__}:CountingConfig")
    config = load_config("counting", {"data.train": small_treebank, "times": 2})
    (tmp_path / "config.yaml").write_text(as_yaml(config))
    assert cli("train", "threads=10000", tmp_path / "config.yaml").out == "{'count': 202}\n"
    assert cli("train", "counting", "times=0").refuses("times must be at least 1")
    assert cli("train", "counting", "restarts=2").refuses("no effect under preset counting")
