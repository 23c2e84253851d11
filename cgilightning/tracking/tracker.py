"""Weights & Biases. No other module imports it, and this one only once a run is to be tracked."""

import logging
import os
import signal
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from cgilightning.errors import Interrupted
from cgilightning.runs.schema import WandbConfig
from cgilightning.settings import flattened

logger = logging.getLogger(__name__)

HISTORY_PREFIX = "history/"
_PATIENCE_SECONDS = 30.0  # for the server's first answer
_SETTINGS = {
    "silent": True,
    "console": "off",
    # An upload may take as long as it needs, but W&B would also retry a dead server for a week.
    "x_file_stream_retry_max": 8,
    "x_file_transfer_retry_max": 4,
    "x_file_transfer_timeout_seconds": 3600,
    "x_graphql_retry_max": 4,
    # The system monitor asks a cloud provider's metadata address about the machine.
    "x_disable_stats": True,
    "x_disable_meta": True,
    "x_disable_machine_info": True,
    "x_save_requirements": False,
    "disable_git": True,
}
_SHOULD_STOP = """query RunShouldStop($entity: String, $project: String, $run: String!) {
  project(name: $project, entityName: $entity) { run(name: $run) { shouldStop stopped } }
}"""


class Table(NamedTuple):
    columns: list[str]
    rows: list[list[Any]]


@contextmanager
def wandb_session(folder: Path) -> Iterator[Any]:
    """The `wandb` module, which keeps its working files in `folder` and so needs no home.

    Its service and the environment variables end with the block. A caller's own service stays.
    """
    is_own_service = "WANDB_SERVICE" not in os.environ
    variables = {"WANDB_DATA_DIR": str(folder.resolve())}
    if is_own_service:
        variables |= {"WANDB_ERROR_REPORTING": "false", "WANDB_SILENT": "true"}
        variables["WANDB_CACHE_DIR"] = str(folder.resolve() / "cache")
    with ExitStack() as stack:
        for name in variables.keys() - os.environ.keys():
            os.environ[name] = variables[name]
            stack.callback(os.environ.pop, name, None)
        import wandb

        try:
            yield wandb
        finally:
            if is_own_service and wandb.run is None:
                with suppress(SystemExit):  # raised if a signal has killed the service
                    wandb.teardown()


def sweep_point() -> str | None:
    """Under `wandb agent`, the id that it has given this run."""
    return os.environ.get("WANDB_RUN_ID") if os.environ.get("WANDB_SWEEP_ID") else None


def own_folder(out: str) -> Path:
    """`out` itself, or under `wandb agent` this point's folder in it."""
    return Path(out).expanduser() / (sweep_point() or "")


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__


