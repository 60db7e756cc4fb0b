"""What passes between a learner and its collectors, by way of a replay server.

The server has three tables: the experience; the learner's variables; and one report for each
iteration that a collector has finished. The learner takes one report for each of its steps, so it
makes as many updates for each episode as a single process does.
"""

from __future__ import annotations

import time

import numpy as np
import reverb
import tensorflow as tf
from tf_agents.experimental.distributed import reverb_variable_container as containers

from tf_teach.compute.compiled import Compiled
from tf_teach.errors import ConfigError, ReplayError
from tf_teach.replay import server
from tf_teach.replay.client import ReverbClient
from tf_teach.runs.collection import RemoteCollectors
from tf_teach.runs.experiment import Collection, Experiment
from tf_teach.terminal import progress

_VARIABLES = containers.DEFAULT_TABLE
_BACKLOG = 2  # Collectors rest while this many reports wait, so their weights stay fresh.
_MOST_REPORTS = 100_000
_POLL_SECONDS = 0.01


def tables(experiment: Experiment, digest: str) -> list[reverb.Table]:
    """A server's tables, for the config that `digest` stands for."""
    shared = _collection_of(experiment)
    # One tensor for all the variables: Reverb's cost is for each tensor, whatever its size.
    signature = [tf.TensorSpec([2], tf.int64), tf.TensorSpec([sum(_lengths(shared))])]
    return [
        server.uniform_table(shared.table, experiment.tables()[shared.table]),
        server.uniform_table(_VARIABLES, 1, signature=signature),
        server.uniform_table(_reports(digest), _MOST_REPORTS, max_times_sampled=1),
    ]


class ReplayConnection(RemoteCollectors):
    """One process's connection to the server.

    Attributes:
        client: For the experience.
        collection: What collectors do.
    """

    def __init__(
        self, address: str, experiment: Experiment, digest: str, deadline_seconds: float
    ) -> None:
        self.collection, self._reports = _collection_of(experiment), _reports(digest)
        self.table, self.client = self.collection.table, ReverbClient(address, deadline_seconds)
        self._position: list[int] | None = None
        self._packed, self._unpack = Compiled(self._join, False), Compiled(self._assign, False)
        try:
            progress.say(f"Connecting to the replay server at {address}.")
            self._sizes()
            self._container = self.client.connect(containers.ReverbVariableContainer)
        except BaseException:
            self.close()
            raise

    def wait_for_report(self, step: int, steps: int) -> np.ndarray:
        """For the learner: publishes its variables, and returns a collector's next report."""
        if step == 0:
            for table in (self.table, self._reports):
                self.client.clear(table)
        self._publish(step, steps)
        give_up = time.monotonic() + self.client.deadline_seconds
        while not ((sizes := self._sizes())[self._reports] and sizes[self.table]):
            if time.monotonic() > give_up:
                raise ReplayError(
                    f"No collector reported to {self.client.address} in "
                    f"{self.client.deadline_seconds:g} s. Start launchers.collect, then run the "
                    "same command to continue."
                )
            if not sizes[_VARIABLES]:  # The server has restarted.
                self._publish(step, steps)
            self._pause()
        report = self.client.sample(self._reports, 1, self.collection.figures or 1)[0]
        if step + 1 == steps:
            self.dismiss()
        return report

    def dismiss(self) -> None:
        self._publish(0, 0)
        self.client.clear(self._reports)

    def wait_for_work(self) -> list[int]:
        """For a collector: takes the learner's variables, and returns its step and its steps."""
        polls = 0
        while True:
            sizes, polls = self._sizes(), polls + 1
            wanted = sizes[self._reports] < _BACKLOG
            # A resting collector looks now and then too, in case the learner has finished.
            if sizes[_VARIABLES] and (wanted or polls % 100 == 0):
                position, values = self.client.call(_VARIABLES, self._container.pull)
                self._position = position.numpy().tolist()
                self._unpack(values)
            # With no variables, the server has restarted, and the learner may be short of rows.
            if self._position and (wanted or self._position[0] == self._position[1]):
                return self._position
            self._pause()

    def report(self, figures: float | np.ndarray) -> None:
        """For a collector, at the end of an iteration."""
        self.client.add(self._reports, np.array(figures, np.float32).reshape(1, -1))

    def close(self) -> None:
        self.client.close()

    def _publish(self, step: int, steps: int) -> None:
        values = [tf.constant([step, steps], tf.int64), self._packed()]
        self.client.call(_VARIABLES, lambda: self._container.push(values))

    def _join(self) -> tf.Tensor:
        return tf.concat([tf.reshape(x, [-1]) for x in self.collection.variables], axis=0)

    def _assign(self, packed: tf.Tensor) -> None:
        parts = tf.split(packed, _lengths(self.collection))
        for variable, part in zip(self.collection.variables, parts, strict=True):
            variable.assign(tf.reshape(part, variable.shape))

    def _sizes(self) -> dict[str, int]:
        sizes = self.client.sizes(self.table)
        if self._reports not in sizes:
            raise ConfigError(
                f"The replay server at {self.client.address} was started for another run. Give "
                "every process the same --gin_file, --gin_param and --seed."
            )
        return sizes

    def _pause(self) -> None:
        self.client.while_waiting()
        time.sleep(_POLL_SECONDS)


def _lengths(collection: Collection) -> list[int]:
    return [variable.shape.num_elements() for variable in collection.variables]


def _reports(digest: str) -> str:
    return f"reports {digest}"


def _collection_of(experiment: Experiment) -> Collection:
    if (collection := experiment.collection()) is None:
        raise ConfigError(
            f"This {type(experiment).__name__} config has no work for collectors; HMAT needs a "
            "teacher that learns. Run it without a replay server."
        )
    return collection
