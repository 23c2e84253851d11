"""`prepare` under a Trainer of the user's, and `train` with the user's callbacks."""

import csv
import logging
import os
import random
import signal
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest
import torch
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.callbacks import EarlyStopping, ModelCheckpoint
from lightning.pytorch.loggers import CSVLogger
from threadpoolctl import threadpool_info

import cgilightning
from cgilightning import Inducer, UserError
from cgilightning.training.checkpoint import Checkpoint
from examples.table_model import TableModel
from examples.toy_treebank import generate
from tests.training.jobs import Job

STEPS = 5  # an epoch
VALID = "valid_log_likelihood"


@pytest.fixture
def job(small_treebank, tmp_path):
    (tmp_path / "valid.trees").write_text("\n".join(generate(31, seed=5)))
    # With a language model, metrics.json would not score the grammar that the Trainer validates.
    settings = {"data.valid": tmp_path / "valid.trees", "language_model.members": 0}
    return Job("guided", small_treebank, tmp_path / "run", settings)


@pytest.fixture
def overfitting(job):
    """So few sentences and so free a model that the held-out likelihood soon falls."""
    job.corpus.with_name("few.trees").write_text("\n".join(generate(12)))
    settings = {"data.valid": job.settings["data.valid"], "model.kind": TableModel}
    settings |= {"optimizer.lr": 0.5, "optimizer.decay": 0, "trainer.max_epochs": 25}
    return Job(
        "paper-fast", job.corpus.with_name("few.trees"), job.out, settings | {"batch.size": 6}
    )


def trainer(**options):
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    return Trainer(
        accelerator="cpu", **quiet | {"enable_checkpointing": "callbacks" in options} | options
    )


def fitted(job, ckpt_path=None, **options):
    module, data = cgilightning.prepare(job.preset, job.settings)
    trainer(**options).fit(module, data, ckpt_path=ckpt_path)
    return module


def assert_same_weights(one, other):
    torch.testing.assert_close(one.state_dict(), other.state_dict(), rtol=0, atol=0)


def test_a_trainer_of_the_same_length_gives_the_run_of_train(job, tmp_path):
    logger = CSVLogger(tmp_path)
    module = fitted(job, max_epochs=2, logger=logger, log_every_n_steps=1)
    run = module.save(tmp_path / "saved")
    job.but(out=run.path).assert_same_run(job.train())
    assert run.metrics["branching"] == job.metrics["branching"]
    assert cgilightning.parse(run, ["the dog"])[0].words() == ["the", "dog"]
    with pytest.raises(UserError, match="already holds a run"):
        module.save(run.path)

    with Path(logger.log_dir, "metrics.csv").open() as file:
        rows = list(csv.DictReader(file))
    logged = {key: [float(row[key]) for row in rows if row[key]] for key in rows[0]}
    assert logged["train_log_likelihood"] == pytest.approx(job.curve()[:, 2])
    assert logged["train_f1"] == pytest.approx([row["f1"] for row in job.history])
    assert logged[VALID][1] == pytest.approx(job.metrics["valid"]["log_likelihood"])
    assert logged["valid_perplexity"][1] == pytest.approx(job.metrics["valid"]["perplexity"])
    assert logged["loss"][0] > logged["loss"][-1]
    [scores] = trainer().validate(module, module.data, verbose=False)
    assert scores[VALID] == logged[VALID][1]
    assert "guide.contrast: 0.8" in Path(logger.log_dir, "hparams.yaml").read_text()


class Rates(Callback):
    def __init__(self):
        self.seen = []

    def on_before_optimizer_step(self, trainer, module, optimizer):
        self.seen.append(optimizer.param_groups[0]["lr"])


@pytest.mark.parametrize(
    ("options", "steps"),
    [
        ({"max_epochs": 4}, 4 * STEPS),
        ({"max_steps": 13}, 13),
        ({"max_epochs": 4, "accumulate_grad_batches": 2}, 4 * 3),
    ],
)
def test_the_schedule_follows_the_trainer(small_treebank, options, steps):
    rates, job = Rates(), Job("paper-fast", small_treebank, None, {"trainer.max_epochs": 1})
    fitted(job, callbacks=[rates], enable_checkpointing=False, **options)
    assert rates.seen == pytest.approx([0.01 * min(1, 2 - 2 * n / steps) for n in range(steps)])


