"""Configs × parameter values × seeds, over local cores or a Dask cluster."""

from __future__ import annotations

import concurrent.futures
import contextlib
import dataclasses
import itertools
import logging
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from pathlib import Path

import numpy as np

from tf_teach.cluster.trial import Trial
from tf_teach.config import files as config_files
from tf_teach.config import name_clashes
from tf_teach.errors import ConfigError, UserError
from tf_teach.runs.folder import safe_name
from tf_teach.terminal import progress

MAX_RUNS = 100_000


@dataclasses.dataclass(frozen=True)
class SweepOutcome:
    """Run folders by what became of them; `failed` maps each to its last message."""

    finished: list[Path]
    skipped: list[Path]
    failed: dict[Path, str]

    def __str__(self) -> str:
        counts = f"{len(self.finished)} finished, {len(self.skipped)} skipped as already finished"
        failures = [f"  {path}: {message}" for path, message in self.failed.items()]
        return "\n".join([f"{counts}, {len(self.failed)} failed.", *failures])


def plan(
    configs: Sequence[Sequence[str | Path]],
    vary: Mapping[str, Sequence[object]],
    seeds: Iterable[int],
    gin_params: Sequence[str],
    root_dir: Path,
) -> list[Trial]:
    """Every combination, in `root_dir/<config>[,<name>=<value>...]/seed<seed>`."""
    for package in ("launchers", "environments"):  # Each run starts in the working folder.
        name_clashes.check(package, Path.cwd())
    trials: dict[Path, Trial] = {}
    choices = [[f"{name}={_as_gin(x)}" for x in values] for name, values in vary.items()]
    for seed, names, bindings in itertools.product(seeds, configs, itertools.product(*choices)):
        files = tuple(config_files.find(name) for name in names)
        label = ",".join(["+".join(path.stem for path in files), *bindings])
        folder = root_dir / safe_name(label) / f"seed{seed}"
        if folder in trials:
            raise ConfigError(f"Two runs of this sweep would share {folder}.")
        trials[folder] = Trial(files, (*gin_params, *bindings), seed, folder)
        if len(trials) > MAX_RUNS:
            raise ConfigError(f"A sweep has at most {MAX_RUNS} runs.")
    if not trials:
        raise ConfigError("The sweep is empty: it needs a config, a seed and each --vary's values.")
    return list(trials.values())


def execute(
    trials: Sequence[Trial], executor: concurrent.futures.Executor, root_dir: Path
) -> SweepOutcome:
    """Runs the unfinished trials. If it is interrupted, those under way checkpoint and stop."""
    outcome = SweepOutcome([], [], {})
    futures = {}
    root_dir.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(prefix=".sweep-", dir=root_dir) as token:
        try:
            for trial in trials:
                if trial.finished():
                    outcome.skipped.append(trial.root_dir)
                else:
                    futures[executor.submit(trial.run, Path(token.name), Path.cwd())] = trial
            with progress.bar("sweep", len(outcome.skipped), len(trials)) as bar:
                for future in concurrent.futures.as_completed(futures):
                    trial = futures[future]
                    if error := future.exception():
                        outcome.failed[trial.root_dir] = str(error)
                    elif future.result() is False:
                        outcome.skipped.append(trial.root_dir)
                    else:
                        outcome.finished.append(trial.root_dir)
                    bar.update()
        finally:
            for future in futures:
                future.cancel()
    return outcome


@contextlib.contextmanager
def pool(workers: int, scheduler: str | None) -> Iterator[concurrent.futures.Executor]:
    """Local threads, or a Dask scheduler's workers. Dask passes a lost worker's trials on."""
    if not scheduler:
        with concurrent.futures.ThreadPoolExecutor(workers) as threads:
            yield threads
        return
    try:
        import distributed
    except ImportError:
        raise ConfigError("--scheduler needs Dask: install tf_teach with its dask extra.") from None
    try:
        client = distributed.Client(scheduler, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ConfigError(f"No Dask scheduler answers at {scheduler}: {error}") from error
    with contextlib.ExitStack() as stack:
        dask_log = logging.getLogger("distributed.client")
        dask_log.addFilter(_is_not_a_cancelled_reconnection)
        stack.callback(dask_log.removeFilter, _is_not_a_cancelled_reconnection)
        stack.enter_context(client)
        try:
            yield client.get_executor(pure=False)
        except Exception as error:
            if client.status == "running" and not isinstance(error, CancelledError):
                raise
            raise UserError(
                f"The Dask scheduler at {scheduler} was lost, or cancelled the sweep. Finished "
                "runs and checkpoints are kept, so the same command continues once it is back."
            ) from error


def _is_not_a_cancelled_reconnection(record: logging.LogRecord) -> bool:
    """Closing a client that has lost its scheduler makes Dask log tracebacks that say nothing."""
    return not (record.exc_info and type(record.exc_info[1]).__name__ == "CancelledError")


def _as_gin(value: object) -> str:
    """A string that starts with @ or % is a gin reference; other values are literals."""
    with np.printoptions(legacy="1.21"):  # 0.5, which NumPy 2 writes as np.float64(0.5).
        return value if isinstance(value, str) and value.startswith(("@", "%")) else repr(value)
