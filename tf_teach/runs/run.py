"""The services that an experiment uses while it trains."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from tf_teach.compute.seeds import derive_seed
from tf_teach.errors import DivergedError, InterruptedRunError, ReplayError, RunFolderError
from tf_teach.replay.interface import Replay, Table
from tf_teach.runs import cache, checkpoints
from tf_teach.runs.collection import Collection, RemoteCollectors, Turn
from tf_teach.runs.metrics import Metrics
from tf_teach.terminal import progress


class Run:
    """Seeds, replay, metrics, progress and checkpoints, for one run folder. A context manager.

    A resumed run calls `Experiment.run` from the top. It continues exactly if all its state is in
    tracked variables, replay tables or logged history, and changes only inside `steps` loops.

    Attributes:
        root_dir: The run folder.
        seed: The run's seed.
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
        link: RemoteCollectors | None = None,
    ) -> None:
        """With a `link`, its table is on a replay server, and collectors fill it."""
        self.root_dir, self.seed, self.stop = root_dir, seed, threading.Event()
        self._replay, self._checkpoint_seconds = replay, checkpoint_seconds
        self._cache_dir = cache_dir or cache.default_directory()
        self._state = checkpoints.load_latest(root_dir / "checkpoints") or checkpoints.Checkpoint()
        self._tracked: dict[str, list[tf.Variable]] = {}
        self._metrics = Metrics(root_dir / "tensorboard", config, self._state.history)
        self._saved_at = time.monotonic()
        self._started = self._saved_at - self._state.wall_seconds
        if self._state.replay:
            progress.say(f"Resuming from {self._state.replay.parent}.")
        self._link = link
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

    def table(self, name: str, layout: Any) -> Table:
        """A table that `Experiment.tables` declared, for items laid out as a nest of specs."""
        return Table(
            self._link.client if self._link and self.shares(name) else self._replay, name, layout
        )

    def shares(self, table: str) -> bool:
        """Whether the table is on a replay server."""
        return self._link is not None and self._link.table == table

    def gather(self, collection: Collection, step: int, steps: int) -> float:
        """Does a turn of collecting, or waits for a collector to. Call it first thing in a step."""
        if self._link is None or not self.shares(collection.table):
            return collection.collect(self, Turn(step, step, steps))
        try:
            return self._link.wait_for_turn(step, steps)
        except ReplayError:
            self.checkpoint()
            raise

    def stop_if_asked(self) -> None:
        """Call it only where the run could resume."""
        if self.stop.is_set():
            self.checkpoint()
            raise InterruptedRunError(
                f"Stopped, with a checkpoint in {self.root_dir}. Run the same command to continue."
            )

    def track(self, name: str, variables: Iterable[tf.Variable]) -> None:
        """Checkpoints variables from now on, and restores them if the run is resuming."""
        self._tracked[name] = list(variables)
        if name in self._state.variables:
            assign(self._tracked[name], self._state.variables[name])

    def keep(self, name: str, variables: Iterable[tf.Variable]) -> None:
        """Puts the variables' present values in every later checkpoint, for other runs to read."""
        self._state.variables[name] = [variable.numpy() for variable in variables]

    def steps(self, stage: str, total: int, label: str | None = None) -> Iterator[int]:
        """Yields the steps of a stage that remain, with a progress bar and checkpoints between."""
        done = self._state.stages.get(stage, 0)
        if done >= total:
            return
        with progress.bar(label or stage, done, total) as bar:
            for step in range(done, total):
                yield step
                self._state.stages[stage] = step + 1
                bar.update()
                self.stop_if_asked()
                if time.monotonic() - self._saved_at >= self._checkpoint_seconds:
                    self.checkpoint()

    def pretrain(
        self, name: str, settings: Any, variables: list[tf.Variable], train: Callable[[], None]
    ) -> None:
        """Fills `variables` from the cache, or calls `train` and caches what it leaves in them.

        Args:
            name: Names the weights within this run.
            settings: Everything but the seed that the result depends on.
            variables: The result.
            train: Does the training. Its seeds must not depend on the rest of the run.
        """
        name = f"pretrained {name}"
        self.track(name, variables)
        if name in self._state.stages:
            return
        # Reverb's draws can't be repeated, so a reproducible run must not take what they trained.
        path = cache.entry(self._cache_dir, [name, self.seed, type(self._replay), settings])
        weights = cache.load(path)
        if weights is None:
            train()
            cache.store(path, [variable.numpy() for variable in variables])
        else:
            assign(variables, weights)
            progress.say(f"Took the {name} from {path}.")
        self._state.stages[name] = 1

    def log(self, tag: str, step: int, value: float) -> None:
        """Records a scalar for TensorBoard and `history`. Tags under `curve/` reach reports."""
        self._metrics.log(tag, step, value)

    def history(self, tag: str) -> tuple[np.ndarray, np.ndarray]:
        """The steps and values logged under a tag."""
        return self._metrics.history(tag)

    def curves(self) -> dict[str, dict[str, np.ndarray]]:
        """The learning curves: everything logged under `curve/`."""
        return {
            tag.removeprefix("curve/"): {"episodes": steps.astype(int), "values": values}
            for tag, (steps, values, _) in self._metrics.snapshot().items()
            if tag.startswith("curve/")
        }

    def check_finite(self, values: Mapping[str, Any]) -> None:
        """Stops the run, with no new checkpoint, if a network's loss is NaN or infinite."""
        for network, value in values.items():
            if not np.isfinite(value).all():
                raise DivergedError(
                    f"Training diverged: '{network}' is NaN or infinite. Checkpoints from before "
                    f"are kept in {self.root_dir}. Try a lower learning rate or reward scale."
                )

    def checkpoint(self) -> None:
        for name, variables in self._tracked.items():
            self._state.variables[name] = [variable.numpy() for variable in variables]
            for value in self._state.variables[name]:
                self.check_finite({name: value})
        self._state.history = self._metrics.snapshot()
        self._state.wall_seconds = self.wall_seconds
        checkpoints.save(self.root_dir / "checkpoints", self._state, self._replay.save)
        self._saved_at = time.monotonic()


def assign(variables: list[tf.Variable], values: list[np.ndarray]) -> None:
    """Loads stored values into variables of the same shapes."""
    wanted, found = [tuple(x.shape) for x in variables], [x.shape for x in values]
    if wanted != found:
        raise RunFolderError(f"Stored weights have shapes {found}, but this run needs {wanted}.")
    for variable, value in zip(variables, values, strict=True):
        variable.assign(value)
