"""Whatever copies share, and wherever they play, each episode is the plain loop's."""

import contextlib
import os
import random
import sys
import threading

import gin
import numpy as np
import psutil
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from environments import python_pool
from environments.from_pettingzoo import PettingZoo, episode_seeds
from environments.python_generators import SharedGenerators
from environments.spaces import BadEnvironmentError
from tests.environments import walks
from tests.environments.playing import KEY, plain_batch, plain_rewards, play
from tests.processes import until

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture
def adapt():
    with contextlib.ExitStack() as stack:

        def build(factory, processes=1, **arguments):
            environment = PettingZoo(factory, walks.STEPS, arguments, processes)
            return stack.enter_context(contextlib.closing(environment))

        yield build


def descendants():
    found = set()
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):
            found |= {process} if process.status() != psutil.STATUS_ZOMBIE else set()
    return found


@pytest.mark.parametrize("task", [walks.InModule, walks.InC, walks.RarelyInClass])
def test_copies_that_share_state_get_a_process_each(adapt, task):
    environment = adapt(task)
    np.testing.assert_array_equal(play(environment, 3, 1).reward, plain_batch(task, 3))
    assert environment.max_batch_size == 16


def test_sharing_that_random_play_does_not_show_is_found_or_may_be_declared(adapt):
    class Simulator:
        def __init__(self):
            self.lock, self.goals = threading.Lock(), np.zeros(2)

    class HiddenGoal(walks.Walk):
        def __init__(self, simulator):
            self.simulator = simulator

        def begin(self, seed):
            self.position, self.simulator.goals[0] = 0, seed

    declared = type("Declared", (walks.Walk,), {"metadata": {"shares_state": True}})
    assert adapt(HiddenGoal, simulator=Simulator()).max_batch_size == 16
    assert adapt(declared).max_batch_size == 16


def test_an_environment_that_allows_one_copy_in_a_process_plays(adapt):
    rewards = play(adapt(walks.OnePerProcess), 3, 1).reward
    np.testing.assert_array_equal(rewards, plain_batch(walks.Walk, 3))


def test_two_environments_that_set_one_class_attribute_keep_their_own_values(adapt):
    small = adapt(walks.SetInConstructor, size=2)
    assert np.all(play(small).reward == 2)
    large = adapt(walks.SetInConstructor, size=7)
    action = tf.zeros([2, 2, 1])
    small.reset(KEY, 2), large.reset(KEY, 2)
    assert np.all(small.step((), action)[1].reward == 2)
    assert np.all(large.step((), action)[1].reward == 7)


def test_shared_copies_that_no_worker_can_play_take_turns(adapt):
    lock = threading.Lock()

    def factory():
        with lock:
            return walks.InModule()

    with pytest.warns(UserWarning, match="can't be sent.*take turns"):
        rewards = play(adapt(factory), 3, 1).reward
    np.testing.assert_array_equal(rewards, plain_batch(factory, 3))


def test_counters_and_logs_do_not_cost_a_process(adapt):
    class Counted(walks.Walk):
        made, log, copies, lock = 0, [], [], threading.Lock()

        def __init__(self):
            Counted.made += 1
            self.copies.append(self)

        def move(self, distance):
            self.log.append(distance)
            return 0

    before, environment = descendants(), adapt(Counted, None)
    Counted.log.clear()
    play(environment, 3, 1)
    assert Counted.log == [1] * 3 * walks.STEPS
    assert environment.max_batch_size is None
    assert descendants() <= before


