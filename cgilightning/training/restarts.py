"""Training a run's restarts from where its checkpoint stands, on every process."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import groupby

import torch
from lightning.fabric.utilities import move_data_to_device

from cgilightning.errors import Interrupted
from cgilightning.grammars.learned import Learned
from cgilightning.guides.base import Guidance
from cgilightning.runs.metrics import likelihood
from cgilightning.runs.threads import using_threads
from cgilightning.training.checkpoint import (
    Checkpoint,
    Finished,
    as_arrays,
    as_tensors,
)
from cgilightning.training.cluster import Cluster
from cgilightning.training.fitting import fit
from cgilightning.training.history import Row
from cgilightning.training.induction import Induction
from cgilightning.training.interruption import Interruption
from cgilightning.training.module import Inducer
from cgilightning.training.progress import Progress
from cgilightning.training.supervision import Report, Supervisor, empty_tally


def rounds(checkpoint: Checkpoint, restarts: int, processes: int) -> Iterator[list[int]]:
    """Restarts to train at once: one a process while there are enough, then one for all."""
    pending = [number for number in range(restarts) if number not in checkpoint.log_likelihoods]
    for _, group in groupby(pending, checkpoint.step):
        abreast = list(group)
        while abreast:
            count = processes if len(abreast) >= processes else 1
            yield abreast[:count]
            del abreast[:count]


@dataclass
class Restarts:
    """`probe` only fills the history. The leader's `checkpoint` is kept current, and saved."""

    induction: Induction
    probe: Callable[[Learned], Row]
    checkpoint: Checkpoint
    cluster: Cluster
    interruption: Interruption
    save: Callable[[], None] = lambda: None

    def run(self) -> None:
        config, cluster = self.induction.config, self.cluster
        self._started = time.perf_counter() - self.checkpoint.seconds
        self._progress = Progress(config.restarts, len(self.checkpoint.log_likelihoods))
        with self._progress.bar:
            for numbers in list(rounds(self.checkpoint, config.restarts, cluster.size)):
                for finished in cluster.gather(self._train(numbers)):
                    if finished is not None:
                        self.checkpoint.finish(finished)
                if cluster.leads:
                    self._record([])

    def _train(self, numbers: list[int]) -> Finished | None:
        config, cluster = self.induction.config, self.cluster
        team = cluster if len(numbers) == 1 else cluster.alone()
        restart = numbers[cluster.rank % len(numbers)]
        guide = self._guides(numbers).get(restart)
        inducer = self.induction.inducer(
            restart, Guidance(**as_arrays(guide)) if guide else None, self.checkpoint.step(restart)
        )
        underway = self.checkpoint.underway.get(restart)
        if underway:
            inducer.resume(underway["snapshot"])
        supervisor = Supervisor(
            restart,
            cluster,
            team,
            self.interruption,
            config.checkpoint_seconds,
            score=lambda: self.probe(self.induction.learned(inducer.model.grammar())),
            record=self._record,
            tally=underway["tally"] if underway else empty_tally(),
        )
        self._progress.begin(inducer.data, len(numbers))
        # Lightning has given torch this process's share of the cores, and Numba should keep to it.
        with using_threads(torch.get_num_threads() if cluster.size > 1 else None):
            if len(inducer.data):
                with self.interruption.holding():
                    fit(inducer, config, team, [self._progress, supervisor])
            if supervisor.stopped_by:
                raise Interrupted(supervisor.stopped_by)
            return self._finished(restart, inducer) if team.leads else None

    def _guides(self, numbers: list[int]) -> dict[int, dict]:
        """The leader makes them all, with the threads that a lone process would have."""
        guides = self.checkpoint.guides
        for number in numbers if self.cluster.leads else ():
            if number not in guides and (guide := self.induction.guide(number)):
                guides[number] = as_tensors(vars(guide))
        return self.cluster.share(guides)

    def _finished(self, restart: int, inducer: Inducer) -> Finished:
        learned = self.induction.learned(inducer.model.grammar())
        categories, tables = learned.grammar.stored()
        scores: Row = {"log_likelihood": 0.0, "unparsed": 0}  # a lone restart has no rival
        if self.induction.config.restarts > 1:
            scores = likelihood(learned, self.induction.sentences)
        return Finished(
            restart=restart,
            facts=inducer.spans.guidance.facts if inducer.spans else {},
            log_likelihood=scores["log_likelihood"],
            unparsed=scores["unparsed"],
            weights=move_data_to_device(inducer.model.state_dict(), "cpu"),
            categories=categories,
            tables=as_tensors(tables),
        )

    def _record(self, reports: list[Report]) -> None:
        for restart, underway, row in reports:
            self.checkpoint.underway[restart] = underway
            self.checkpoint.history += [row] if row else []
        self.checkpoint.seconds = time.perf_counter() - self._started
        self.save()
