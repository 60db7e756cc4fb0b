"""The teacher that learns during a run, and its controls."""

import gin
import numpy as np
import pytest
import tensorflow as tf

from environments.trajectory import Trajectory
from tests.probe_tasks import SEED, Mirror, Wander
from tf_teach.agents.advice import controls
from tf_teach.agents.advice.experts import load_experts
from tf_teach.agents.advice.method import Standing
from tf_teach.agents.advice.teacher import ValueTeacher, returns_while_following
from tf_teach.agents.advice.training import AdvisedTraining
from tf_teach.agents.dqn.learner import QTeam
from tf_teach.agents.dqn.losses import imitation_loss
from tf_teach.agents.learner import with_advice
from tf_teach.agents.team import Team
from tf_teach.errors import ConfigError

PLAYED = Trajectory(*[()] * 5, played=np.ones((20, 50), bool), imitate=())


@pytest.fixture(autouse=True)
def _small(_no_bindings):
    gin.parse_config(["FlatQNetwork.widths = (32,)", "Td3.actor_hidden = (32,)"])
    gin.parse_config(["Td3.critic_hidden = (32, 32)", "Td3.batch_size = 64"])


def test_a_return_is_cut_where_the_team_stops_following():
    reward, values = np.float32([[[1], [2], [4]]]), np.float32([[[9], [10], [20], [40]]])
    follows = np.array([[[True, True], [True, True], [True, False]]])
    returns = returns_while_following(reward, 0 * reward + 0.5, values.repeat(2, -1), follows, 0.5)
    # One step ahead they are 6, 12 and 24. Each then gains a quarter of the next one's surprise.
    np.testing.assert_allclose(returns[0].T, [[6.75, 13, 24], [6.5, 12, 24]])


def test_the_imitation_loss_by_hand():
    logits = tf.math.log([[1.0, 3.0, 1e-30], [2.0, 1.0, 1.0]])
    np.testing.assert_allclose(imitation_loss(logits, [0, 0]), np.log([4, 2]), rtol=1e-6)


def test_a_learner_that_takes_no_advice_imitates_only_the_advice_that_was_followed():
    class Own:
        takes_advice = False

    sample = PLAYED._replace(action=np.array([[[0, 1, 1]]]), active=np.array([[[1, 1, 0]]], bool))
    advised = with_advice(Own(), sample, np.array([[[1, 1, 1]]]), np.full((1, 1, 3), 0.5))
    assert (advised.imitate.tolist(), advised.advice) == ([[[0, 0.5, 0]]], ())


def prepared(control, **standing):
    control.build(Wander(steps=20).spec, (0,), experts=3)
    control.restart(SEED)
    usual = Standing(0, 0.0, 1.0, 0.0, np.array([-1.0, 6.0, 2.0]))
    control.prepare(usual._replace(**standing))
    return control


def sources(control, steps, last=2):
    uniform = np.float32([[0.1, 0], [0.9, 0]])
    return control.choose((), tf.fill([2], steps), tf.fill([2], last), uniform).numpy().tolist()


def test_cloning_and_dagger_fit_the_best_expert_and_dagger_hands_over_whole_episodes():
    assert sources(prepared(controls.Cloning(), progress=0.9), 0) == [2, 2]
    dagger = prepared(controls.Dagger(handover=0.4), progress=0.2)
    assert [sources(dagger, 0), sources(dagger, 5), sources(dagger, 5, 0)] == [
        [2, 0],
        [2, 2],
        [0, 0],
    ]
    assert dagger.imitation(PLAYED, PLAYED, SEED).any(axis=(0, 1)).tolist() == [False, True, False]


def test_kickstarting_imitates_by_how_far_the_student_is_behind():
    control = prepared(controls.Kickstarting(weight=6.0))
    weights = control.imitation(PLAYED, PLAYED, SEED)
    np.testing.assert_allclose(weights.max(axis=(0, 1)), [0, 5, 3])
    np.testing.assert_allclose((weights > 0).mean(axis=(0, 1)), [0, 0.75, 0.25], atol=0.05)
    assert sources(control, 0) == [0, 0]


