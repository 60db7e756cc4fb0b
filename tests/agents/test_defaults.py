"""The default learners, on probes that each need one of their parts."""

import functools
from pathlib import Path

import gin
import numpy as np
import pytest
import tensorflow as tf

from environments.from_pettingzoo import PettingZoo
from tests.probe_tasks import Cue, Game, Rescaled, TwoStep, Wander
from tests.scripted_task import Scripted
from tf_teach.agents.dqn.learner import QTeam
from tf_teach.agents.td3.builder import Td3
from tf_teach.agents.trainer import Schedule
from tf_teach.agents.training import Training
from tf_teach.config import loading
from tf_teach.hmat.experiment import Hmat
from tf_teach.lala.experiment import Lala
from tf_teach.runs import checkpoints

UNITS = [(1e-4, 1e4, 0), (1e6, 1, 500)]  # The rewards' scale; the observations' scale and offset.


@pytest.fixture(autouse=True)
def _small(_no_bindings):
    gin.parse_config(["FlatQNetwork.widths = (32,)", "Td3.actor_hidden = (32,)"])
    gin.parse_config(["Td3.critic_hidden = (32, 32)", "Td3.batch_size = 64"])


@pytest.fixture
def summary_of(open_run):
    names = map(str, range(99))

    def train(experiment, seed=0):
        with open_run(experiment.tables(), next(names), seed) as run:
            experiment.train(run)
            return experiment.summarize(run)

    return train


def in_each_unit(task, score):
    """What `score` gives in the task's own units, and then in the others, converted back."""
    scores = []
    for units in [(1, 1, 0), *UNITS]:
        task.units.assign(units)
        scores.append(score() / units[0])
    return scores


@pytest.mark.parametrize("discrete", [False, True])
def test_units_do_not_matter_to_matd3_or_to_lala(summary_of, discrete):
    task = Rescaled(Wander(10, 2, discrete))
    gin.parse_config(["Advising.adversarial_weight = 0.01", "Advising.distillation_weight = 0.01"])
    gin.parse_config(["EquivariantDualGcn.rounds = 1", "Lala.final_episodes = 100"])
    gin.parse_config(["QTeam.updates = 15", "QTeam.batch_size = 12", "QTeam.learning_rate = 0.003"])
    experiment = (Lala if discrete else Training)(task, steps=4000)
    own, *others = in_each_unit(task, lambda: summary_of(experiment)["final_return"])
    assert own > -1.6  # Random actions get -5.
    assert others == pytest.approx([own] * 2, abs=0.15)


def test_units_do_not_matter_to_the_teacher(summary_of):
    loading.load([Path(__file__).parents[1] / "data/mirror.gin"], [])
    gin.parse_config(["Hmat.teaching_sessions = 3", "expert/Pretraining.episodes = 800"])
    task = Rescaled(gin.get_bindings(Hmat)["environment"])
    hmat = Hmat(task)

    def final_return():
        task.cache_key = task.units.numpy().tolist()
        summary = summary_of(hmat)
        assert summary["advice"] > 0.5 * 8 * 3 * 4  # It has learned to advise on most steps.
        return summary["final_return"]

    own, *others = in_each_unit(task, final_return)
    assert own > -0.3  # An untrained student gets about -2.
    assert others == pytest.approx([own] * 2, abs=0.05)


@pytest.mark.parametrize("discrete", [False, True])
def test_memory_recalls_a_cue_from_ten_steps_back_and_is_exported(open_run, discrete):
    gin.parse_config(["FlatQNetwork.memory = 8", "Td3.memory = 8"])
    gin.parse_config(["Td3.updates = 20", "Td3.critic_learning_rate = 0.003"])
    experiment = Training(Cue(discrete), steps=5000)
    with open_run(experiment.tables()) as run:
        assert experiment.run(run)["final_return"] > 0.9  # With no memory it would be 0.
    act = tf.saved_model.load(str(run.root_dir / "export/team/1")).signatures["serving_default"]
    cues = np.float32([[1, -1], [-1, -1]])
    outputs = {"state": tf.zeros([2, act.structured_input_signature[1]["state"].shape[1]])}
    for t in range(11):
        seen = np.stack([cues * (t == 0), np.full_like(cues, t == 10)], axis=-1)
        outputs = act(observation=seen, state=outputs["state"])
    np.testing.assert_array_equal(outputs["action"].numpy().reshape(2, 2) > 0, cues > 0)