@pytest.mark.parametrize("processes", [1, 3])
def test_global_generators_follow_each_episodes_seed_and_spare_the_callers(adapt, processes):
    def draws():
        return np.random.normal(), random.gauss(0, 1), np.random.random(), random.random()

    def after(work):
        random.seed(5), np.random.seed(5), draws()  # Each generator now holds a spare normal.
        return work(), draws()

    rewards, found = after(lambda: play(adapt(walks.GlobalNoise, processes), 4, 1).reward)
    assert found == after(lambda: None)[1]
    np.testing.assert_array_equal(rewards, plain_batch(walks.GlobalNoise, 4))


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 700)), max_size=8))
def test_interleaved_streams_are_those_of_separate_generators(turns):
    shared, saved = SharedGenerators(), []
    for seed in range(3):
        shared.seed(seed)
        saved.append(shared.take())
    separate = [(random.Random(seed), np.random.RandomState(seed)) for seed in range(3)]
    for stream, count in turns:
        python, numpy = separate[stream]
        shared.put(saved[stream])
        assert np.random.normal(size=count).tolist() == numpy.normal(size=count).tolist()
        assert all(random.gauss(0, 1) == python.gauss(0, 1) for _ in range(count))
        saved[stream] = shared.take()


def test_a_modules_generator_neither_repeats_nor_depends_on_the_processes(adapt):
    alone, spread = (play(adapt(walks.ModuleNoise, count), 4).reward[..., 0] for count in (1, 2))
    np.testing.assert_array_equal(alone, spread)
    assert len(np.unique(alone)) == alone.size


@pytest.mark.parametrize("seed", [None, 0])
def test_copies_that_ignore_the_seed_differ_stay_here_and_keep_their_cache_key(adapt, seed):
    with pytest.warns(UserWarning, match="same seed"):
        environment, again = (adapt(walks.IgnoresSeed, seed=seed) for _ in range(2))
    assert len(np.unique(play(environment, 4).reward)) == 4 * walks.STEPS
    assert environment.max_batch_size is None
    assert environment.cache_key == again.cache_key


@pytest.mark.parametrize("task", [walks.GlobalNoise, walks.InModule])
def test_restarts_and_another_batch_leave_episodes_in_progress_alone(adapt, task):
    before, original = descendants(), adapt(task)
    environment, action, other = original.independent_copy(), tf.ones([2, 2, 1]), KEY + 1

    @tf.function(autograph=False)
    def step(ended):
        state, time_step = environment.step((), action)
        return environment.restart(state, time_step, tf.constant(other), ended)[1]

    environment.reset(KEY, 2)
    steps = []
    for t in range(walks.STEPS):
        steps.append(step(tf.constant([False, t == 0])))
        original.reset(KEY + 2, 1), original.step((), action[:1])
    rewards = np.array([time_step.reward for time_step in steps])
    np.testing.assert_array_equal(rewards[:, 0], plain_rewards(task, episode_seeds(KEY, 2)[0]))
    np.testing.assert_array_equal(
        rewards[1:, 1], plain_rewards(task, episode_seeds(other, 2)[1])[:-1]
    )
    assert steps[0].observation.numpy()[:, 0, 0].tolist() == [1, 0]
    assert steps[-1].ended.numpy().tolist() == [True, False]
    original.close()
    until(lambda: descendants() <= before)


def test_workers_see_bindings_scopes_and_changed_variables_but_not_tensorflow(adapt, monkeypatch):
    monkeypatch.setattr(walks, "BONUS", 100.0)
    gin.parse_config("Configured.pay = @wage\nwage.amount = 1\nrich/wage.amount = %HIGH\nHIGH = 7")

    class Probe(walks.Configured):
        def move(self, distance):
            return super().move(distance) + (distance == 1 and "tensorflow" in sys.modules) * 0.5

    with gin.config_scope("rich"):
        environment = adapt(Probe, 2)
    assert play(environment, 2, 1).reward[:, 0, 0].tolist() == [107.5, 107]