def test_a_jump_start_shrinks_only_while_the_return_holds():
    assert sources(prepared(controls.JumpStart(0.5), advised=4.0), 10) == [2, 2]
    control = prepared(controls.JumpStart(0.5), advised=5.0)
    assert [sources(control, 9), sources(control, 10)] == [[2, 2], [0, 0]]


def expert_for(side, discrete):
    """Right while its number has this sign, and as wrong as can be otherwise."""

    def script(observation, agent):
        push = -np.sign(observation[0]) if side * observation[0] > 0 else np.sign(observation[0])
        return int(push) + 1 if discrete else [push]

    return script


@pytest.mark.parametrize("discrete", [True, False])
def test_the_teacher_learns_where_each_expert_is_right_and_the_student_beats_both(
    discrete, open_run
):
    task, teacher = Wander(steps=3, agents=1, discrete=discrete), ValueTeacher(hold=1)
    arm = AdvisedTraining(task, [expert_for(x, discrete) for x in (-1, 1)], teacher, steps=2500)
    with open_run(arm.tables()) as run:
        arm.train_with(run, alone := arm.meet_experts(run))
        assert arm.results(run)["final_return"] > 0.3 + max(x.mean_return for x in alone.values())
    low, high = teacher.values(tf.constant([[[-0.7]], [[0.7]]])).numpy()
    assert low[1] > low[2] and high[2] > high[1]
    assert np.abs([low, high]).max() < 3


@pytest.mark.parametrize("learner", ["QTeam", "Td3"])
def test_a_student_with_memory_takes_advice(learner, open_run):
    gin.parse_config(["FlatQNetwork.memory = 4", "Td3.memory = 4"])
    task = Wander(steps=3, agents=1, discrete=learner == "QTeam")
    push = (lambda *_: 2) if task.spec.discrete else (lambda *_: [0.5])
    arm = AdvisedTraining(task, [push], controls.Cloning(), steps=1000, keep_best=False)
    with open_run(arm.tables()) as run:
        arm.train_with(run, arm.meet_experts(run))
    policy = arm.team.policy
    action = policy.act(task.reset(SEED, 8)[1], policy.initial_state(8)).action
    np.testing.assert_allclose(action, np.squeeze(push()), atol=0.2)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            {"actions": np.zeros((4, 3))},
            r"'actions' of shape \(4, 3\), and this task needs \(4, 2\)",
        ),
        ({"actions": np.eye(4, 2, -2) * 3}, "unknown action for a0 at step 2"),
        ({"actions": np.full((4, 2), 0.5)}, "unknown action for a0 at step 0"),
        ({"observations": np.full((4, 2, 1), np.nan)}, "NaN"),
        ({"observations": np.array([{}])}, "needs arrays of numbers"),
        ({"active": np.zeros((4, 2), bool)}, "has no steps"),
    ],
)
def test_a_faulty_recording_is_refused(change, message, tmp_path, q_team):
    arrays = {"observations": np.zeros((4, 2, 1)), "actions": np.zeros((4, 2), int)}
    np.savez(tmp_path / "demo.npz", **arrays | change)
    with pytest.raises(ConfigError, match=f"demo.npz' .*{message}"):
        load_experts([tmp_path / "demo.npz"], q_team)


@pytest.fixture(scope="module")
def q_team():
    return Team(None, Wander(agents=2, discrete=True), QTeam)


def test_a_recording_in_the_tasks_units_advises_the_agents_that_it_has(tmp_path, open_run):
    seen = np.random.default_rng(0).uniform(-0.7, 0.7, (300, 2, 2))
    actions = np.where([[True], [False]], seen, np.nan)
    np.savez(tmp_path / "d.npz", observations=seen, actions=actions, active=[[True, False]] * 300)
    arm = AdvisedTraining(Mirror(low=-1.0, high=3.0), [tmp_path / "d.npz"], ValueTeacher(), steps=9)
    with open_run(arm.tables()) as run:
        arm.meet_experts(run)
    time_step = arm.team.environment.reset(SEED, 20)[1]
    step = arm.experts[0].act(time_step._replace(acting=np.ones((20, 2), bool)))
    np.testing.assert_allclose(2 * step.action[:, 0] + 1, time_step.observation[:, 0], atol=0.15)
    assert np.asarray(step.extras).tolist() == [[True, False]] * 20
