"""One whole training run: read, induce, measure, and write the run folder."""

from __future__ import annotations

import logging
import time
from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any

import torch

from cgilightning.corpus.reader import Corpus, read_corpus
from cgilightning.display.progress import bars_shown, tracked
from cgilightning.errors import CannotParse, Interrupted
from cgilightning.evaluation.confusion import confusion
from cgilightning.runs.config import as_yaml
from cgilightning.runs.finished import Run
from cgilightning.runs.folder import CONFUSION, MANIFEST, METRICS, RunFolder
from cgilightning.runs.metrics import HELD_OUT, fingerprint, format_metrics, measure
from cgilightning.runs.notices import collecting_notices
from cgilightning.runs.schema import Config, Reader
from cgilightning.runs.storage import GRAMMARS, save_learned
from cgilightning.tracking.tracker import Tracker, sweep_point
from cgilightning.tracking.wandb_tables import wandb_tables
from cgilightning.training.checkpoint import Checkpoint, as_arrays
from cgilightning.training.claiming import check_unfinished, claiming, named_folder
from cgilightning.training.cluster import Cluster, join
from cgilightning.training.history import Probe, write_history
from cgilightning.training.induction import Induction
from cgilightning.training.interruption import Interruption
from cgilightning.training.restarts import Restarts

logger = logging.getLogger(__name__)


# With these files alone, a folder can be parsed from.
_GRAMMAR = (
    *(MANIFEST, METRICS, "config.yaml"),
    *("categories.txt", "vocabulary.txt", "grammar.npz", "grammar.json"),
)


def run_training(config: Config, read: Reader = read_corpus) -> Run:
    """Train, or resume the same run if its folder is unfinished. Corpora are never changed."""
    started = time.perf_counter()
    cluster = join(config)
    with (
        cluster.minding_losses(),
        Interruption(held=not cluster.leads) as interruption,
        bars_shown(cluster.leads and config.trainer.enable_progress_bar),
        torch.random.fork_rng(devices=[]),
        collecting_notices() as notices,
    ):
        run = None
        if cluster.leads:
            run = _lead(config, read, cluster, interruption, started, notices)
        else:
            # Once stopped, it waits below for the leader to go, or a launcher would kill both.
            with suppress(Interrupted):
                work: tuple[Induction, Probe, Checkpoint] = cluster.share(None)
                Restarts(*work, cluster, interruption).run()
        return replace(cluster.share(run), rank=cluster.rank)


def _lead(
    config: Config,
    read: Reader,
    cluster: Cluster,
    interruption: Interruption,
    started: float,
    notices: list[str],
) -> Run:
    # Every mistake is found before the folder is made, so that a corrected command can use it.
    if out := named_folder(config):
        check_unfinished(out)
    corpora = {
        name: read(paths, config.data)
        for name in ("train", *HELD_OUT)
        if (paths := getattr(config.data, name))
    }
    induction = _induction(config, corpora["train"])
    config = induction.config
    fingerprints = {f"data.{name}": fingerprint(part.sentences) for name, part in corpora.items()}
    fingerprints |= config.source_digests()
    if config.categories.file:
        fingerprints["categories.file"] = fingerprint([list(map(str, induction.rules.selected))])

    with claiming(config, induction.kind, fingerprints) as folder:
        checkpoint = Checkpoint.load(folder)
        if checkpoint.seconds:
            logger.info("Resuming %s from its checkpoint", folder.path)
        started -= checkpoint.seconds
        config = induction.config = replace(config, out=str(folder.path))
        folder.write_lines("config.yaml", [as_yaml(config)])
        induction.warn_of_what_is_left_out()
        run_id = folder.read_json(MANIFEST)["id"]
        with Tracker(config.wandb, folder.path, asdict(config), run_id) as tracker:

            def publish() -> None:
                write_history(folder, checkpoint.history)
                tracker.log_history(checkpoint.history)

            def save() -> None:
                checkpoint.save(folder)
                publish()

            publish()
            work = induction, Probe(corpora["train"], config.data.max_length), checkpoint
            Restarts(*cluster.share(work), cluster, interruption, save).run()
            facts = {
                "corpus": fingerprints["data.train"],
                "world_size": cluster.size,
                "notices": notices,
            }
            return _conclude(folder, induction, checkpoint, corpora, facts, tracker, started)


def _induction(config: Config, corpus: Corpus) -> Induction:
    try:
        return Induction(config, corpus.sentences)
    except CannotParse as error:
        if sweep_point() and (out := named_folder(config)):
            with Tracker(config.wandb, out, asdict(config)) as tracker:
                tracker.log_results({"status": "cannot parse", "cause": str(error)})
        raise


def _conclude(
    folder: RunFolder,
    induction: Induction,
    checkpoint: Checkpoint,
    corpora: dict[str, Corpus],
    facts: dict[str, Any],
    tracker: Tracker,
    started: float,
) -> Run:
    best = checkpoint.best
    assert best is not None
    grammar = GRAMMARS[folder.kind].restore(best["categories"], as_arrays(best["tables"]))
    learned = induction.learned(grammar)
    save_learned(learned, folder)
    parses, measured = {}, {}
    for name, corpus in corpora.items():
        parses[name], measured[name] = measure(learned, corpus, name)
        file = "parses.trees" if name == "train" else f"{name}.trees"
        folder.write_lines(file, tracked(parses[name], "writing", "trees"))
    gold = corpora["train"].trees
    counts = confusion(gold, parses["train"]) if gold else None
    if counts:
        folder.write_json(CONFUSION, counts)

    metrics = measured.pop("train") | measured | induction.facts | best.get("facts", {}) | facts
    if len(by_restart := checkpoint.log_likelihoods) > 1:
        metrics["restart_log_likelihoods"] = [by_restart[number] for number in sorted(by_restart)]
    metrics |= {
        "restart": best["restart"],
        "categories": len(best["categories"]),
        "training_seconds": checkpoint.seconds,
        "seconds": time.perf_counter() - started,
    }
    folder.write_json(METRICS, metrics)
    tracker.log_results(
        metrics | {"status": "finished"},
        lambda: wandb_tables(parses["train"], gold, counts),
        [folder.path / name for name in _GRAMMAR],
    )
    return Run(folder.path, metrics, format_metrics)
