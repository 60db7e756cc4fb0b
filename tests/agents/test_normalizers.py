import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from environments.trajectory import Trajectory
from tf_teach.agents.dqn.mixing import Alliances
from tf_teach.agents.inputs import Comparisons
from tf_teach.agents.normalizers import Normalizer, RewardNormalizer


def paid(reward, discount=1.0):
    """A trajectory with [B, T, N] rewards."""
    reward = np.float32(reward)
    return Trajectory((), (), reward, np.float32(discount + 0 * reward), reward == reward, (), ())


@given(st.integers(0, 99), st.floats(-4, 6), st.floats(-500, 500), st.integers(1, 5))
def test_batches_give_the_moments_of_all_that_was_seen(seed, exponent, offset, batches):
    generator, normalizer = np.random.default_rng(seed), Normalizer(2, 3)
    x = np.float32(10**exponent * (generator.normal(size=(batches, 20, 2, 3)) + offset))
    seen = generator.random((batches, 20, 2)) < 0.8
    for batch in zip(x, seen, strict=True):
        normalizer.observe(*batch)
    for agent in (0, 1):
        own = x[:, :, agent][seen[:, :, agent]]
        z = normalizer.standardize(own, lambda weight, agent=agent: weight[agent]).numpy()
        np.testing.assert_allclose([z.mean(0), z.std(0)], [[0] * 3, [1] * 3], atol=1e-3)


def test_a_constant_becomes_zero_an_outlier_is_clipped_and_a_fixed_row_stays_raw():
    normalizer = Normalizer(2, 2)
    normalizer.count.assign([[[0]], [[-1]]])
    normalizer.observe(np.float32([[[500.1, 1]] * 2, [[500.1, -1]] * 2]), np.ones((2, 2), bool))
    assert normalizer.standardize(np.full((2, 1, 2), 900, "f")).numpy().ravel().tolist() == [
        *(0, 5),
        *(900, 900),
    ]


@given(st.integers(0, 99), st.floats(-4, 6), st.sampled_from([0.0, 0.5, 0.95, 1.0]))
def test_standardised_rewards_rank_episodes_of_any_length_as_the_raw_ones_do(seed, exponent, gamma):
    generator, normalizer = np.random.default_rng(seed), RewardNormalizer(1, gamma)
    lengths, t = np.arange(1, 9)[:, None, None], np.arange(8)[:, None]
    raw = paid(10**exponent * generator.normal(2, 1, (8, 8, 1)), t + 1 < lengths)
    raw = raw._replace(active=t < lengths, reward=raw.reward * (t < lengths))
    normalizer.observe(raw, raw.active)
    standard = normalizer.standardize(raw).reward.numpy()
    before, after = (np.sum(x * gamma**t, axis=(1, 2)) for x in (raw.reward, standard))
    assert np.corrcoef(before, after)[0, 1] == pytest.approx(1, abs=1e-4)
    assert np.mean(standard[raw.active] ** 2) == pytest.approx(1, abs=1e-3)


def test_comparisons_are_the_same_wherever_two_numbers_lie():
    comparisons = Comparisons(1, 2)
    comparisons.observe(np.float32([[[0, 1]], [[7, 6]]]), np.ones((2, 1), bool))
    found = comparisons.compare(np.float32([[3, 3], [90, 90], [9, 1]]), lambda weight: weight[0])
    np.testing.assert_allclose(found, [[0, 1], [0, 1], [1, -1]], atol=1e-5)
    assert Comparisons.if_affordable(1, 33) is None


def test_allies_are_those_whose_rewards_move_together():
    luck, other = np.random.default_rng(0).normal(size=(2, 20, 50))
    each = [luck, 1e4 * (luck + other) + 5, -luck, other - luck + 1e3, 0 * luck + 0.1, 0 * luck]
    alliances = Alliances(6, always=False)
    alliances.observe(paid(np.stack(each, axis=-1)))
    teams = np.array([0, 0, 1, 1, 2, 2])
    np.testing.assert_array_equal(alliances.allies, teams[:, None] == teams)