@pytest.mark.parametrize("length", [{"max_epochs": 3}, {"max_steps": 3 * STEPS}])
def test_lightnings_checkpoints_resume_exactly(job, tmp_path, length):
    each_step = ModelCheckpoint(tmp_path, "{step}", every_n_train_steps=1, save_top_k=-1)
    each_epoch = ModelCheckpoint(tmp_path, "{epoch}", save_top_k=-1)
    whole = fitted(job, callbacks=[each_step, each_epoch], **length)
    for name in ("step=3", "step=5", "step=7", "epoch=0"):
        module = Inducer.load_from_checkpoint(tmp_path / f"{name}.ckpt")
        trainer(**length).fit(module, module.data, ckpt_path=tmp_path / f"{name}.ckpt")
        assert_same_weights(module, whole)


def test_early_stopping_and_the_best_checkpoint(overfitting, tmp_path):
    best = ModelCheckpoint(tmp_path, monitor=VALID, mode="max")
    stop = EarlyStopping(VALID, mode="max", patience=2)
    module = fitted(overfitting, max_epochs=25, callbacks=[best, stop])
    assert 3 < len(module.record.history) < 25

    with pytest.raises(UserError, match=r"needs code of your own: give model.kind="):
        Inducer.load_from_checkpoint(best.best_model_path)
    mine = {"model": {"kind": TableModel}}
    with pytest.raises(UserError, match="trained on other sentences"):
        Inducer.load_from_checkpoint(
            best.best_model_path, **mine, data={"train": module.config.data.valid}
        )
    run = Inducer.load_from_checkpoint(best.best_model_path, **mine).save(tmp_path / "best")
    assert run.metrics["valid"]["log_likelihood"] == pytest.approx(best.best_model_score.item())


def test_train_keeps_the_best_epoch_also_across_an_interruption(overfitting, interrupt):
    job = overfitting.but({"keep_best_epoch": True})
    interrupt(job, 41)
    scores = [row[VALID] for row in job.train().history]
    assert len(scores) == 25 and job.metrics["kept_epoch"] == 1 + np.argmax(scores) < 20
    assert job.metrics["valid"]["log_likelihood"] == pytest.approx(max(scores))


def test_trains_callbacks_start_afresh_for_each_restart_and_resume(overfitting, tmp_path):
    class Signal(Callback):
        def on_train_epoch_start(self, trainer, module):
            if trainer.current_epoch == epochs[0] - 1:  # the last of the patience
                signal.raise_signal(signal.SIGTERM)

    def train(job, *callbacks):
        stop = EarlyStopping(VALID, mode="max", patience=3)
        cgilightning.train(job.preset, job.settings, callbacks=[stop, *callbacks])
        return job

    saver = ModelCheckpoint(tmp_path / "saved", monitor=VALID, mode="max")
    whole = train(overfitting.but({"restarts": 2}), saver)
    assert Inducer.load_from_checkpoint(
        saver.best_model_path, model={"kind": TableModel}
    ).data.restart
    epochs = np.bincount(whole.curve()[:, 0].astype(int))
    assert ((epochs > 4) & (epochs < 25)).all()
    job = whole.but(out=tmp_path / "stopped")
    with pytest.raises(KeyboardInterrupt, match="SIGTERM"):
        train(job, Signal())
    train(job).assert_same_run(whole)


