import numpy as np
import pytest
import tensorflow as tf

from environments.interface import TeamSpec
from tf_teach.agents.weights import Initializers
from tf_teach.lala.discriminator import Discriminators

SPEC = TeamSpec(("a", "b"), observation_size=3, action_size=2, max_steps=5)


@pytest.fixture(scope="module")
def judge():
    initializers = Initializers()
    with initializers.recording():
        network = Discriminators(SPEC, set_size=6, layers=2)
    initializers.redraw(np.array([0]))
    return lambda *inputs: network(*map(tf.constant, inputs)).numpy()


@pytest.fixture
def pairs():
    random = np.random.default_rng(0)
    observation, decisions = (random.random((2, 6, 2, size), np.float32) for size in (3, 2))
    return observation, decisions, np.ones((2, 6, 2), bool)


def test_the_order_of_a_set_does_not_matter_but_the_pairing_does(judge, pairs):
    observation, decisions, active = pairs
    order = [3, 0, 5, 1, 4, 2]
    verdicts = judge(*pairs)
    shuffled = judge(observation[:, order], decisions[:, order], active)
    np.testing.assert_allclose(shuffled, verdicts, atol=1e-5)
    assert np.abs(judge(observation, decisions[:, order], active) - verdicts).min() > 1e-4


def test_a_verdict_depends_on_its_own_agent_and_set_alone(judge, pairs):
    before = judge(*pairs)
    pairs[1][1, 2, 0] += 1
    assert (judge(*pairs) != before).tolist() == [[False, True], [False, False]]


def test_each_agent_has_its_own_weights(judge, pairs):
    first, second = judge(*(x[:, :, [0, 0]] for x in pairs))
    assert np.abs(first - second).min() > 1e-3


def test_padding_is_ignored(judge, pairs):
    observation, _, active = pairs
    active[:, 4:] = False
    before = judge(*pairs)
    observation[:, 4:] = 9
    np.testing.assert_allclose(judge(*pairs), before, atol=1e-6)


def test_heads_must_divide_the_width():
    with pytest.raises(ValueError, match="multiple of"):
        Discriminators(SPEC, width=10, heads=4)
