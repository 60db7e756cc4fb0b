"""Budgets in steps, warm-ups, and episodes that are longer than an unroll."""

import json

import numpy as np
import pytest

import tf_teach
from environments.from_pettingzoo import PettingZoo
from tests.probe_tasks import Wander
from tests.scripted_task import Scripted
from tf_teach.agents.loop import Budget, Clock
from tf_teach.agents.matd3_training import Matd3Training
from tf_teach.agents.td3.builder import Td3
from tf_teach.agents.trainer import Schedule, Trainer
from tf_teach.errors import ConfigError, InterruptedRunError
from tf_teach.runs import training

SMALL = ["Td3.actor_hidden = (16,)", "Td3.critic_hidden = (32,)", "Td3.gamma = 0.5"]
SMALL += ["Td3.actor_learning_rate = 0.01", "Td3.critic_learning_rate = 0.01"]
TINY = Td3((4,), (4,), updates=2, batch_size=4, sampled_episodes=4)


def build(config, *bindings):
    return training.build([config], bindings, seed=None).experiment


def test_matd3_learns_within_one_long_episode_and_resumes_in_its_middle(open_run):
    params = ["Matd3Training.environment = @Wander()", "Wander.steps = 2000", *SMALL]
    params += ["Matd3Training.steps = 6000", "Schedule.round_episodes = 4"]
    matd3 = build("parts/matd3.gin", *params, "Matd3Training.report_starts = 2")

    def attempt(name, stop=False):
        with open_run(matd3.tables(), name) as run:
            if stop:
                run.stop.set()
            matd3.train(run)
            return matd3.summarize(run), matd3.team.policy.weights(), run.curves()

    whole = summary, _, curves = attempt("whole")
    assert (summary["steps"]["learning"], summary["episodes"]) == (6000, 0)
    assert curves["return"]["steps"].tolist() == [0, 3000, 6000]
    assert summary["final_return"] > 0.4 * summary["random_policy"]["final_return"]
    for _ in range(10):
        with pytest.raises(InterruptedRunError):
            attempt("broken", stop=True)
    np.testing.assert_equal(attempt("broken"), whole)


def test_a_q_team_learns_long_episodes_on_a_budget_of_episodes(open_run):
    params = ["Lala.environment = @Wander()", "Wander.steps = 250", "Wander.discrete = True"]
    params += ["Lala.episodes = 16", "Lala.unroll_steps = 10", "Lala.advising = None"]
    params += ["Lala.episodes_per_cycle = 8", "Lala.updates_per_cycle = 8"]
    params += ["FlatQNetwork.widths = (16,)", "QTeam.learning_rate = 0.01", "QTeam.gamma = 0.5"]
    lala = build("parts/lala.gin", *params, "Lala.curve_episodes = 2", "Lala.final_episodes = 4")
    with open_run(lala.tables()) as run:
        lala.train(run)
        summary = lala.summarize(run)
        assert 5 < len(run.history("curve/return")[0]) <= 20
    assert summary["episodes"] == 16
    assert 16 * 250 <= summary["steps"]["learning"] < 16 * 250 + 8 * 10
    assert summary["final_return"] > -0.15 * 250


def test_hmat_teaches_on_long_episodes_with_budgets_in_steps(tmp_path):
    params = ["Hmat.environment = @Wander()", "Wander.steps = 300", "Wander.agents = 2"]
    params += ["Hmat.teammates = [@old/Teammate(), @Teammate()]", "old/Teammate.learns = False"]
    params += ["old/Teammate.knows = @expert/Pretraining()", "expert/Pretraining.steps = 64000"]
    params += [
        "Schedule.round_episodes = 32",
        "Session.steps = 900",
        "Session.unroll_steps = 20",
        "Session.report_starts = 2",
    ]
    params += ["Hmat.controls = {}", "Hmat.teaching_sessions = 1", "Hmat.evaluation_sessions = 2"]
    outcome = tf_teach.train(
        "parts/hmat.gin", gin_params=[*params, *SMALL[:2], *SMALL[3:]], root_dir=tmp_path
    )
    assert outcome.summary["steps"]["learning"] == 3 * 900
    assert 64_000 <= outcome.summary["steps"]["pretraining"] < 64_000 + 32
    assert outcome.summary["final_return"] > -0.25 * 300
    curve = json.loads((tmp_path / "curves.json").read_text())["curves"]["return"]
    assert (curve["steps"][0], curve["steps"][-1], curve["episodes"][-1]) == (0, 900, 3)


def test_evaluating_a_python_environment_does_not_disturb_the_episodes_in_progress(open_run):
    environment = PettingZoo(Scripted, 7, {"limit": 5, "leaves": (99, 99)}, processes=1)
    schedule = Schedule(2, random_episodes=99, unroll_steps=4)
    matd3 = Matd3Training(environment, TINY, schedule, 99, report_every=1, report_starts=3)
    seen, clock = [], Clock()
    matd3.trainer.experience.add = lambda run, played: seen.append(played.observation[0, 1:, 0, 0])
    with open_run(matd3.tables()) as run:
        for _ in range(3):
            clock = matd3.trainer.iterate(run, clock)
            matd3.trainer.evaluate(run, clock)
    matd3.close()
    assert np.concatenate(seen).tolist() == [1, 2, 3, 4, 5, 0] * 2
    assert (clock.episodes, clock.steps) == (4, 20)


def trainer(budget, **warm_up):
    task = Wander(10)
    return Trainer("team", task, TINY(task.spec, (0, 1, 2)), Schedule(**warm_up), budget)


@pytest.mark.parametrize(
    ("budget", "warm_up"),
    [
        (Budget(64), {"random_episodes": 100}),
        (Budget(64), {"random_steps": 1000}),
        (Budget(1, steps=999), {"random_steps": 1000}),
    ],
)
def test_a_budget_that_ends_within_the_warm_up_is_refused(budget, warm_up):
    with pytest.raises(ConfigError, match=rf"learn nothing.*Schedule\.{next(iter(warm_up))}"):
        trainer(budget, **warm_up)


def test_a_budget_in_steps_is_kept_to_within_one_step_of_each_copy(open_run):
    short = trainer(Budget(1, steps=200))
    with open_run(short.tables()) as run:
        short.train(run)
        assert short.clock(run).steps == 208


def test_a_small_budget_shortens_the_default_warm_up_and_is_never_spent_on_nothing(open_run):
    short = trainer(Budget(32))  # 320 steps, with a block of 2 updates for each 100.
    with open_run(short.tables()) as run:
        short.train(run)
    assert short.learner.variables["updates"] == 3 * 2
    wasted = trainer(Budget(1, steps=320), random_episodes=100)
    with open_run(wasted.tables(), "wasted") as run, pytest.raises(ConfigError, match="nothing"):
        wasted.train(run)
