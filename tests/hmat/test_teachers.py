import dataclasses
import itertools

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from environments.trajectory import Trajectory
from tests.hmat.teams import EXPERT, NOVICE, PEER, SEED, SMALL, consult, small_team
from tf_teach.agents.td3.bernoulli import bernoulli_entropy, pairwise_value
from tf_teach.agents.td3.gumbel import straight_through_gumbel
from tf_teach.hmat.advisor import Advice
from tf_teach.hmat.learned_teacher import LearnedTeacher
from tf_teach.hmat.paper_teacher import PaperTeacher


def test_pairwise_value_by_hand():
    value = pairwise_value(tf.constant([10.0, 2.0, 6.0, 8.0]), tf.constant([1.0, 0.0]))
    assert float(value) == pytest.approx(10 + 1 - 3 - 2)


@given(st.lists(st.floats(0, 1), min_size=1, max_size=4), st.integers(0, 99))
def test_the_value_at_probabilities_is_the_expectation_over_all_joint_choices(chances, seed):
    pairs = len(chances)
    coefficients = np.random.default_rng(seed).normal(size=1 + pairs * (pairs + 1) // 2)
    choices = np.array(list(itertools.product([0.0, 1.0], repeat=pairs)))
    likelihood = np.where(choices, chances, 1 - np.array(chances)).prod(axis=1)
    expected = likelihood @ pairwise_value(coefficients, tf.constant(choices)).numpy()
    assert float(pairwise_value(coefficients, tf.constant(chances, tf.float64))) == pytest.approx(
        expected
    )


def test_entropy_by_hand():
    entropy = bernoulli_entropy(tf.constant([0.0, np.log(3), 90.0], tf.float32))
    np.testing.assert_allclose(entropy, [np.log(2), 0.5623, 0], atol=1e-4)


def test_the_gumbel_sample_is_binary_unbiased_and_has_a_gradient():
    logit = tf.Variable(np.log(3), dtype=tf.float32)
    with tf.GradientTape() as tape:
        sample = straight_through_gumbel(logit, tf.random.stateless_normal([4000], SEED))
    assert set(sample.numpy().round(5)) == {0, 1}
    assert np.mean(sample) == pytest.approx(0.75, abs=0.02)
    assert tape.gradient(sample, logit) > 0


def test_the_critics_size_is_polynomial_in_the_team():
    teacher = LearnedTeacher(SMALL)
    teacher.build(small_team(*[PEER] * 5))
    assert teacher.learner.agent.critics.variables[-1].shape[-1] == 1 + 20 + 190  # Not 2**20.


TD3 = dataclasses.replace(
    SMALL,
    actor_hidden=(32,),
    critic_hidden=(64, 64),
    actor_learning_rate=3e-3,
    critic_learning_rate=3e-3,
    updates=1500,
    batch_size=64,
)


@pytest.mark.parametrize(
    "teacher", [LearnedTeacher(TD3, what_from="everything"), PaperTeacher(TD3)], ids=type
)
def test_a_teacher_learns_when_and_what_from_random_advice(teacher):
    """Advice pays only where the first observed number is positive, and most at (0.5, -0.5)."""
    team, generator = small_team(EXPERT, NOVICE), np.random.default_rng(0)
    teacher.build(team)
    teacher.learner.restart(SEED)
    observation = generator.uniform(-1, 1, (2000, 2, 2)).astype(np.float32)
    seen = consult(team, observation).teacher_observation()
    advice = Advice(
        generator.random((2000, 1)) < 0.5, np.float32(generator.uniform(-1, 1, (2000, 1, 2)))
    )
    helps = observation[:, :1, 0] > 0
    worth = np.where(helps, 2, -2) - np.square(advice.goal - [0.5, -0.5]).sum(axis=-1)
    reward, features = np.float32(advice.advise * worth), teacher.features(seen)
    zeros, features = np.zeros_like(reward), np.concatenate([features, features[:1]])
    steps = Trajectory(
        features, teacher.action(advice), reward, zeros, zeros == 0, zeros[:, 0] == 0, zeros
    )
    teacher.learner.update(tf.nest.map_structure(lambda x: np.asarray(x)[None], steps), SEED)
    learned = teacher.decide(seen)
    assert np.mean(learned.advise == helps) > 0.9
    np.testing.assert_allclose(learned.goal[helps].numpy().mean(axis=0), [0.5, -0.5], atol=0.2)
