"""A shared Q-network, as a policy."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf
from tf_agents.policies import TFPolicy
from tf_agents.trajectories import time_step as ts

from environments.interface import TeamSpec, TimeStep, select
from environments.trajectory import Trajectory
from tf_teach.agents.adoption import with_gained_parts
from tf_teach.agents.dqn.networks import QNetwork, View
from tf_teach.agents.masking import masked
from tf_teach.agents.memory import memories_along
from tf_teach.agents.weights import named
from tf_teach.policies.exploration import among
from tf_teach.policies.policy import Policy, PolicyStep, Weights

_CELLS_AT_ONCE = 2**16  # Each view may hold a grid of N × A. This many stay in a processor's cache.


def views_along(network: QNetwork, trajectory: Trajectory) -> View:
    """The [B, T + 1, N] views of a trajectory."""
    observation, state = trajectory.observation, trajectory.policy_state
    views = View.of_team(observation, observation, trajectory.action_mask)
    if network.remembers:
        begun, earlier = (x[:, :1] for x in state[:2])
        continues = tf.concat([begun > 0, trajectory.played], axis=1)
        earlier = tf.concat([earlier, observation[:, :-1]], axis=1)
        views = views._replace(previous=select(continues, earlier, observation))
    if cell := network.memory:
        inputs = network.memory_inputs(views)
        views = views._replace(
            memory=memories_along(cell.step, state[-1][:, 0], inputs, trajectory.played)
        )
    return views


def before_actions(views: View) -> View:
    return tf.nest.map_structure(lambda x: x[:, :-1], views)


class QPolicy(Policy):
    """Greedy. If the network `remembers`, the state has whether the episode has begun, [B], and the
    previous observation. If it has a `memory`, that comes last.
    """

    def __init__(self, spec: TeamSpec, network: QNetwork, greedy: TFPolicy) -> None:
        """`greedy` is TF-Agents' policy for one agent's view."""
        super().__init__(spec, named(network))
        self._network, self._greedy = network, greedy
        if not network.memory:
            self.state_kind = "previous observation" if network.remembers else "none"

    def initial_state(self, batch_size: int) -> Any:
        network, team = self._network, [batch_size, self.spec.num_agents]
        shapes = [[batch_size], [*team, self.spec.observation_size]] if network.remembers else []
        shapes += [[*team, network.memory.size]] if network.memory else []
        return tuple(map(tf.zeros, shapes))

    def act(self, time_step: TimeStep, state: Any = (), noise: Any = ()) -> PolicyStep:
        network, observation, after = self._network, time_step.observation, []
        views = View.of_team(observation, observation, time_step.action_mask)
        if network.remembers:
            views = views._replace(previous=select(state[0] > 0, state[1], observation))
            after += [tf.ones_like(state[0]), observation]
        if network.memory:
            views = views._replace(memory=state[-1])
            after += [network.memory.step(state[-1], network.memory_inputs(views))]
        return PolicyStep(self._choose(views, noise), tuple(after))

    def action_values(self, trajectory: Trajectory) -> tf.Tensor:
        return self._values(before_actions(views_along(self._network, trajectory)))

    def adopt(self, agent: int, weights: Weights) -> None:
        super().adopt(agent, with_gained_parts(weights, self.weights()))

    def decentralized(self) -> Policy:
        return _OneViewAtATime(self.spec, self._network, self._greedy)

    def _values(self, views: View) -> tf.Tensor:
        return masked(self._network.team_values(views), views.action_mask)

    def _choose(self, views: View, noise: Any) -> tf.Tensor:
        return tf.argmax(self._values(views), axis=-1, output_type=tf.int32)


class ExploringQPolicy(QPolicy):
    """`agents` choose uniformly with chance `epsilon`, and otherwise by a softmax."""

    def __init__(
        self, policy: QPolicy, epsilon: float, temperature: float, agents: Sequence[int]
    ) -> None:
        super().__init__(policy.spec, policy._network, policy._greedy)
        self._epsilon, self._temperature = epsilon, temperature
        self._explores = among(agents, policy.spec.num_agents)

    def noise(
        self, seed: tf.Tensor, shape: Sequence[int], scale: Any = 1.0, random_share: Any = 0.0
    ) -> Any:
        """Its exploration stays the same whatever the `scale`."""
        shape = [*shape, self.spec.num_agents, self.spec.action_size + 1]
        uniform = tf.random.stateless_uniform(shape, seed, 1e-7, 1.0, alg="philox")
        at_random = uniform[..., :1] < self._explores * tf.maximum(self._epsilon, random_share)
        return at_random, -tf.math.log(-tf.math.log(uniform[..., 1:]))

    def _choose(self, views: View, noise: Any) -> tf.Tensor:
        at_random, gumbel = noise
        boltzmann = self._values(views) + self._explores * self._temperature * gumbel
        noisy = tf.where(at_random, masked(gumbel, views.action_mask), boltzmann)
        return tf.argmax(noisy, axis=-1, output_type=tf.int32)


class _OneViewAtATime(QPolicy):
    """Acts through TF-Agents' policy, with none of the work that `QNetwork.team_values` shares."""

    def _values(self, views: View) -> tf.Tensor:
        return masked(self._network.separate_values(views), views.action_mask)

    def _choose(self, views: View, noise: Any) -> tf.Tensor:
        def choose(rows: View) -> tf.Tensor:
            ones = tf.ones_like(rows.observation[:, 0])
            step = ts.TimeStep(tf.fill(tf.shape(ones), ts.StepType.MID), 0 * ones, ones, rows)
            return self._greedy.action(step).action

        at_once = max(_CELLS_AT_ONCE // (self.spec.num_agents * self.spec.action_size), 1)
        chosen = tf.reshape(
            _in_slices(choose, views.as_rows(), at_once), [-1, self.spec.num_agents]
        )
        return tf.ensure_shape(chosen, views.observation.shape[:2])


def _in_slices(choose: Callable[[View], tf.Tensor], rows: View, most: int) -> tf.Tensor:
    """`choose(rows)`, from equal slices of at most `most` rows."""
    count = tf.shape(rows.observation)[0]
    slices = count // most + 1
    order = tf.reshape(tf.range(count + -count % slices) % tf.maximum(count, 1), [slices, -1])
    chosen = tf.map_fn(
        lambda some: choose(tf.nest.map_structure(lambda x: tf.gather(x, some), rows)),
        order,
        parallel_iterations=1,
    )
    return tf.reshape(chosen, [-1])[:count]