def test_workers_load_a_file_as_it_was_when_the_run_began(adapt, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    path, text = tmp_path / "my-task.py", "from tests.environments.walks import Walk\n"
    text += "class Task(Walk):\n    def move(self, distance): return (distance == 1) * 3"
    path.write_text(text)
    environment = adapt(f"{path}:Task", 2)
    path.write_text(f"{text}0")
    assert np.all(play(environment, 2, 1).reward == 3)


def test_workers_join_a_long_run_in_the_background(adapt, monkeypatch):
    monkeypatch.setenv("TF_NUM_INTRAOP_THREADS", "2")
    monkeypatch.setattr(python_pool, "_SECONDS_BEFORE_WORKERS", 1e-9)
    monkeypatch.setattr(python_pool, "_LEAST_SHARE_SECONDS", 1e-9)

    class Located(walks.Walk):
        def move(self, distance):
            return os.getpid() * (distance == 1)

    environment, both = adapt(Located, None), tf.ones([2], tf.bool)
    _, first = environment.reset(KEY, 2)

    def processes():
        environment.restart((), first, KEY, both)
        return np.unique(environment.step((), tf.ones([2, 2, 1]))[1].reward)

    assert processes().tolist() == [os.getpid()]
    until(lambda: len(processes()) == 2)


def test_an_environment_that_plays_differently_in_a_worker_stays_here(adapt, monkeypatch):
    monkeypatch.setattr(walks.Walk, "move", lambda self, distance: 3)
    with pytest.warns(UserWarning, match="stays in one process: it plays differently"):
        assert np.all(play(adapt(walks.Walk, 2)).reward == 3)


def test_a_fault_in_a_worker_shows_its_line_and_a_crash_is_reported(adapt):
    parent = os.getpid()

    class Faulty(walks.Walk):
        def move(self, distance):
            if os.getpid() != parent and distance == -1:
                os._exit(1)
            return 1 / (os.getpid() == parent or distance != 1)

    environment = adapt(Faulty, 2)
    with pytest.raises(RuntimeError, match=rf'(?s){__file__}", line \d+, in move.*ZeroDivision'):
        play(environment, 2, 1)
    assert np.all(play(environment, 2, 0).reward == 1)
    with pytest.raises(BadEnvironmentError, match="crashed"):
        play(environment, 2, -1)


SCRIPT = """
import functools, os, time
import gin, numpy as np
from absl import flags
from environments.python_factory import Factory
from environments.python_pool import PythonPool
from environments.python_transfer import pack
from environments.python_trial import run_trial
from environments.python_workers import Workers
from tests.environments import walks

print("The script runs.", flush=True)
RATE = flags.DEFINE_float("rate", 1, "")

@gin.configurable
class Task(walks.InModule):
    def __init__(self, pay=0):
        self.pay = pay * RATE.value

    @functools.lru_cache(maxsize=None)
    def action_space(self, agent):
        return super().action_space(agent)

    def move(self, distance):
        if distance == 1:
            print("Hanging.", flush=True)
            sum(range(10**15))  # This never lets another thread or a signal handler run.
        return super().move(0) * self.pay

gin.bind_parameter("Task.pay", 2)
factory = Factory.find(Task, None)
parcels, trial = pack(factory), run_trial(factory, 4, False)
pool = PythonPool(factory, trial, Workers(parcels, trial.settings, trial.trace), 1, True)
pool.reset([1, 10])
print("Paid", pool.step(np.zeros((2, 2, 1))).reward[:, 0].tolist(), flush=True)
pool.step(np.ones((2, 2, 1)))
"""


def test_a_scripts_environment_reaches_workers_and_hung_ones_die_with_it(background, tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    script = background("script", "--rate=3")
    script.says("Hanging.")
    family = psutil.Process(script.pid).children(recursive=True)
    script.kill()
    assert script.output.count("The script runs.") == 1
    assert "Paid [6.0, 60.0]" in script.output
    assert len(family) >= 3

    def gone(process):
        with contextlib.suppress(psutil.NoSuchProcess):
            return process.status() == psutil.STATUS_ZOMBIE
        return True

    until(lambda: all(map(gone, family)), 60)