class Tracker:
    """One W&B run, with its files in `folder/wandb`. It starts when first logged to.

    A failure of W&B's is only a warning, since the run folder has all that is logged here.
    """

    def __init__(
        self, settings: WandbConfig, folder: Path, config: dict[str, Any], run_id: str | None = None
    ) -> None:
        self._settings, self._folder, self._config, self._id = settings, folder, config, run_id
        self._is_on = settings.mode != "disabled"
        self._session = ExitStack()
        self._run: Any = None
        self._rows_logged = 0
        self._history_prefixes = [HISTORY_PREFIX]
        self._sync = f"`wandb sync {folder / 'wandb' / 'latest-run'}`"

    def __enter__(self) -> "Tracker":
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        with self._warning_on_failure(), self._session:
            if self._run is None:
                return
            with self._warning_on_failure():
                if self._is_preempted(error):
                    self._run.mark_preempting()
            self._run.finish(exit_code=int(error is not None))
            # The service tells of an upload that it gave up only in its log.
            if b"filestream: fatal error" in Path(self._run.settings.log_internal).read_bytes():
                logger.warning("W&B lost its server; %s sends the rest", self._sync)

    def log_history(self, rows: Sequence[Mapping[str, Any]]) -> None:
        """Give every row so far. Those that the W&B run lacks are logged, a step each."""
        with self._warning_on_failure():
            if run := self._started_run():
                for row in rows[self._rows_logged :]:
                    known = [key for key in row if row[key] is not None]
                    run.log(
                        {
                            prefix + key: row[key]
                            for prefix in self._history_prefixes
                            for key in known
                        }
                    )
                    self._rows_logged += 1

    def log_results(
        self,
        metrics: dict[str, Any],
        tables: Callable[[], Mapping[str, Table]] = dict,
        grammar: Sequence[Path] = (),
        pictures: Sequence[Path] = (),
    ) -> None:
        """`metrics` become the summary, and the files of `grammar` an artifact."""
        with self._warning_on_failure():
            if not (run := self._started_run()):
                return
            wandb = self._wandb
            numbers = {key: x for key, x in metrics.items() if isinstance(x, int | float)}
            run.log(numbers | {f"figures/{path.stem}": wandb.Image(str(path)) for path in pictures})
            run.summary.update(metrics)
            for name, (columns, rows) in tables().items():
                # A setting's column may hold both numbers and words.
                run.log({name: wandb.Table([*columns], rows, allow_mixed_types=True)})
            if grammar:
                artifact = wandb.Artifact(f"grammar-{run.id}", type="grammar")
                for path in grammar:
                    # Otherwise W&B would keep two more copies of the grammar.
                    artifact.add_file(str(path.resolve()), policy="immutable", skip_cache=True)
                run.log_artifact(artifact)

    @contextmanager
    def _warning_on_failure(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._is_on = False
            logger.warning(
                "W&B failed (%s); the run folder still gets everything", first_line(error)
            )

    def _started_run(self) -> Any:
        """None if tracking is disabled or has failed."""
        if self._is_on and self._run is None:
            self._wandb = self._session.enter_context(wandb_session(self._folder / "wandb"))
            is_online = self._settings.mode == "online" or sweep_point()
            self._run = run = (is_online and self._start_online()) or self._init("offline")
            run.config.update(dict(flattened(self._config)), allow_val_change=True)
            run.log({}, commit=False)  # until something is logged, a resumed run's step reads 0
            # Offline it is always 0, so each attempt's file gets the whole history.
            self._rows_logged = run.step
        return self._run if self._is_on else None

    def _start_online(self) -> Any:
        try:
            run = self._init("online")
        except Exception as error:
            logger.warning(
                "W&B did not start online (%s); logging offline, for %s",
                first_line(error),
                self._sync,
            )
            self._wandb.teardown()  # or the offline run would be taken for the one that failed
            return None
        logger.info("W&B shows this run at %s", run.url)
        # Early termination reads the sweep's metric by epoch. Other sweeps must not see it,
        # since a Bayesian search would take a run's best epoch for its result.
        if sweep_point():
            with suppress(Exception):  # the run must still give its result to the sweep
                sweep = self._wandb.Api().sweep(f"{run.entity}/{run.project}/{run.sweep_id}")
                if sweep.config.get("early_terminate"):
                    self._history_prefixes.append("")
        return run

    def _init(self, mode: str) -> Any:
        settings = self._settings
        self._folder.mkdir(parents=True, exist_ok=True)
        place = {"project": settings.project, "entity": settings.entity, "id": self._id}
        patience = float(os.environ.get("WANDB_INIT_TIMEOUT", _PATIENCE_SECONDS))
        return self._wandb.init(
            **({} if sweep_point() else place),  # an agent has chosen these already
            mode=mode,
            dir=self._folder,
            group=settings.group,
            name=settings.name or self._folder.resolve().name,
            resume="allow" if mode == "online" else None,
            reinit="create_new",
            settings=self._wandb.Settings(init_timeout=patience, **_SETTINGS),
        )

    def _is_preempted(self, error: BaseException | None) -> bool:
        """Whether a scheduler has stopped this point of a sweep, which W&B should then requeue."""
        is_signalled = isinstance(error, Interrupted) and error.signal != signal.SIGINT
        if not is_signalled or not sweep_point() or self._run.offline:
            return False
        # The agent also sends SIGTERM to a run that W&B ends on purpose. No public call tells so.
        place = {"entity": self._run.entity, "project": self._run.project, "run": self._run.id}
        answer = self._wandb.Api()._service_api.execute_graphql(_SHOULD_STOP, variables=place)
        return not any(answer["project"]["run"].values())
