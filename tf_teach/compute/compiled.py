"""`tf.function` for calls that last a millisecond, which its own dispatch would double."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

_ARRAYS = (np.ndarray, np.generic, tf.Tensor)


class Compiled:
    """Takes nests of arrays and tensors. Any other argument is a constant, and must be hashable.

    It traces once for each set of shapes and constants.
    """

    def __init__(self, function: Callable[..., Any], xla: bool = True) -> None:
        self._function, self.xla = function, xla
        self._traces: dict[tuple, tuple[Any, Any]] = {}

    def __call__(self, *arguments: Any) -> Any:
        leaves = tf.nest.flatten(arguments)
        tensors = [
            x if isinstance(x, tf.Tensor) else tf.constant(x) for x in leaves if _is_array(x)
        ]
        key = tuple((tuple(x.shape), x.dtype) if _is_array(x) else x for x in leaves)
        if key not in self._traces:
            self._traces[key] = self._trace(arguments, tensors)
        graph, structure = self._traces[key]
        outputs = graph._inference_function.call_flat(*tensors, *graph.captured_inputs)
        return None if structure is None else tf.nest.pack_sequence_as(structure, outputs)

    @property
    def graphs(self) -> list[tf.types.experimental.ConcreteFunction]:
        """Its traces so far, each a function of flat tensors."""
        return [graph for graph, _ in self._traces.values()]

    def _trace(self, arguments: tuple, tensors: list[tf.Tensor]) -> tuple[Any, Any]:
        def flat(*inputs: tf.Tensor) -> Any:
            rest = iter(inputs)
            return self._function(
                *tf.nest.map_structure(lambda x: next(rest) if _is_array(x) else x, arguments)
            )

        function = tf.function(flat, jit_compile=self.xla, autograph=False)
        graph = function.get_concrete_function(*tensors)
        return graph, graph.structured_outputs


def _is_array(x: Any) -> bool:
    return isinstance(x, _ARRAYS)
