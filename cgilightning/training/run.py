"""One whole training run: read, induce, measure, and write the run folder."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from functools import partial

import torch
from lightning.pytorch import Callback

from cgilightning.corpus.reader import read_corpus
from cgilightning.display.progress import bars_shown
from cgilightning.errors import CannotParse, Diverged, Interrupted
from cgilightning.runs.folder import HISTORY, MANIFEST, METRICS, Run, RunFolder
from cgilightning.runs.notices import collecting_notices
from cgilightning.runs.schema import Config, Reader
from cgilightning.runs.storage import GRAMMARS, LANGUAGE_MODEL
from cgilightning.tracking.tracker import Tracker, sweep_point
from cgilightning.training.checkpoint import CHECKPOINT, Checkpoint, as_arrays
from cgilightning.training.claiming import check_unfinished, claiming, named_folder
from cgilightning.training.cluster import Cluster, join
from cgilightning.training.data import SentenceData
from cgilightning.training.interruption import Interruption
from cgilightning.training.restarts import Restarts
from cgilightning.training.results import write_config, write_history, write_results

logger = logging.getLogger(__name__)


# With these files alone, a folder can be parsed from.
_GRAMMAR = (
    *(MANIFEST, METRICS, "config.yaml"),
    *("categories.txt", "vocabulary.txt", "grammar.npz", "grammar.json", LANGUAGE_MODEL),
)


def run_training(
    config: Config, read: Reader = read_corpus, callbacks: Sequence[Callback] = ()
) -> Run:
    """Train, or resume the same run if its folder is unfinished. Corpora are never changed."""
    started = time.perf_counter()
    cluster = join(config)
    with (
        cluster.minding_losses(),
        Interruption(held=not cluster.leads) as interruption,
        bars_shown(cluster.leads and config.trainer.enable_progress_bar),
        torch.enable_grad(),
        collecting_notices() as notices,
    ):
        restarts = partial(
            Restarts, cluster=cluster, interruption=interruption, callbacks=callbacks
        )
        run = None
        if cluster.leads:
            run = _lead(_read(config, read), cluster, restarts, started, notices)
        else:
            # Once stopped, it waits below for the leader to go, or a launcher would kill both.
            with suppress(Interrupted):
                work: tuple[SentenceData, Checkpoint] = cluster.share(None)
                restarts(*work).run()
        return replace(cluster.share(run), rank=cluster.rank)


def _read(config: Config, read: Reader) -> SentenceData:
    """Every mistake is found before the folder is made, so that a corrected command can use it."""
    if out := named_folder(config):
        check_unfinished(out)
    try:
        return SentenceData(config, read)
    except CannotParse as error:
        if sweep_point() and out:
            with Tracker(config.wandb, out, asdict(config)) as tracker:
                tracker.log_results({"status": "cannot parse", "cause": str(error)})
        raise


def _lead(
    data: SentenceData,
    cluster: Cluster,
    restarts: Callable[..., Restarts],
    started: float,
    notices: list[str],
) -> Run:
    with claiming(data.config, data.config.model.part.grammar_kind, data.fingerprints) as folder:
        checkpoint = Checkpoint.load(folder)
        if checkpoint.seconds:
            logger.info("Resuming %s from its checkpoint", folder.path)
        started -= checkpoint.seconds
        config = data.config = replace(data.config, out=str(folder.path))
        write_config(folder, config)
        data.warn_of_what_is_left_out()
        run_id = folder.read_json(MANIFEST)["id"]
        with (
            _freeing_if_hopeless(folder),
            Tracker(config.wandb, folder.path, asdict(config), run_id) as tracker,
        ):

            def publish() -> None:
                write_history(folder, checkpoint.history)
                tracker.log_history(checkpoint.history)

            def save() -> None:
                checkpoint.save(folder)
                publish()

            publish()
            restarts(*cluster.share((data.for_restart(0), checkpoint)), save=save).run()
            if (best := checkpoint.best) is None:
                raise Diverged("in every restart")
            facts = best.get("facts", {}) | {"restart": best["restart"], "world_size": cluster.size}
            if len(scores := checkpoint.log_likelihoods) > 1:
                facts["restart_log_likelihoods"] = [scores[number] for number in sorted(scores)]
            facts |= {"notices": notices, "training_seconds": checkpoint.seconds}
            grammar = GRAMMARS[folder.kind].restore(best["categories"], as_arrays(best["tables"]))
            run, tables = write_results(
                folder,
                data,
                data.learned(grammar).on(str(cluster.device)),
                lambda: facts | {"seconds": time.perf_counter() - started},
            )
            files = [folder.path / name for name in _GRAMMAR if (folder.path / name).exists()]
            tracker.log_results(run.metrics | {"status": "finished"}, tables, files)
            return run


@contextmanager
def _freeing_if_hopeless(folder: RunFolder) -> Iterator[None]:
    """A run that diverged, or failed before its first checkpoint, leaves its folder to the next."""
    try:
        yield
    except Exception as error:
        if isinstance(error, Diverged) or not (folder.path / CHECKPOINT).exists():
            for name in (CHECKPOINT, HISTORY, "config.yaml", MANIFEST):
                (folder.path / name).unlink(missing_ok=True)
        raise