def test_a_call_leaves_the_process_as_it_found_it(job, tmp_path):
    def state():
        loggers = [logging.getLogger(name) for name in ("", "cgilightning", "lightning.pytorch")]
        return (
            dict(os.environ),
            [signal.getsignal(number) for number in signal.Signals],
            [(logger.level, list(logger.handlers)) for logger in loggers],
            (torch.get_num_threads(), numba.get_num_threads(), torch.is_grad_enabled()),
            [pool["num_threads"] for pool in threadpool_info()],
            (torch.get_rng_state().tolist(), random.getstate()),
            np.random.get_state()[1].tolist(),  # noqa: NPY002
        )

    job.but(out=tmp_path / "first").train()  # libraries set variables of their own as they load
    before = state()
    with torch.no_grad():
        job.train()
        assert not torch.is_grad_enabled()
    fitted(job, max_epochs=1)
    with pytest.raises(UserError, match="diverged"):
        fitted(job.but({"optimizer.lr": 100}), max_epochs=9)
    assert state() == before


_TWO_PROCESSES = """
import sys, cgilightning
from lightning.pytorch import Callback, Trainer

class Uneven(Callback):
    def on_train_epoch_end(self, trainer, module):
        trainer.should_stop = trainer.current_epoch == 3 * module.data.restart

preset, settings, out = {preset!r}, {settings!r}, {out!r}
two = {{"trainer.devices": 2, "restarts": 2, "trainer.max_epochs": 9, "out": out + "/uneven"}}
cgilightning.train(preset, settings | two, callbacks=[Uneven()])
module, data = cgilightning.prepare(preset, settings)
trainer = Trainer(max_epochs=2, accelerator="cpu", devices=2, strategy="ddp", default_root_dir=out)
trainer.fit(module, data)
if module.save(out + "/own"):
    print("valid", trainer.callback_metrics["valid_log_likelihood"].item())
"""


def test_two_processes_under_the_users_trainer_and_callbacks(job, tmp_path):
    settings = {key: str(value) for key, value in job.settings.items()}
    script = tmp_path / "script.py"
    script.write_text(
        _TWO_PROCESSES.format(preset=job.preset, settings=settings, out=str(tmp_path))
    )
    printed = subprocess.check_output([sys.executable, script], text=True, timeout=300)
    job.but(out=tmp_path / "own").assert_close(job.train())
    valid = float(printed.split()[-1])
    assert valid == pytest.approx(job.metrics["valid"]["log_likelihood"], rel=2e-4)
    assert job.but(out=tmp_path / "uneven").curve()[:, 0].tolist() == [0, 1, 1, 1, 1]


@pytest.mark.parametrize("preset", ["paper", "paper-fast", "guided"])
def test_the_kernels_take_the_steps_of_plain_torch_in_doubles(preset, small_treebank):
    job = Job(preset, small_treebank, None, {"model.size": 32, "optimizer.lr": 0.003})
    fused, plain = (cgilightning.prepare(preset, job.settings)[0] for _ in range(2))
    before = torch.nn.utils.parameters_to_vector(fused.parameters()).detach()
    for module in (fused, plain.double()):
        trainer(max_steps=8).fit(module, module.data)
    assert [type(each.optimizers().optimizer).__name__ for each in (fused, plain)] == [
        "ClippedAdam",
        "Adam",
    ]
    found, expected = (
        torch.nn.utils.parameters_to_vector(each.parameters()) - before for each in (fused, plain)
    )
    assert (found - expected).norm() < 0.01 * expected.norm()


@pytest.mark.parametrize("length", [{"trainer.max_epochs": 2}, {"trainer.max_steps": STEPS + 3}])
def test_trains_direct_steps_leave_the_checkpoints_of_lightnings(job, monkeypatch, length):
    def checkpoints(out, **callbacks):
        saved = []
        monkeypatch.setattr(Checkpoint, "save", lambda own, _: saved.extend(own.underway.values()))
        settings = job.settings | length | {"checkpoint_seconds": 0, "data.valid": None}
        cgilightning.train(job.preset, settings | {"out": job.out / out}, **callbacks)
        return saved

    direct, usual = checkpoints("direct"), checkpoints("usual", callbacks=[Callback()])
    assert len(direct) > STEPS
    for one, other in zip(direct, usual, strict=True):
        assert (one["loops"], one["lr_schedulers"]) == (other["loops"], other["lr_schedulers"])
        torch.testing.assert_close(one["state_dict"], other["state_dict"], rtol=0, atol=0)
