"""The policy-level discriminators: for each agent, a transformer over state-action pairs."""

from __future__ import annotations

import gin
import tensorflow as tf

from environments.interface import TeamSpec
from environments.trajectory import Trajectory
from tf_teach.agents.masking import masked
from tf_teach.agents.normalizers import Normalizer
from tf_teach.config import checks
from tf_teach.errors import ConfigError


def _normalise(x: tf.Tensor) -> tf.Tensor:
    centred = x - tf.reduce_mean(x, axis=-1, keepdims=True)
    return centred * tf.math.rsqrt(tf.reduce_mean(tf.square(centred), -1, keepdims=True) + 1e-3)


class _AgentDense(tf.keras.layers.Layer):
    """N separate dense layers as one batched product, on [N, sets, tokens, features]."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self._width = width

    def build(self, shape: tf.TensorShape) -> None:
        limit = (6 / (shape[-1] + self._width)) ** 0.5  # Glorot's, for one agent's layer.
        uniform = tf.keras.initializers.RandomUniform(-limit, limit)
        sizes = [shape[0], shape[-1], self._width]
        self._kernel = self.add_weight("kernel", sizes, initializer=uniform)
        self._bias = self.add_weight("bias", [shape[0], 1, self._width], initializer="zeros")

    def call(self, x: tf.Tensor) -> tf.Tensor:
        rows = tf.reshape(x, [x.shape[0], -1, x.shape[-1]])
        return tf.reshape(rows @ self._kernel + self._bias, [*x.shape[:-1], self._width])


class _EncoderLayer(tf.keras.layers.Layer):
    """Multi-head self-attention and a feed-forward block, each residual and then normalised."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self._heads = heads
        self._query, self._key_value = _AgentDense(width), _AgentDense(2 * width)
        self._mix, self._widen = _AgentDense(width), _AgentDense(2 * width)
        self._narrow = _AgentDense(width)

    def call(self, wanted: tf.Tensor, tokens: tf.Tensor, present: tf.Tensor) -> tf.Tensor:
        """The next values of the `wanted` tokens, which attend to the `present` ones."""

        def by_head(x: tf.Tensor) -> tf.Tensor:
            return tf.reshape(x, [*x.shape[:-1], self._heads, -1])

        # Sets are small, so XLA's fused products beat N × sets × heads tiny matrix products.
        query = by_head(self._query(wanted))[:, :, :, None]
        key, value = (by_head(x)[:, :, None] for x in tf.split(self._key_value(tokens), 2, -1))
        scores = tf.reduce_sum(query * key, axis=-1) / query.shape[-1] ** 0.5
        attention = tf.nn.softmax(masked(scores, present[:, :, None, :, None]), axis=3)
        heard = tf.reshape(tf.reduce_sum(attention[..., None] * value, axis=3), wanted.shape)
        x = _normalise(wanted + self._mix(heard))
        return _normalise(x + self._narrow(tf.nn.relu(self._widen(x))))


@gin.configurable(denylist=["spec"])
class Discriminators(tf.keras.layers.Layer):
    """Judges whether a set of one agent's decisions are the advisor's. Agents share no weight.

    Tokens have no position, so a set's order does not matter.

    Args:
        set_size: State-action pairs in a set. 1 gives the paper's LALA-SA.
        width: That of a token.
        heads: Attention heads.
        layers: Encoder layers.
        learning_rate: Adam's.
        normalize_observations: Standardises them by running statistics.
    """

    def __init__(
        self,
        spec: TeamSpec,
        set_size: int = 12,
        width: int = 16,
        heads: int = 2,
        layers: int = 1,
        learning_rate: float = 1e-3,
        normalize_observations: bool = True,
    ) -> None:
        super().__init__()
        checks.count("Discriminators", set_size=set_size, width=width, heads=heads, layers=layers)
        checks.positive("Discriminators", learning_rate=learning_rate)
        checks.flag("Discriminators", normalize_observations=normalize_observations)
        if width % heads:
            raise ConfigError("Discriminators.width must be a multiple of Discriminators.heads.")
        self.set_size, self.learning_rate = set_size, learning_rate
        self._embed = _AgentDense(width)
        self._cls = self.add_weight("cls", [spec.num_agents, 1, 1, width], initializer="zeros")
        self._encoder = [_EncoderLayer(width, heads) for _ in range(layers)]
        self._classify = _AgentDense(1)
        size = spec.num_agents, spec.observation_size
        self._normalizer = Normalizer(*size) if normalize_observations else None
        team = [1, set_size, spec.num_agents]
        self(
            tf.zeros([*team, spec.observation_size]),
            tf.zeros([*team, spec.action_size]),
            tf.ones(team, tf.bool),
        )

    def call(self, observation: tf.Tensor, decisions: tf.Tensor, active: tf.Tensor) -> tf.Tensor:
        """[B, T, N, ...] pairs -> [N, B T / set_size] logits that each set is the advisor's."""
        if self._normalizer:
            observation = self._normalizer.standardize(observation, lambda weight: weight[:, 0])
        pairs = self._sets(tf.concat([observation, decisions], axis=-1))
        embedded = tf.nn.relu(self._embed(pairs))
        tokens = tf.concat([self._cls + tf.zeros_like(embedded[:, :, :1]), embedded], axis=2)
        present = tf.pad(self._sets(active), [[0, 0], [0, 0], [1, 0]], constant_values=True)
        for layer in self._encoder[:-1]:
            tokens = layer(tokens, tokens, present)
        # Only the CLS token is read, so the last layer computes no other.
        return self._classify(self._encoder[-1](tokens[:, :, :1], tokens, present))[:, :, 0, 0]

    def observe(self, sample: Trajectory) -> None:
        """Updates its running statistics."""
        if self._normalizer:
            self._normalizer.observe(sample.observation[:, :-1], sample.active)

    def occupied(self, active: tf.Tensor) -> tf.Tensor:
        """[N, sets] bool: the sets that hold more than padding."""
        return tf.reduce_any(self._sets(active), axis=2)

    def _sets(self, x: tf.Tensor) -> tf.Tensor:
        """[B, T, N, ...] -> [N, sets, set_size, ...]."""
        sets = tf.reshape(x, [-1, self.set_size, *x.shape[2:]])
        return tf.transpose(sets, [2, 0, 1, *range(3, sets.shape.rank)])
