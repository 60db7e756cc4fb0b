"""Names for a Keras network's weights, and drawing them again from a seed."""

from __future__ import annotations

import collections
import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from tf_teach.policies.policy import Variables


def named(network: tf.keras.layers.Layer) -> Variables:
    """Its weights, in order, by the attributes that lead to them, such as `mlp/0/kernel`.

    Keras's own names count the layers made so far, so they differ between processes.
    """
    paths: dict[int, str] = {}
    queue = collections.deque([("", network)])
    while queue:
        path, node = queue.popleft()
        if id(node) not in paths:
            paths[id(node)] = path.lstrip("/")
            children = tf.train.TrackableView.children(node)
            queue.extend((f"{path}/{name.lstrip('_')}", x) for name, x in children.items())
    return {paths[id(weight)]: weight for weight in network.weights}


def prefixed(groups: dict[str, Variables]) -> Variables:
    """Several groups of variables as one."""
    return {f"{group}/{name}": x for group, each in groups.items() for name, x in each.items()}


class Initializers:
    """Remembers how each trainable weight was initialised, so that it can be again."""

    def __init__(self) -> None:
        self._recorded: list[tuple[tf.Variable, Any]] = []

    @contextlib.contextmanager
    def recording(self) -> Iterator[None]:
        """Build the network inside."""

        def create(next_creator: Callable[..., tf.Variable], **arguments: Any) -> tf.Variable:
            variable = next_creator(**arguments)
            self._recorded.append((variable, arguments["initial_value"]))
            return variable

        with tf.variable_creator_scope(create):
            yield

    def redraw(self, seed: np.ndarray) -> None:
        generator = np.random.default_rng(seed)
        for variable, initial in self._recorded:
            if not variable.trainable:
                continue
            # Keras passes an initialiser and its shape as a partial. A random one has a seed.
            initializer: Any = getattr(initial, "func", None)
            if hasattr(initializer, "seed"):
                config = initializer.get_config() | {"seed": int(generator.integers(2**31))}
                seeded = type(initializer).from_config(config)
                initial = functools.partial(seeded, *initial.args, **initial.keywords)
            variable.assign(initial() if callable(initial) else initial)
