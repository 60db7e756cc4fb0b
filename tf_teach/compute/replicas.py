"""Splits a learner's batch over devices, so that the update is the one a single device makes.

A loss is written as a replica's share of the whole batch's: optimisers sum the gradients.
"""

from __future__ import annotations

import contextlib
import contextvars
import functools
import inspect
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

import tensorflow as tf

_Function = TypeVar("_Function", bound=Callable[..., Any])
_chosen: contextvars.ContextVar = contextvars.ContextVar("strategy", default=None)


@contextlib.contextmanager
def learners_on(strategy: tf.distribute.Strategy) -> Iterator[None]:
    """Learners that are built inside use the strategy. Episodes are played on one device."""
    token = _chosen.set(strategy)
    try:
        yield
    finally:
        _chosen.reset(token)


def mirrored(constructor: _Function) -> _Function:
    """The variables that this constructor creates have a copy on each replica."""

    @functools.wraps(constructor)
    def in_scope(*arguments: Any, **keywords: Any) -> Any:
        with Replicas().strategy.scope():
            return constructor(*arguments, **keywords)

    # Gin reads the defaults from the signature, and doesn't look through a wrapper for it.
    in_scope.__signature__ = inspect.signature(constructor)  # type: ignore[attr-defined]
    return cast(_Function, in_scope)


def total(x: Any) -> Any:
    """Sums a nest of tensors over the replicas."""
    context = tf.distribute.get_replica_context()
    return context.all_reduce("SUM", x) if context and context.num_replicas_in_sync > 1 else x


class Replicas:
    """The devices that `learners_on` chose when this was built."""

    def __init__(self) -> None:
        self.strategy = _chosen.get() or tf.distribute.get_strategy()
        self.count = self.strategy.num_replicas_in_sync

    def rows_each(self, batch_size: int, unit: int = 1) -> int:
        """A replica's share of a batch, rounded up to whole `unit`s."""
        return unit * -(-batch_size // (unit * self.count))

    def run(self, step: Callable[[Any], Any], batch: Any, unit: int = 1) -> Any:
        """Calls `step` on each replica's rows of a nest of [B, ...] tensors, and sums its results.

        Shares are padded to one size with rows of zeros, which must count for nothing.
        """
        if self.count == 1:
            return step(batch)
        size = tf.nest.flatten(batch)[0].shape[0]
        rows = self.rows_each(size, unit)

        def share(x: tf.Tensor, replica: int) -> tf.Tensor:
            padded = tf.pad(x, [[0, rows * self.count - size]] + [[0, 0]] * (x.shape.rank - 1))
            return padded[replica * rows : (replica + 1) * rows]

        shares = self.strategy.experimental_distribute_values_from_function(
            lambda context: tf.nest.map_structure(
                lambda x: share(x, context.replica_id_in_sync_group), batch
            )
        )
        return self.strategy.reduce("SUM", self.strategy.run(step, (shares,)), axis=None)
