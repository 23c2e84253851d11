"""Weights & Biases. No other module imports it, and this one only once a run is to be tracked."""

from __future__ import annotations

import atexit
import logging
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from cgilightning.runs.schema import WandbConfig
from cgilightning.settings import flattened

if TYPE_CHECKING:
    from lightning.pytorch.loggers import WandbLogger

__all__ = ["HISTORY_PREFIX", "Table", "Tracker", "import_wandb", "own_folder", "sweep_point"]

logger = logging.getLogger(__name__)

HISTORY_PREFIX = "history/"
_PATIENCE_SECONDS = 30.0  # with a server that does not answer, at the start and at the end


class Table(NamedTuple):
    columns: list[str]
    rows: list[list[Any]]


def import_wandb() -> Any:
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    os.environ.setdefault("WANDB_SILENT", "true")  # logging in ignores the run's settings
    import wandb

    # With nowhere to keep its log, W&B's service would write it to standard error.
    if not _can_use(wandb.env.get_cache_dir()):
        os.environ["WANDB_CACHE_DIR"] = passing = tempfile.mkdtemp(prefix="cgilightning-wandb-")
        atexit.register(shutil.rmtree, passing, ignore_errors=True)
    return wandb


def _can_use(cache: Path) -> bool:
    # Unlike Python, the service does not look a home up.
    if os.name == "posix" and not {"HOME", "WANDB_CACHE_DIR"} & os.environ.keys():
        return False
    with suppress(OSError):
        cache.mkdir(parents=True, exist_ok=True)
    return os.access(cache, os.W_OK)


@contextmanager
def _staging_in(folder: Path) -> Iterator[None]:
    """Tables wait here for their upload, and not in a home that `wandb sync` may not see."""
    if "WANDB_DATA_DIR" in os.environ:
        yield
        return
    os.environ["WANDB_DATA_DIR"] = str(folder.resolve())
    try:
        yield
    finally:
        del os.environ["WANDB_DATA_DIR"]


def sweep_point() -> str | None:
    """Under `wandb agent`, the id that it has given this run."""
    return os.environ.get("WANDB_RUN_ID") if os.environ.get("WANDB_SWEEP_ID") else None


def own_folder(out: str) -> Path:
    """`out` itself, or under `wandb agent` this point's folder in it."""
    return Path(out).expanduser() / (sweep_point() or "")


class Tracker:
    """One W&B run, with its files in `folder/wandb`. It starts when first logged to.

    No failure of W&B's is passed on: the run folder has everything that is logged here.
    """

    def __init__(
        self, settings: WandbConfig, folder: Path, config: dict[str, Any], run_id: str | None = None
    ) -> None:
        self._settings, self._folder, self._config, self._id = settings, folder, config, run_id
        self._is_on = settings.mode != "disabled"
        self._logger: WandbLogger | None = None
        self._rows_logged = 0

    def __enter__(self) -> Tracker:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        if self._logger is not None:
            with self._sparing_the_run():
                self._logger.experiment.finish(exit_code=int(error is not None))

    def log_history(self, rows: Sequence[Mapping[str, Any]]) -> None:
        """Give every row so far. Those that the W&B run lacks are logged, a step each.

        Their keys get a prefix, so that a search cannot take an epoch's score for the result.
        """

        def log(wandb_logger: WandbLogger) -> None:
            for row in rows[self._rows_logged :]:
                known = {HISTORY_PREFIX + key: row[key] for key in row if row[key] is not None}
                wandb_logger.log_metrics(known)
                self._rows_logged += 1

        self._use(log)

    def log_results(
        self,
        metrics: dict[str, Any],
        tables: Callable[[], Mapping[str, Table]] = dict,
        grammar: Sequence[Path] = (),
    ) -> None:
        """`metrics` become the summary, and the files of `grammar` an artifact."""

        def log(wandb_logger: WandbLogger) -> None:
            import wandb

            run = wandb_logger.experiment
            numbers = {key: x for key, x in metrics.items() if isinstance(x, int | float)}
            wandb_logger.log_metrics(numbers)
            run.summary.update(metrics)
            for name, (columns, rows) in tables().items():
                # A setting's column may hold both numbers and words.
                run.log({name: wandb.Table([*columns], rows, allow_mixed_types=True)})
            if grammar:
                artifact = wandb.Artifact(f"grammar-{run.id}", type="grammar")
                for path in grammar:
                    # Otherwise copies of every run's grammar pile up in the home folder.
                    artifact.add_file(str(path.resolve()), policy="immutable", skip_cache=True)
                run.log_artifact(artifact)

        self._use(log)

    def _use(self, action: Callable[[WandbLogger], None]) -> None:
        if self._is_on:
            with self._sparing_the_run(), _staging_in(self._folder / "wandb"):
                action(self._logger or self._start())

    @contextmanager
    def _sparing_the_run(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._is_on = False
            logger.warning("W&B failed (%s); the run folder still gets everything", _cause(error))

    def _start(self) -> WandbLogger:
        wandb = import_wandb()
        from lightning.pytorch.loggers import WandbLogger
        from lightning.pytorch.utilities import rank_zero_only

        run = None
        if self._settings.mode == "online" or sweep_point():
            try:
                run = self._init("online")
                logger.info("W&B shows this run at %s", run.url)
            except Exception as error:
                logger.warning(
                    "W&B did not start online (%s); logging offline, for `wandb sync %s`",
                    *(_cause(error), self._folder / "wandb" / "latest-run"),
                )
                wandb.teardown()  # or the failed attempt would swallow all that bears its id
        run = run or self._init("offline")
        # Whatever SLURM calls this process, it is its run's leader.
        rank_zero_only.rank = 0  # type: ignore[attr-defined]
        self._logger = WandbLogger(experiment=run)
        self._logger.log_hyperparams(dict(flattened(self._config)))
        run.log({}, commit=False)  # until something is logged, a resumed run's step reads 0
        # Offline it is always 0, so each attempt's file gets the whole history.
        self._rows_logged = run.step
        return self._logger

    def _init(self, mode: Literal["online", "offline"]) -> Any:
        import wandb

        settings = self._settings
        self._folder.mkdir(parents=True, exist_ok=True)
        place: dict[str, Any] = {"project": settings.project, "entity": settings.entity}
        place = {} if sweep_point() else place | {"id": self._id}  # an agent has chosen already
        return wandb.init(
            **place,
            mode=mode,
            dir=self._folder,
            group=settings.group,
            name=settings.name or self._folder.resolve().name,
            resume="allow" if mode == "online" else None,
            reinit="create_new",
            settings=wandb.Settings(
                silent=True,
                console="off",
                init_timeout=float(os.environ.get("WANDB_INIT_TIMEOUT", _PATIENCE_SECONDS)),
                finish_timeout=_PATIENCE_SECONDS,
                finish_timeout_raises=True,
                # The system monitor asks a cloud provider's metadata address about the machine.
                x_disable_stats=True,
                x_disable_meta=True,
                x_disable_machine_info=True,
                x_save_requirements=False,
                disable_git=True,
            ),
        )


def _cause(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
