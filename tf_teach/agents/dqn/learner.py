"""The Q team as a Learner."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping, Sequence

import gin
import numpy as np
import tensorflow as tf

from environments.interface import TeamSpec
from environments.trajectory import Trajectory
from tf_teach.agents.discrete import DiscreteLearner, Metrics, Objective
from tf_teach.agents.dqn.agent import SharedDqnAgent
from tf_teach.agents.dqn.networks import FlatQNetwork, QNetwork
from tf_teach.agents.dqn.policy import ExploringQPolicy, QPolicy
from tf_teach.agents.learner import ReplaySettings
from tf_teach.agents.optimizer import clipped_adam
from tf_teach.agents.teammates import StoredTeam, Teammate, plain_teammate
from tf_teach.agents.weights import Initializers, named
from tf_teach.compute import replicas
from tf_teach.config import checks
from tf_teach.errors import ConfigError
from tf_teach.policies.policy import Variables, Weights


@gin.configurable(denylist=["spec", "learners"])
class QTeam(DiscreteLearner):
    """Each agent learns from its own reward, and all share one network.

    Args:
        network: Builds a `QNetwork` from the spec.
        learning_rate: Adam's.
        gamma: The discount.
        tau: The target network's step towards the learner's, after every update.
        reward_scale: Multiplies rewards.
        epsilon: The chance of a uniform choice among the allowed actions, while exploring.
        temperature: That of Boltzmann exploration otherwise; 0 is greedy.
        start_from: An earlier run's folder. It is short for learners that are each a `Teammate`
            who knows that run.
        frozen: Agent name -> an earlier run's folder. Likewise, for agents that don't learn.

    Attributes:
        agent: The TF-Agents agent.
        network: The Q-network.
    """

    updates = batch_size = 8
    replay = ReplaySettings(sample_size=updates * batch_size, window=3)

    @replicas.mirrored
    def __init__(
        self,
        spec: TeamSpec,
        learners: Sequence[int] | None = None,
        network: Callable[[TeamSpec], QNetwork] = FlatQNetwork,
        learning_rate: float = 1e-3,
        gamma: float = 0.9,
        tau: float = 0.01,
        reward_scale: float = 1.0,
        epsilon: float = 0.05,
        temperature: float = 0.0,
        start_from: str | None = None,
        frozen: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__()
        if not spec.discrete:
            raise ConfigError("QTeam needs discrete actions, but this environment's are not.")
        checks.positive(self, learning_rate=learning_rate, reward_scale=reward_scale)
        checks.fraction(self, gamma=gamma, tau=tau, epsilon=epsilon)
        checks.non_negative(self, temperature=temperature)
        self._initializers = Initializers()
        with self._initializers.recording():
            self.network = network(spec)
            self.network.create_variables()
        self._optimizer = clipped_adam(named(self.network), learning_rate)
        self.agent = SharedDqnAgent(
            spec,
            self.network,
            network(spec),
            self._optimizer,
            epsilon_greedy=epsilon,
            target_update_tau=tau,
            gamma=gamma,
            reward_scale_factor=reward_scale,
        )
        learners = range(spec.num_agents) if learners is None else learners
        self._learns = np.isin(np.arange(spec.num_agents), learners)
        self.policy = QPolicy(spec, self.network, self.agent.policy)
        self.collect_policy = ExploringQPolicy(self.policy, epsilon, temperature, learners)

    @property
    def variables(self) -> Variables:
        return self.agent.state

    def restart(self, seed: np.ndarray) -> None:
        self._initializers.redraw(seed)
        self._optimizer.restart()
        self.agent.train_step_counter.assign(0)
        self.agent.initialize()

    def adopt(self, agent: int, weights: Weights) -> None:
        super().adopt(agent, weights)
        self.agent.initialize()

    def step(
        self, batch: Trajectory, seed: tf.Tensor, objective: Objective | None = None
    ) -> Metrics:
        info = self.agent.train(batch, self._learns, seed=seed, objective=objective)
        return {"loss/agents": info.loss, "loss/td": info.extra}

    def scale_rate(self, fraction: tf.Tensor) -> None:
        self._optimizer.scale_rate(fraction)


def bound_teammates(spec: TeamSpec) -> list[Teammate] | None:
    """The teammates that `QTeam.start_from` and `QTeam.frozen` are short for, if any."""
    bound = gin.get_bindings(QTeam, resolve_references=False)
    # A gin macro is evaluated when it is copied.
    start_from, frozen = copy.deepcopy([bound.get("start_from"), bound.get("frozen") or {}])
    if not (start_from or frozen):
        return None
    for agent in frozen.keys() - set(spec.agents):
        hint = checks.suggestion(str(agent), spec.agents)
        raise ConfigError(f"QTeam.frozen names {agent!r}, which is not an agent.{hint}")
    stored = {folder: StoredTeam(folder) for folder in {start_from, *frozen.values()} if folder}
    return [
        plain_teammate(stored.get(frozen.get(agent, start_from)), learns=agent not in frozen)
        for agent in spec.agents
    ]
