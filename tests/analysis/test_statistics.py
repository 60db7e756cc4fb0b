import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from tf_teach.analysis import statistics

TRIALS = 1000
ENOUGH = 0.95 - 2 * (0.95 * 0.05 / TRIALS) ** 0.5  # Less two standard errors of the simulation.
DISTRIBUTIONS = {
    "normal": lambda random, size: random.normal(size=size),
    "uniform": lambda random, size: random.random(size),
    "skewed": lambda random, size: random.lognormal(size=size),
    "heavy tails": lambda random, size: random.standard_t(2, size),
    "a fifth fail": lambda random, size: (
        random.normal(size=size) - 10 * (random.random(size) < 0.2)
    ),
    "ties": lambda random, size: random.binomial(10, 0.6, size) / 3,
}


def coverage(estimates, truth):
    return np.mean([low <= truth <= high for _, low, high in estimates])


def test_by_hand():
    assert statistics.interquartile_mean(np.array([-99, 0, 1, 2, 3, 6, 7, 99])).value == 3
    better = statistics.probability_of_improvement(np.array([1, 3]), np.array([0, 1, 5]))
    assert better.value == pytest.approx((1 + 0.5 + 2) / 6)
    assert np.isnan(statistics.interquartile_mean(np.array([4.0])).low)
    # Winsorised, these are 2, 2, 3, 4, 4. Student's t for 2 degrees of freedom is 4.303.
    margin = 4.303 * (4 / (3 * 2)) ** 0.5
    iqm = statistics.interquartile_mean(np.arange(1, 6))
    assert iqm == pytest.approx((3, 3 - margin, 3 + margin), abs=1e-3)


def test_a_target_never_reached_ranks_last():
    assert statistics.interquartile_mean(np.array([5, 5, 5, 5, np.inf])) == (5, 5, np.inf)
    assert statistics.interquartile_mean(np.array([4, 5, 6, np.inf, np.inf])) == (np.inf, 4, np.inf)
    never = np.full(5, -np.inf)
    assert statistics.probability_of_improvement(never, never).value == 0.5


@given(st.lists(st.integers(-50, 50), min_size=2, max_size=12))
def test_the_iqm_and_the_mean_agree_with_scipy(scores):
    value, low, high = statistics.interquartile_mean(np.array(scores))
    assert low <= value == pytest.approx(stats.trim_mean(scores, 0.25))
    assert value <= high
    if len(set(scores)) > 1:
        interval = stats.ttest_1samp(scores, 0).confidence_interval()
        assert statistics.mean(np.array(scores))[1:] == pytest.approx(tuple(interval))


@pytest.mark.parametrize("seeds", [5, 10])
@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_the_iqms_interval_covers_95_percent(name, seeds):
    draw, random = DISTRIBUTIONS[name], np.random.default_rng(0)
    truth = stats.trim_mean(draw(random, 100_000), 0.25)
    estimates = map(statistics.interquartile_mean, draw(random, (TRIALS, seeds)))
    assert coverage(estimates, truth) >= ENOUGH


@pytest.mark.parametrize("lead", [0, 1, 3])
@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_the_interval_of_a_probability_of_improvement_covers_95_percent(name, lead):
    draw, random = DISTRIBUTIONS[name], np.random.default_rng(0)
    truth = np.mean(1 + np.sign(draw(random, 100_000) + lead - draw(random, 100_000))) / 2
    samples = draw(random, (TRIALS, 5)) + lead, draw(random, (TRIALS, 5))
    assert coverage(map(statistics.probability_of_improvement, *samples), truth) >= ENOUGH


def test_five_seeds_can_still_show_a_difference():
    scores = np.random.default_rng(0).normal(size=(200, 5))
    assert np.median([x.high - x.low for x in map(statistics.interquartile_mean, scores)]) < 4
    assert statistics.probability_of_improvement(scores[0] + 10, scores[1]).low > 0.5
