"""The part of a run that other processes can do: playing episodes into a replay table."""

from __future__ import annotations

import abc
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import tensorflow as tf

if TYPE_CHECKING:
    from tf_teach.replay.client import ReverbClient


class Iteration(NamedTuple):
    """One iteration of collecting. In a single process, `number` is `step`.

    Attributes:
        number: How many iterations this collector has finished.
        step: The step that the learner is at.
        steps: How many it has in all.
    """

    number: int
    step: int
    steps: int


class Collection(NamedTuple):
    """The part of an experiment that other processes can do for it.

    Attributes:
        table: The replay table that they fill.
        variables: All that they need of the learner's, in float32.
        collect: Adds one learner step's worth of experience, and returns a figure to log.
        figures: If `collect` returns a vector of figures instead, its length.
    """

    table: str
    variables: list[tf.Variable]
    collect: Callable[[Any, Iteration], Any]
    figures: int | None = None


class RemoteCollectors(abc.ABC):
    """A learner's connection to collectors in other processes.

    Attributes:
        table: The replay table that they fill.
        client: Reaches the server that holds it.
    """

    table: str
    client: ReverbClient

    @abc.abstractmethod
    def wait_for_report(self, step: int, steps: int) -> np.ndarray:
        """Publishes the learner's variables, and returns a collector's next figures."""

    @abc.abstractmethod
    def dismiss(self) -> None:
        """Tells the collectors that the learner needs no more."""

    @abc.abstractmethod
    def close(self) -> None:
        """Disconnects."""
