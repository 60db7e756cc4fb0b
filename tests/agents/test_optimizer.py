import numpy as np
import pytest
import tensorflow as tf

from tf_teach.agents.optimizer import Adam
from tf_teach.agents.weights import Initializers, named


@pytest.mark.parametrize("shape", [(), (3,), (2, 3, 4)])
@pytest.mark.parametrize("max_norm", [None, 0.5])
def test_adam_takes_the_steps_that_keras_does(shape, max_norm):
    gradients = np.random.default_rng(0).standard_normal((5, *shape), np.float32)
    ours, theirs = (tf.Variable(tf.ones(shape)) for _ in range(2))
    adams = [
        Adam({"w": ours}, 0.1, max_norm=max_norm),
        tf.keras.optimizers.Adam(0.1, epsilon=1e-8, global_clipnorm=max_norm, jit_compile=False),
    ]
    for gradient in gradients:
        for adam, weight in zip(adams, (ours, theirs), strict=True):
            adam.apply_gradients([(tf.constant(gradient), weight)])
    np.testing.assert_allclose(ours, theirs, atol=1e-5)
    assert list(adams[0].state) == ["iterations", "w/mean", "w/square"]
    assert np.all(adams[0].state["w/square"] > 0)


class Mixed(tf.keras.layers.Layer):
    def __init__(self):
        super().__init__()
        self._table, self._norm = (
            tf.keras.layers.Embedding(9, 4),
            tf.keras.layers.LayerNormalization(),
        )
        self.memory, self.gain = tf.keras.layers.LSTM(3), tf.Variable(7.0)

    def call(self, x):
        return self.gain * self.memory(self._norm(self._table(x)))


def drawn(seed):
    initializers = Initializers()
    with initializers.recording():
        network = Mixed()
        network(tf.zeros([1, 2], tf.int32))
    for weight in network.weights:
        weight.assign(weight + 100)
    initializers.redraw(np.array([seed]))
    return {name: weight.numpy() for name, weight in named(network).items()}


def test_each_weight_is_drawn_again_by_its_own_initialiser_and_named_alike_in_every_copy():
    first, again, other = drawn(0), drawn(0), drawn(1)
    np.testing.assert_equal(first, again)
    assert (first["gain"], first["norm/gamma"].tolist()) == (7, [1] * 4)
    assert first["memory/cell/bias"].tolist() == [0] * 3 + [1] * 3 + [0] * 6
    recurrent = first["memory/cell/recurrent_kernel"]
    np.testing.assert_allclose(recurrent @ recurrent.T, np.eye(3), atol=1e-5)
    for name in ("table/embeddings", "memory/cell/kernel", "memory/cell/recurrent_kernel"):
        assert np.all(first[name] != other[name])
        assert np.abs(first[name]).max() <= 1
