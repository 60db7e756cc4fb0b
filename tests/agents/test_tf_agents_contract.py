"""Each agent under TF-Agents' own driver, replay buffer and PolicySaver."""

import numpy as np
import pytest
import tensorflow as tf
from tf_agents.drivers.dynamic_step_driver import DynamicStepDriver
from tf_agents.environments import TFEnvironment
from tf_agents.policies import PolicySaver
from tf_agents.replay_buffers.tf_uniform_replay_buffer import TFUniformReplayBuffer
from tf_agents.trajectories import StepType, TimeStep

from environments.interface import TeamSpec
from tests.probe_tasks import SEED, Constant, Hidden
from tf_teach.agents.dqn.flat import FlatQNetwork
from tf_teach.agents.dqn.learner import QTeam
from tf_teach.agents.td3.builder import Td3

COPIES = 16
TD3 = Td3((8,), (16,), actor_learning_rate=1e-2, critic_learning_rate=1e-2, tau=0.2, gamma=0.5)
LEARNERS = {
    "matd3": lambda: TD3(Constant(True).spec, (0, 1)),
    "matd3 with a global state": lambda: TD3(Hidden.spec, (0, 1)),
    "q": lambda: QTeam(
        TeamSpec(("a",), 1, 2, 1),
        network=lambda spec: FlatQNetwork(spec, (8,)),
        learning_rate=1e-2,
        epsilon=0.5,
        tau=0.2,
        gamma=0.5,
    ),
}


class OneStep(TFEnvironment):
    """Pays the action's sum, then ends. The step after an ending has a decoy reward."""

    def __init__(self, agent):
        super().__init__(agent.time_step_spec, agent.action_spec, COPIES)
        self._ended = tf.Variable(False)

    def _current_time_step(self, reward=0.0):
        ones = tf.nest.map_structure(
            lambda x: tf.ones([COPIES, *x.shape], x.dtype), self.time_step_spec()
        )
        kind = tf.where(self._ended, StepType.LAST, StepType.FIRST) * ones.step_type
        discount = tf.where(self._ended, 0.0, ones.discount)
        return TimeStep(
            kind, tf.where(self._ended, reward, 99 * ones.reward), discount, ones.observation
        )

    def _reset(self):
        self._ended.assign(False)
        return self._current_time_step()

    def _step(self, action):
        self._ended.assign(~self._ended)
        return self._current_time_step(
            action[..., 0] if action.dtype.is_floating else tf.cast(action, tf.float32)
        )


@pytest.mark.parametrize("name", LEARNERS)
def test_an_agent_learns_from_a_stock_driver_and_its_saved_policy_acts_alike(name, tmp_path):
    learner = LEARNERS[name]()
    learner.restart(SEED)
    agent, environment = learner.agent, OneStep(learner.agent)
    buffer = TFUniformReplayBuffer(agent.collect_data_spec, COPIES, 64)
    driver = DynamicStepDriver(environment, agent.collect_policy, [buffer.add_batch], num_steps=512)
    tf.function(driver.run, autograph=False)()
    held_out, _ = buffer.get_next(256, num_steps=2)
    before = agent.loss(held_out).loss
    train = tf.function(lambda: agent.train(buffer.get_next(64, num_steps=2)[0]), autograph=False)
    for _ in range(300):
        train()
    assert agent.loss(held_out).loss < before
    assert agent.loss(held_out, weights=tf.zeros(256)).loss == 0
    assert agent.train_step_counter == 300

    first = environment.reset()
    action = agent.policy.action(first).action
    assert np.min(action) > 0.8
    PolicySaver(agent.policy, batch_size=None).save(str(tmp_path))
    saved = tf.saved_model.load(str(tmp_path))
    np.testing.assert_allclose(saved.action(first).action, action, atol=1e-6)
