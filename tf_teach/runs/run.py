"""The services that an experiment uses while it trains."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from tf_teach.compute.seeds import derive_seed
from tf_teach.errors import DivergedError, InterruptedRunError, ReplayError, RunFolderError
from tf_teach.replay.interface import Replay, Table
from tf_teach.runs import cache, checkpoints
from tf_teach.runs.collection import Collection, Iteration, RemoteCollectors
from tf_teach.runs.metrics import Metrics
from tf_teach.terminal import progress

Variables = Mapping[str, tf.Variable] | Iterable[tf.Variable]
"""By name, or else by position."""

_TICKS = 10**6  # In a progress bar.


class Run:
    """Seeds, replay, metrics, progress and checkpoints, for one run folder. A context manager.

    A resumed run calls `Experiment.run` from the top. It continues exactly if all its state is in
    tracked variables, replay tables or logged history, and changes only inside `steps` loops.

    Attributes:
        root_dir: The run folder.
        seed: The run's seed.
        clocks: The training loops' counts by stage, which checkpoints keep.
        status: What the progress bar shows after the time left.
        stop: Set it, from any thread, to checkpoint and stop after the current step.
    """

    def __init__(
        self,
        root_dir: Path,
        seed: int,
        replay: Replay,
        tables: Mapping[str, int],
        config: str = "",
        checkpoint_seconds: float = 60.0,
        cache_dir: Path | None = None,
        connection: RemoteCollectors | None = None,
    ) -> None:
        """With a `connection`, its table is on a replay server, and collectors fill it."""
        self.root_dir, self.seed, self.stop = root_dir, seed, threading.Event()
        self._replay, self._checkpoint_seconds = replay, checkpoint_seconds
        self._cache_dir = cache_dir or cache.default_directory()
        self._state = checkpoints.load_latest(root_dir / "checkpoints") or checkpoints.Checkpoint()
        self.clocks, self.status = self._state.clocks, ""
        self._tracked: dict[str, tuple[dict[str, tf.Variable], bool]] = {}
        self._metrics = Metrics(root_dir / "tensorboard", config, self._state.history)
        self._saved_at = time.monotonic()
        self._started = self._saved_at - self._state.wall_seconds
        if self._state.replay:
            progress.say(f"Resuming from {self._state.replay.parent}.")
        self._connection, self._gathering = connection, False
        replay.open(tables, seed, self._state.replay)

    def __enter__(self) -> Run:
        return self

    def __exit__(self, *exception: object) -> None:
        self._replay.close()
        self._metrics.close()

    @property
    def wall_seconds(self) -> float:
        return time.monotonic() - self._started

    def seed_for(self, *labels: object) -> np.ndarray:
        """A stateless seed, [2] int32, that depends on the run's seed and the labels alone."""
        return derive_seed(self.seed, *labels)

    def table(self, name: str, layout: Any, from_format_1: Callable | None = None) -> Table:
        """A table that `Experiment.tables` declared. `Table` describes the other arguments."""
        store = self._connection.client if self._connection and self.shares(name) else self._replay
        return Table(store, name, layout, from_format_1)

    def shares(self, table: str) -> bool:
        """Whether the table is on a replay server."""
        return self._connection is not None and self._connection.table == table

    def gather(self, collection: Collection, step: int, steps: int = 2**62) -> Any:
        """Collects once, or waits for a collector to. Call it first thing in a step.

        Returns what `collection.collect` does. Leave out `steps` if their number isn't known.
        """
        if self._connection is None or not self.shares(collection.table):
            return collection.collect(self, Iteration(step, step, steps))
        try:
            figures = self._connection.wait_for_report(step, steps)
        except ReplayError:
            self.checkpoint()
            raise
        self._gathering = True
        return figures if collection.figures else float(figures[0])

    def stop_if_asked(self) -> None:
        """Call it only where the run could resume."""
        if self.stop.is_set():
            self.checkpoint()
            raise InterruptedRunError(
                f"Stopped, with a checkpoint in {self.root_dir}. Run the same command to continue."
            )

    def track(self, name: str, variables: Variables, finite: bool = True) -> None:
        """Checkpoints variables from now on, and restores them if the run is resuming.

        If they must be `finite`, a NaN or an infinity in them stops the run.
        """
        named = _named(variables)
        self._tracked[name] = named, finite
        if stored := self._state.variables.get(name):
            assign(named, stored)

    def keep(self, name: str, variables: Variables) -> None:
        """Puts the variables' present values in every later checkpoint, for other runs to read."""
        self._state.variables[name] = {key: x.numpy() for key, x in _named(variables).items()}

    def steps(self, stage: str, total: int, label: str | None = None) -> Iterator[int]:
        """Yields the steps of a stage that remain, with a progress bar and checkpoints between."""
        return self.iterations(
            stage, lambda: self.iterations_done(stage) / total if total else 1, label
        )

    def iterations(
        self, stage: str, share_done: Callable[[], float], label: str | None = None
    ) -> Iterator[int]:
        """`steps`, for a stage that goes on until `share_done` returns 1."""
        if share_done() >= 1:
            return
        self.status = ""
        with progress.bar(label or stage, int(share_done() * _TICKS), _TICKS) as bar:
            while share_done() < 1:
                yield self.iterations_done(stage)
                self._state.stages[stage] = self.iterations_done(stage) + 1
                bar.set_postfix_str(self.status, refresh=False)
                bar.update(int(min(share_done(), 1) * _TICKS) - bar.n)
                if self._connection and self._gathering and share_done() >= 1:
                    self._gathering = False
                    self._connection.dismiss()
                self.stop_if_asked()
                if time.monotonic() - self._saved_at >= self._checkpoint_seconds:
                    self.checkpoint()

    def iterations_done(self, stage: str) -> int:
        return self._state.stages.get(stage, 0)

    def pretrain(
        self, name: str, settings: Any, variables: Variables, train: Callable[[], None]
    ) -> None:
        """Fills `variables` from the cache, or calls `train` and caches what it leaves in them.

        Args:
            name: Names the weights within this run.
            settings: Everything but the seed that the result depends on.
            variables: The result.
            train: Does the training. Its seeds must not depend on the rest of the run.
        """
        name, variables = f"pretrained {name}", _named(variables)
        self.track(name, variables)
        if name in self._state.stages:
            return
        # Reverb's draws can't be repeated, so a reproducible run must not take what they trained.
        path = cache.entry(self._cache_dir, [name, self.seed, self._replay.repeatable, settings])
        weights = cache.load(path)
        if weights is None:
            train()
            cache.store(path, [variable.numpy() for variable in variables.values()])
        else:
            assign(variables, checkpoints.numbered(weights))
            progress.say(f"Took the {name} from {path}.")
        self._state.stages[name] = 1

    def log(self, tag: str, step: int, value: float, counts: Sequence[float] = ()) -> None:
        """Records a scalar for TensorBoard and `history`. Tags under `curve/` reach reports.

        `counts` are the episodes and the steps played. Without them, `step` counts episodes.
        """
        self._metrics.log(tag, step, value, counts)

    def history(self, tag: str) -> tuple[np.ndarray, np.ndarray]:
        """The steps and values logged under a tag."""
        steps, values, *_ = self._metrics.columns(tag)
        return steps.astype(np.int64), values

    def counts(self, tag: str) -> tuple[np.ndarray, np.ndarray]:
        """The episodes and the steps played at each point of `history`. Unknown steps are NaN."""
        positions, _, _, *counts = self._metrics.columns(tag)
        episodes, steps = counts or [np.full_like(positions, np.nan)] * 2
        return np.where(np.isnan(episodes), positions, episodes), steps

    def curves(self) -> dict[str, dict[str, Any]]:
        """The learning curves: everything logged under `curve/`."""
        curves = {}
        for tag in self._metrics.snapshot():
            if tag.startswith("curve/"):
                episodes, steps = self.counts(tag)
                curve = {"episodes": episodes.astype(int), "values": self.history(tag)[1]}
                if not np.isnan(steps).all():
                    curve["steps"] = np.array([None if np.isnan(x) else int(x) for x in steps])
                curves[tag.removeprefix("curve/")] = curve
        return curves

    def check_finite(self, values: Mapping[str, Any]) -> None:
        """Stops the run, with no new checkpoint, if a network's loss is NaN or infinite."""
        for network, value in values.items():
            if not np.isfinite(value).all():
                raise DivergedError(
                    f"Training diverged: '{network}' is NaN or infinite. Checkpoints from before "
                    f"are kept in {self.root_dir}. Try a lower learning rate or reward scale."
                )

    def checkpoint(self) -> None:
        for name, (variables, finite) in self._tracked.items():
            self.keep(name, variables)
            for value in self._state.variables[name].values() if finite else ():
                self.check_finite({name: value})
        self._state.history = self._metrics.snapshot()
        self._state.wall_seconds = self.wall_seconds
        checkpoints.save(self.root_dir / "checkpoints", self._state, self._replay.save)
        self._saved_at = time.monotonic()


def assign(variables: Variables, stored: Mapping[str, np.ndarray]) -> None:
    """Loads a checkpoint's group into variables of the same names and shapes.

    Where format 1 stored fewer, by position, the last variables keep their values.
    """
    named = _named(variables)
    values = checkpoints.by_name(stored, list(named))
    # Two lists by position must be alike in length too.
    complete = list(values if "0" in stored and "0" not in named else named)
    wanted = {name: tuple(named[name].shape) for name in complete}
    found = {name: x.shape for name, x in (stored if "0" in named else values).items()}
    if wanted != found:
        raise RunFolderError(f"Stored weights have shapes {found}, but this run needs {wanted}.")
    for name, value in values.items():
        named[name].assign(value)


def _named(variables: Variables) -> dict[str, tf.Variable]:
    return dict(variables) if isinstance(variables, Mapping) else checkpoints.numbered(variables)
