import numpy as np
import pytest
import tensorflow as tf

from tests.probe_tasks import SEED, Constant, Hidden, Mirror
from tf_teach.agents.hierarchy.environment import HierarchicalEnvironment
from tf_teach.agents.loop import Budget
from tf_teach.agents.td3.builder import Td3
from tf_teach.agents.trainer import Schedule, Trainer
from tf_teach.policies.evaluation import Evaluator
from tf_teach.policies.exploration import UniformPolicy

QUICK = {
    "actor_hidden": (16,),
    "critic_hidden": (32,),
    "actor_learning_rate": 1e-2,
    "critic_learning_rate": 1e-2,
    "batch_size": 50,
}


def train(open_run, environment, learner, episodes):
    trainer = Trainer(
        "probe", environment, learner, Schedule(32, random_episodes=128), Budget(episodes)
    )
    learner.restart(SEED)
    with open_run(trainer.tables()) as run:
        trainer.train(run)


def own_values(learner, time_step):
    actions = learner.policy.act(time_step).action
    return learner.policy.values(time_step, actions[:, None], (0, 1)).numpy()


@pytest.mark.parametrize(
    ("terminates", "clock", "expected"),
    [(True, False, [1, 2]), (False, False, [2, 4]), (False, True, [1, 2])],
)
def test_critics_learn_each_agents_value_and_bootstrap_only_through_a_time_limit(
    open_run, terminates, clock, expected
):
    environment = HierarchicalEnvironment(Constant(terminates), clock=clock)
    learner = Td3(gamma=0.5, tau=0.2, reward_scale=1.0, **QUICK)(environment.spec, (0, 1))
    train(open_run, environment, learner, 640)
    np.testing.assert_allclose(
        own_values(learner, environment.reset(SEED, 1)[1])[0], expected, atol=0.1
    )


def test_critics_learn_a_value_that_only_the_global_state_shows(open_run):
    environment = HierarchicalEnvironment(Hidden())
    learner = Td3(reward_scale=1.0, **QUICK)(environment.spec, (0, 1))
    train(open_run, environment, learner, 640)
    _, first = environment.reset(SEED, 20)
    np.testing.assert_allclose(own_values(learner, first), np.tile(first.global_state, 2), atol=0.1)


def test_a_critic_that_never_saw_the_global_state_is_adopted_with_the_same_values():
    _, first = Hidden().reset(SEED, 3)
    blind, seeing = (Td3(**QUICK)(task.spec, (0, 1)) for task in (Constant(True), Hidden()))
    blind.restart(SEED)
    for agent in (0, 1):
        seeing.adopt(agent, blind.policy.weights())
    np.testing.assert_allclose(own_values(seeing, first), own_values(blind, first), atol=1e-6)


def test_a_learner_finds_the_best_action_while_a_frozen_agent_keeps_its_weights(open_run):
    environment = HierarchicalEnvironment(Mirror(low=-0.8, high=2.0))
    learner = Td3(gamma=0.0, gradient_norm=0.5, **QUICK)(environment.spec, (1,))
    learner.restart(SEED)
    before = learner.policy.weights()
    train(open_run, environment, learner, 3200)
    for name, new in learner.policy.weights().items():
        np.testing.assert_array_equal(before[name][0], new[0])
        assert np.any(before[name][1] != new[1]) or name.endswith("mean")  # Some stay at 0.
    action = learner.agent.actors.act(tf.constant([[[0.0, 0.0], [0.4, -0.3]]]))
    np.testing.assert_allclose(environment.goal(action)[0, 1], [0.4, -0.3], atol=0.2)


def test_a_shared_team_learns(open_run):
    environment = Mirror()
    learner = Td3(gamma=0.0, **QUICK).sharing()(environment.spec, (0, 1))
    train(open_run, environment, learner, 1600)
    assert Evaluator(environment, learner.policy, 50)(SEED).mean_return > -0.5
    assert Evaluator(environment, UniformPolicy(environment.spec), 50)(SEED).mean_return < -5


def test_target_actions_stay_in_bounds():
    agent = Td3(**QUICK)(Constant(True).spec, (0, 1)).agent
    outputs, noise = tf.constant([[[9.0], [-9.0]]]), tf.constant([[[5.0], [-5.0]]])
    assert agent._target_actions(outputs, noise).numpy().ravel().tolist() == [1, -1]
