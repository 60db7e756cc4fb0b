"""Other people's networks as policies: SavedModels and ONNX files.

A model has one input and one output. The input is [B, O], one agent's flat observations, or
[B, N, O], the whole team's. The output is actions, or a score for each discrete choice.
"""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from environments.interface import BatchedEnvironment
from environments.spaces import brief
from tf_teach.errors import ConfigError
from tf_teach.policies.outside import OutsidePolicy


class _Model(OutsidePolicy):
    def _check(self, inputs: Sequence[Sequence[Any]], outputs: int) -> None:
        """Takes the inputs' shapes. A size that is not an int is free."""
        if (len(inputs), outputs) != (1, 1):
            raise ConfigError(
                f"{self._name} has {len(inputs)} inputs and {outputs} outputs, and needs one of "
                "each. Wrap it in a function instead."
            )
        spec, shape = self.spec, [x if isinstance(x, int) else None for x in inputs[0]]
        self._for_team, self._batch_size = len(shape) == 3, shape[0] if shape else None
        for agent in self._agents:
            wanted = [spec.num_agents, spec.observation_size]
            wanted = wanted if self._for_team else [self._observation_size(agent)]
            fits = tf.TensorShape(shape[1:]).is_compatible_with(wanted)
            if not fits or self._batch_size not in (None, 1):
                raise ConfigError(
                    f"{self._name} takes shape {shape}, but {spec.agents[agent]} needs "
                    f"{[None, *wanted]}."
                )

    def _input(self, observation: Any, agent: int) -> Any:
        if self._for_team:
            return observation
        return observation[:, agent, : self._observation_size(agent)]

    def _actions(self, agent: int, output: np.ndarray, mask: np.ndarray) -> Sequence[Any]:
        """From the model's output for one agent, and that agent's [B, A] mask."""
        size, output = self._action_size(agent), output.reshape(len(output), -1)
        if self._for_team and output.shape[1] == self.spec.action_size:
            output = output[:, :size]  # The rest is padding.
        if not (self.spec.discrete and output.shape[1] == size > 1):
            return list(output)
        if np.isnan(output).any():
            self._refuse(agent, output[np.isnan(output).any(axis=1)][0], "a score can't be NaN")
        best = np.where(mask[:, :size], output, -np.inf).argmax(axis=1)
        return list(self._spaces[agent].actions(best) if self._spaces else best)

    def _observation_size(self, agent: int) -> int:
        return self._spaces[agent].observation_size if self._spaces else self.spec.observation_size


class SavedModelPolicy(_Model):
    """Calls the `serving_default` signature of a loaded model."""

    def __init__(
        self, model: Any, task: BatchedEnvironment, name: str, agents: Sequence[int]
    ) -> None:
        super().__init__(task, name, agents)
        if "serving_default" not in model.signatures:
            raise ConfigError(f"{name} has no 'serving_default' signature.")
        self._model, self._call = model, model.signatures["serving_default"]
        self._inputs = self._call.structured_input_signature[1]
        shapes: Any = [x.shape.as_list() if x.shape.rank else [] for x in self._inputs.values()]
        self._check(shapes, len(self._call.structured_outputs))

    def _outputs(self, observation: tf.Tensor) -> tf.Tensor:
        if self._for_team:
            return self._run(observation)
        each = {agent: self._run(self._input(observation, agent)) for agent in self._agents}
        unused = tf.zeros_like(each[self._agents[0]])
        return tf.stack([each.get(agent, unused) for agent in range(self.spec.num_agents)], axis=1)

    def _run(self, batch: tf.Tensor) -> tf.Tensor:
        ((name, spec),) = self._inputs.items()

        def call(rows: tf.Tensor) -> tf.Tensor:
            (output,) = self._call(**{name: tf.cast(rows, spec.dtype)}).values()
            return tf.cast(output, tf.float32)

        return tf.map_fn(lambda row: call(row[None])[0], batch) if self._batch_size else call(batch)

    def _answers(
        self, agent: int, observation: np.ndarray, mask: np.ndarray, outputs: np.ndarray
    ) -> Sequence[Any]:
        return self._actions(agent, outputs[:, agent], mask[:, agent])


class OnnxPolicy(_Model):
    """Runs a file in ONNX Runtime, on one core."""

    def __init__(
        self, path: Path, task: BatchedEnvironment, name: str, agents: Sequence[int]
    ) -> None:
        super().__init__(task, name, agents)
        try:
            import onnxruntime
        except ImportError:
            raise ConfigError(f"{name} needs tf_teach's onnx extra.") from None
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        try:
            self._session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        except Exception as error:  # Its errors have no base class of their own.
            raise ConfigError(f"{name} can't be read: {brief(error)}") from error
        self._check([x.shape for x in self._session.get_inputs()], len(self._session.get_outputs()))

    def _answers(
        self, agent: int, observation: np.ndarray, mask: np.ndarray, outputs: np.ndarray
    ) -> Sequence[Any]:
        (wanted,), rows = self._session.get_inputs(), self._input(observation, agent)
        rows = rows.astype(np.float64 if wanted.type == "tensor(double)" else np.float32)
        batches = rows[:, None] if self._batch_size else [rows]
        output = np.concatenate([self._session.run(None, {wanted.name: x})[0] for x in batches])
        return self._actions(agent, output[:, agent] if self._for_team else output, mask[:, agent])