def test_opponents_each_learn_from_their_own_reward_and_allies_from_the_teams(summary_of):
    game = Game()
    experiment = Training(game, steps=3000)
    game.payoffs.assign([[[3, 3], [0, 5]], [[5, 0], [1, 1]]])  # The prisoner's dilemma.
    assert summary_of(experiment)["final_return"] == 1
    game.payoffs.assign([[[9, 9], [6, 10]], [[0, 0], [0, 0]]])  # b gains 1, if a loses 3.
    assert summary_of(experiment)["final_return"] == 9


@pytest.mark.parametrize(("mixing", "expected"), [("auto", 8), ("vdn", 7)])
def test_qmix_finds_a_value_that_no_sum_over_agents_has(summary_of, mixing, expected):
    learner = functools.partial(QTeam, mixing=mixing, epsilon=1.0, trace_decay=0.0, signalling=0.0)
    experiment = Training(TwoStep(), learner=learner, steps=5000, keep_best=False)
    assert summary_of(experiment)["final_return"] == expected


def test_the_best_team_is_exported_and_a_longer_budget_would_go_on_from_the_last(open_run, capsys):
    schedule, task = Schedule(16, random_episodes=0), Wander(10, 2)
    learner = Td3(actor_learning_rate=0.01, critic_learning_rate=0.01)
    experiment = Training(task, learner=learner, schedule=schedule, episodes=320, report_every=2)
    policy, update = experiment.team.policy, experiment.team.learner.update

    def update_then_ruin(sample, seed, rate):
        losses = update(sample, seed, rate)
        if rate < 0.3:
            policy.variables["actor/mlp/bias_1"].assign(np.full((2, 1, 1), 99, "f"))
        return losses

    experiment.team.learner.update = update_then_ruin
    with open_run(experiment.tables()) as run:
        summary = experiment.run(run)
        run.checkpoint()
    curve, stored = run.curves()["return"], checkpoints.load_latest(run.root_dir / "checkpoints")
    assert curve["values"][-1] < summary["random_policy"]["final_return"] < -4
    assert summary["best_at"]["episodes"] == curve["episodes"][curve["values"].argmax()]
    assert 0 < abs(summary["final_return"] - curve["values"].max()) < 0.3  # On fresh starts.
    assert summary["better_than_random"]
    assert stored.variables["training"]["actor/mlp/bias_1"].min() == 99
    assert stored.variables["team"]["actor/mlp/bias_1"].max() < 9
    act = tf.saved_model.load(str(run.root_dir / "export/team/1")).signatures["serving_default"]
    assert act(observation=tf.ones([1, 2, 1]), state=tf.zeros([1, 3]))["action"].numpy().max() < 0
    assert f"random {summary['random_policy']['final_return']:.4g}" in capsys.readouterr().err


class Growing(Wander):
    """It passes for a Python environment whose trial episodes were far shorter than the rest."""

    compilable, typical_steps = False, 5


def test_evaluation_takes_at_most_a_fifth_of_a_python_environments_steps(summary_of):
    idle = Td3((4,), (4,), actor_learning_rate=1e-9, updates=1)
    summary = summary_of(Training(Growing(35, 2), learner=idle, steps=8000))
    assert 0.1 < summary["steps"]["evaluation"] / sum(summary["steps"].values()) <= 0.2
    assert not summary["better_than_random"]


def test_the_discount_follows_the_time_limit_that_a_task_keeps():
    timed = PettingZoo(Scripted, 1000, {"limit": 50, "leaves": (99, 99)})
    specs = [Wander(5).spec, timed.spec, Wander(1000).spec]
    timed.close()
    assert [Td3().discount(spec) for spec in specs] == [0.9, 0.95, 0.99]
    assert Td3(gamma=0.0).discount(specs[0]) == 0
