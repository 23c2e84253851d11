"""Processes that train one run after another, so that imports and reading are paid for once."""

import logging
import os
import threading
import time
from collections.abc import Generator, Mapping
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from dataclasses import fields
from typing import NamedTuple

from loky import ProcessPoolExecutor, cpu_count
from tqdm import tqdm

from cgilightning.corpus.options import ReadOptions
from cgilightning.corpus.reader import Corpus, Paths, read_corpus
from cgilightning.display.progress import bars_shown
from cgilightning.errors import CannotParse, Interrupted, UserError
from cgilightning.experiments.points import CANNOT_PARSE, FAILED, FINISHED
from cgilightning.runs.notices import collecting_notices, quiet_matplotlib
from cgilightning.runs.schema import RunConfig

logger = logging.getLogger(__name__)

_THREAD_VARIABLES = ("OMP", "OPENBLAS", "MKL", "NUMBA")
_CRASHED = "its process was stopped or crashed, perhaps for want of memory"


class CorpusCache:
    """Reads each corpus once, however many runs use it."""

    def __init__(self, repeats_notices: bool = False) -> None:
        self._repeats_notices = repeats_notices
        self._corpora: dict[str, tuple[Corpus, list[str]]] = {}

    def read(self, paths: Paths, options: ReadOptions | None = None) -> Corpus:
        # A run's `data` section also holds keys that do not bear on reading.
        choices = [getattr(options or ReadOptions(), field.name) for field in fields(ReadOptions)]
        key = repr((paths, choices))
        if key not in self._corpora:
            with collecting_notices() as notices:
                self._corpora[key] = read_corpus(paths, options), notices
        elif self._repeats_notices:
            for notice in self._corpora[key][1]:
                logger.warning("%s", notice)
        return self._corpora[key][0]


_corpora = CorpusCache(repeats_notices=True)  # a worker's, since each run keeps its notices


class Outcome(NamedTuple):
    status: str
    cause: str = ""


def train_all(
    configs: Mapping[str, RunConfig], workers: int | None
) -> Generator[tuple[str, Outcome], None, None]:
    """Starts the runs in the order given, and yields each one's name and outcome as it ends."""
    waiting = list(configs)[::-1]
    environments = _environments(configs, workers)
    pools = list(map(_worker, environments))
    idle = list(range(len(pools)))
    busy: dict[Future[Outcome], tuple[int, str]] = {}
    try:
        while waiting or busy:
            while waiting and idle:
                number, name = idle.pop(), waiting.pop()
                busy[pools[number].submit(_train, configs[name])] = number, name
            for future in wait(busy, return_when=FIRST_COMPLETED).done:
                number, name = busy.pop(future)
                idle.append(number)
                if has_crashed := isinstance(future.exception(), BrokenExecutor):
                    pools[number].shutdown()
                    pools[number] = _worker(environments[number])
                yield name, Outcome(FAILED, _CRASHED) if has_crashed else future.result()
    finally:
        for number, pool in enumerate(pools):
            pool.shutdown(kill_workers=number not in idle)


def _environments(configs: Mapping[str, RunConfig], workers: int | None) -> list[dict[str, str]]:
    """The environment variables of each worker."""
    gpus = _gpus() if any(config.uses_gpu for config in configs.values()) else []
    threads = max((config.threads or 1 for config in configs.values()), default=1)
    threads = min(threads, cpu_count())
    count = min(workers or len(gpus) or max(cpu_count() // threads, 1), len(configs))
    limits = {f"{library}_NUM_THREADS": str(threads) for library in _THREAD_VARIABLES}
    return [
        limits | ({"CUDA_VISIBLE_DEVICES": gpus[number % len(gpus)]} if gpus else {})
        for number in range(count)
    ]


def _gpus() -> list[str]:
    import torch

    count = torch.cuda.device_count()
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    return visible.split(",")[:count] if visible else [str(index) for index in range(count)]


def _worker(variables: dict[str, str]) -> ProcessPoolExecutor:
    """A pool of one process, since a pool gives up all its work when any of its processes dies."""
    return ProcessPoolExecutor(1, initializer=_prepare, initargs=(os.getpid(),), env=variables)


def _prepare(sweep_process: int) -> None:
    def exit_with_the_sweep() -> None:
        # A process gets another parent when its own dies, even by `kill -9`.
        while os.getppid() == sweep_process:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=exit_with_the_sweep, daemon=True).start()
    # The sweep gives each notice once, from the run folders, which keep all but those of W&B.
    logging.getLogger("cgilightning").addHandler(logging.NullHandler())
    logging.getLogger("cgilightning.tracking").addHandler(logging.StreamHandler())
    # tqdm's own lock is a semaphore, which Python reports as leaked when a worker is killed.
    tqdm.set_lock(threading.RLock())


def _train(config: RunConfig) -> Outcome:
    try:
        with bars_shown(False), quiet_matplotlib():  # the sweep draws the progress bar
            config.run(_corpora.read)
    except CannotParse as error:
        return Outcome(CANNOT_PARSE, str(error))
    except (UserError, OSError, Interrupted) as error:
        return Outcome(FAILED, str(error))
    except Exception as error:
        return Outcome(FAILED, " ".join(f"{type(error).__name__}: {error}".split()))
    return Outcome(FINISHED)
