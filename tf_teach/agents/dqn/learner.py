"""The Q team as a Learner."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping, Sequence

import gin
import numpy as np
import tensorflow as tf

from environments.interface import TeamSpec
from environments.trajectory import Trajectory
from tf_teach.agents import memory
from tf_teach.agents.discrete import DiscreteLearner, Metrics, Objective, Sampling
from tf_teach.agents.dqn.agent import SharedDqnAgent, TeamLoss
from tf_teach.agents.dqn.flat import FlatQNetwork
from tf_teach.agents.dqn.mixing import Alliances, Qmix
from tf_teach.agents.dqn.networks import QNetwork
from tf_teach.agents.dqn.policy import ExploringQPolicy, QPolicy
from tf_teach.agents.normalizers import RewardNormalizer, first_items, restart_statistics
from tf_teach.agents.optimizer import clipped_adam
from tf_teach.agents.teammates import StoredTeam, Teammate, plain_teammate
from tf_teach.agents.weights import Initializers, named, prefixed
from tf_teach.compute import replicas
from tf_teach.config import checks
from tf_teach.errors import ConfigError
from tf_teach.policies.policy import Variables, Weights

_SAMPLING = Sampling(updates=40, batch_size=24, window=5)
_SAMPLING_WITH_MEMORY = Sampling(updates=20, batch_size=12, window=memory.WINDOW)


@gin.configurable(denylist=["spec", "learners"])
class QTeam(DiscreteLearner):
    """Q-learners that share one network. Each acts on its own observations.

    Args:
        network: Builds a `QNetwork` from the spec.
        learning_rate: Adam's.
        gamma: The discount.
        tau: The target network's step towards the learner's, after every update.
        reward_scale: Multiplies rewards. By default running statistics standardise them.
        epsilon: The chance of a uniform choice among the allowed actions, while exploring.
        temperature: That of Boltzmann exploration otherwise; 0 is greedy.
        start_from: An earlier run's folder. It is short for learners that are each a `Teammate`
            who knows that run.
        frozen: Agent name -> an earlier run's folder. Likewise, for agents that don't learn.
        mixing: With 'vdn' or 'qmix' the agents maximise the team's reward, and with None each
            maximises its own. With 'auto', agents whose rewards move together are a team, by QMIX
            if that is everyone and there is a global state, and otherwise by VDN.
        double: Double Q-learning.
        trace_decay: The λ of multi-step returns; 0 looks one step ahead.
        exploration_share: The share of the budget over which ε falls from 1 to `epsilon`.
        signalling: Weighs a bonus for actions that tell of the observation. Without it, an agent
            that nobody listens to yet has no reason to say anything. It falls as rates do.
        weight_decay: AdamW's. It keeps a few rare rewards from being learned by rote.
        rewarded_share: Where rewards are rare, the share of each batch that is drawn from windows
            that hold one. It falls as rates do.
        updates: Updates in a block: 40, or 20 with memory.
        batch_size: Windows in an update: 24, or 12 with memory.
        window: Consecutive steps in a window: 5, or 32 with memory.
        replay_steps: The replay's capacity: 100,000.

    Attributes:
        agent: The TF-Agents agent.
        network: The Q-network.
    """

    takes_advice = True

    @replicas.mirrored
    def __init__(
        self,
        spec: TeamSpec,
        learners: Sequence[int] | None = None,
        network: Callable[[TeamSpec], QNetwork] = FlatQNetwork,
        learning_rate: float = 1e-3,
        gamma: float = 0.9,
        tau: float = 0.01,
        reward_scale: float | None = None,
        epsilon: float = 0.05,
        temperature: float = 0.1,
        start_from: str | None = None,
        frozen: Mapping[str, str] | None = None,
        mixing: str | None = "auto",
        double: bool = True,
        trace_decay: float = 0.5,
        exploration_share: float = 0.2,
        signalling: float = 0.6,
        weight_decay: float = 0.3,
        rewarded_share: float = 0.1,
        updates: int | None = None,
        batch_size: int | None = None,
        window: int | None = None,
        replay_steps: int | None = None,
    ) -> None:
        if not spec.discrete:
            raise ConfigError("QTeam needs discrete actions, but this environment's are not.")
        self._given = {"updates": updates, "batch_size": batch_size, "window": window}
        self._given["replay_steps"] = replay_steps
        checks.optional(checks.count)(self, **self._given)
        checks.positive(self, learning_rate=learning_rate)
        checks.optional(checks.positive)(self, reward_scale=reward_scale)
        checks.fraction(self, gamma=gamma, tau=tau, epsilon=epsilon, trace_decay=trace_decay)
        checks.fraction(self, exploration_share=exploration_share, rewarded_share=rewarded_share)
        checks.non_negative(self, temperature=temperature, signalling=signalling)
        checks.non_negative(self, weight_decay=weight_decay)
        checks.flag(self, double=double)
        checks.one_of(self, ("auto", "vdn", "qmix", None), mixing=mixing)
        if mixing == "qmix" and not spec.state_size:
            raise ConfigError("QTeam.mixing = 'qmix' needs a global state, and this task has none.")
        mixes = mixing in ("auto", "qmix") and spec.state_size > 0
        self._initializers = Initializers()
        with self._initializers.recording():
            self.network = network(spec)
            self.network.create_variables()
            self._mixer = Qmix(spec) if mixes else None
        trained = named(self.network) | prefixed({"mixer": named(self._mixer) if mixes else {}})
        self._optimizer = clipped_adam(trained, learning_rate, weight_decay)
        self._alliances = Alliances(spec.num_agents, mixing != "auto") if mixing else None
        self._rewards = RewardNormalizer(1, gamma) if reward_scale is None else None
        mixers = (self._mixer, Qmix(spec)) if self._mixer else ()
        self.agent = SharedDqnAgent(
            spec,
            self.network,
            network(spec),
            self._optimizer,
            TeamLoss(double, trace_decay, signalling, self._alliances, mixers),
            epsilon_greedy=epsilon,
            target_update_tau=tau,
            gamma=gamma,
            reward_scale_factor=reward_scale or 1.0,
        )
        usual = _SAMPLING_WITH_MEMORY if self.network.memory else _SAMPLING
        usual = usual.updated(
            window=min(usual.window, spec.max_steps), rewarded_share=rewarded_share
        )
        policy = QPolicy(spec, self.network, self.agent.policy)
        super().__init__(policy, usual.updated(**self._given))
        learners = range(spec.num_agents) if learners is None else learners
        self._learns = np.isin(np.arange(spec.num_agents), learners)
        self.collect_policy = ExploringQPolicy(policy, epsilon, temperature, learners)
        self.exploration_share = exploration_share

    @property
    def variables(self) -> Variables:
        parts = {"rewards": named(self._rewards) if self._rewards else {}}
        parts["alliances"] = self._alliances.variables if self._alliances else {}
        return self.agent.state | {"ever_allowed": self.ever_allowed} | prefixed(parts)

    def restart(self, seed: np.ndarray) -> None:
        self._initializers.redraw(seed)
        restart_statistics(*filter(None, [self.network, self._mixer, self._rewards]))
        if self._alliances:
            self._alliances.restart()
        self.ever_allowed.assign(tf.zeros_like(self.ever_allowed))
        self._optimizer.restart()
        self.agent.train_step_counter.assign(0)
        self.agent.initialize()

    def adopt(self, agent: int, weights: Weights) -> None:
        super().adopt(agent, weights)
        self.agent.initialize()

    def sampling_with(self, **settings: int | None) -> Sampling:
        taken = settings | {"replay_steps": settings["replay_steps"] or settings["replay_windows"]}
        if twice := [name for name, given in self._given.items() if given and taken[name]]:
            raise ConfigError(f"QTeam.{twice[0]} has no effect: the method's own setting wins.")
        return super().sampling_with(**settings)

    def observe(self, sample: Trajectory) -> None:
        few = first_items(sample)
        self.network.observe(few)
        if self._mixer:
            self._mixer.normalizer.observe(few.global_state[:, :-1], few.played)
        if self._rewards:
            self._rewards.observe(sample, sample.active & self._learns)
        if self._alliances:
            self._alliances.observe(sample)
        self.agent.share_statistics()

    def step(
        self, batch: Trajectory, seed: tf.Tensor, objective: Objective | None = None
    ) -> Metrics:
        batch = self._rewards.standardize(batch) if self._rewards else batch
        info = self.agent.train(batch, self._learns, seed=seed, objective=objective)
        return {"loss/agents": info.loss, "loss/td": info.extra}

    def scale_rate(self, fraction: tf.Tensor) -> None:
        self._optimizer.scale_rate(fraction)


def with_shorthand(
    owner: object, spec: TeamSpec, teammates: Sequence[Teammate] | None
) -> Sequence[Teammate]:
    """An experiment's `teammates`, or those that `QTeam.start_from` and `frozen` are short for."""
    bound = gin.get_bindings(QTeam, resolve_references=False)
    # A gin macro is evaluated when it is copied.
    start_from, frozen = copy.deepcopy((bound.get("start_from"), bound.get("frozen") or {}))
    if not (start_from or frozen):
        return [plain_teammate()] * spec.num_agents if teammates is None else teammates
    if teammates:
        name = type(owner).__name__
        raise ConfigError(f"Bind {name}.teammates, or QTeam.start_from and frozen, not both.")
    for agent in frozen.keys() - set(spec.agents):
        hint = checks.suggestion(str(agent), spec.agents)
        raise ConfigError(f"QTeam.frozen names {agent!r}, which is not an agent.{hint}")
    stored = {folder: StoredTeam(folder) for folder in {start_from, *frozen.values()} if folder}
    return [
        plain_teammate(stored.get(frozen.get(agent, start_from)), learns=agent not in frozen)
        for agent in spec.agents
    ]
