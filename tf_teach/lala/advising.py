"""LALA's three-part update: the advisor, then the discriminators, then the agents."""

from __future__ import annotations

from collections.abc import Callable

import gin
import numpy as np
import tensorflow as tf

from tf_teach.agents.q_networks import Features
from tf_teach.agents.q_optimizer import RestartableAdam
from tf_teach.agents.q_team import QTeam, active_mean
from tf_teach.agents.q_windows import Windows
from tf_teach.compute import replicas
from tf_teach.config import checks
from tf_teach.errors import ConfigError
from tf_teach.lala import losses
from tf_teach.lala.conflicts import Conflicts
from tf_teach.lala.discriminator import Discriminators
from tf_teach.lala.dual_gcn import DualGcn, EquivariantDualGcn
from tf_teach.lala.export import exported_weights

Metrics = dict[str, tf.Tensor]


@gin.configurable(denylist=["team", "conflicts"])
class Advising:
    """An advisor and its discriminators, learning beside a team.

    The discriminators exist only if λ or μ is above 0.

    Args:
        network: Builds the `DualGcn` from the number of actions and the conflict rule.
        learning_rate: The advisor's.
        temperature: An agent's decision is softmax(Q / temperature).
        adversarial_weight: λ in equation 3.
        boost_weight: μ in equation 4.
        distillation_weight: The weight of `losses.distillation_loss` in the agents' loss.
        cost: [..., O] -> [..., A], what each action costs the observer, or None.
        cost_tilt: The advisor gets each decision times exp(-cost_tilt × cost), normalised.
        cost_weight: The weight of the advice's expected cost in the advisor's loss.
        causal: Whether advice for a step may depend on that step and earlier ones only.
        exported: The folder of an exported advisor, which then advises and is not trained.
    """

    @replicas.mirrored
    def __init__(
        self,
        team: QTeam,
        conflicts: Conflicts,
        network: Callable[[int, Conflicts], DualGcn] = EquivariantDualGcn,
        learning_rate: float = 1e-2,
        temperature: float = 1.0,
        adversarial_weight: float = 0.0,
        boost_weight: float = 0.0,
        distillation_weight: float = 1.0,
        cost: Features | None = None,
        cost_tilt: float = 0.0,
        cost_weight: float = 0.0,
        causal: bool = False,
        exported: str | None = None,
    ) -> None:
        checks.positive(self, learning_rate=learning_rate, temperature=temperature)
        checks.non_negative(
            self,
            adversarial_weight=adversarial_weight,
            boost_weight=boost_weight,
            distillation_weight=distillation_weight,
            cost_tilt=cost_tilt,
            cost_weight=cost_weight,
        )
        checks.flag(self, causal=causal)
        if (cost_tilt or cost_weight) and not callable(cost):
            raise ConfigError("Advising.cost_tilt and cost_weight need a function, Advising.cost.")
        self._team, self._conflicts, self.causal = team, conflicts, causal
        self._temperature, self._distillation_weight = temperature, distillation_weight
        self._adversarial_weight, self._boost_weight = adversarial_weight, boost_weight
        self._cost, self._cost_tilt, self._cost_weight = cost, cost_tilt, cost_weight

        self.advisor = network(team.spec.action_size, conflicts)
        allowed = tf.ones([1, 2, team.spec.num_agents, team.spec.action_size], tf.bool)
        self.advisor(tf.cast(allowed, tf.float32), allowed, allowed[..., 0])
        self._optimizer = RestartableAdam(self.advisor.trainable_weights, learning_rate)
        self._frozen_weights = exported and exported_weights(exported, self.advisor)
        self.discriminators = (
            Discriminators(team.spec) if adversarial_weight or boost_weight else None
        )

    @property
    def _parts(self) -> dict[str, tuple[tf.keras.layers.Layer, RestartableAdam]]:
        parts = {"advisor": (self.advisor, self._optimizer)}
        if self.discriminators:
            parts["discriminators"] = (self.discriminators, self.discriminators.optimizer)
        return parts

    @property
    def state(self) -> dict[str, list[tf.Variable]]:
        """Every variable that training changes, but for the team's, by name."""
        return {name: [*net.weights, *adam.variables] for name, (net, adam) in self._parts.items()}

    def restart(self, seed: np.ndarray) -> None:
        for index, (_, adam) in enumerate(self._parts.values()):
            adam.restart(np.append(seed, index))
        if self._frozen_weights:
            self.advisor.set_weights(self._frozen_weights)

    def slow_to(self, fraction: tf.Tensor) -> None:
        for _, adam in self._parts.values():
            adam.slow_to(fraction)

    def update(self, windows: Windows, values: tf.Tensor, seed: tf.Tensor) -> Metrics:
        """One step for each network, the team's included. `values` are the team's, before it."""
        decisions = tf.nn.softmax(values / self._temperature)
        advice, metrics = self.update_advisor(windows, values)
        if self.discriminators:
            metrics |= self.update_discriminators(windows, advice, decisions)
        metrics |= self.update_agents(windows, advice, seed)
        return metrics | {"conflict_rate/advice": self._conflicts.rate(advice, windows.active)}

    def update_advisor(self, windows: Windows, values: tf.Tensor) -> tuple[tf.Tensor, Metrics]:
        """Equations 1 and 4. Returns the advice as it was before the step."""
        views, active = windows.views, windows.active
        cost = self._cost(views.observation) if self._cost else 0.0
        decisions = tf.nn.softmax(values / self._temperature - self._cost_tilt * cost)
        with tf.GradientTape() as tape:
            advice = self.advisor(decisions, views.action_mask, active, self.causal)
            loss = losses.advisor_loss(advice, decisions, active, self._conflicts)
            if self._cost_weight:
                loss += self._cost_weight * losses.expected_cost(advice, cost, active)
            if self._boost_weight:
                loss = losses.boosted_advisor_loss(
                    loss, *self._verdicts(windows, advice), self._boost_weight
                )
        if not self._frozen_weights:
            self._optimizer.descend(tape, loss)
        vertices = replicas.total(tf.reduce_sum(tf.cast(active, tf.float32)))
        return advice, {"loss/advisor": loss / vertices}

    def update_discriminators(
        self, windows: Windows, advice: tf.Tensor, decisions: tf.Tensor
    ) -> Metrics:
        """Equation 2."""
        assert self.discriminators
        with tf.GradientTape() as tape:
            on_advice, occupied = self._verdicts(windows, advice)
            on_agent, _ = self._verdicts(windows, decisions)
            loss = tf.reduce_mean(losses.discriminator_loss(on_advice, on_agent, occupied))
        self.discriminators.optimizer.descend(tape, loss)
        right = (tf.cast(on_advice > 0, tf.float32) + tf.cast(on_agent <= 0, tf.float32)) / 2
        return {"loss/discriminators": loss, "discriminator/accuracy": active_mean(right, occupied)}

    def update_agents(self, windows: Windows, advice: tf.Tensor, seed: tf.Tensor) -> Metrics:
        """Equation 3, and distillation."""

        def objective(loss: tf.Tensor, values: tf.Tensor) -> tf.Tensor:
            logits = values / self._temperature
            if self._adversarial_weight:
                verdicts = self._verdicts(windows, tf.nn.softmax(logits))
                loss = losses.agent_loss(loss, *verdicts, self._adversarial_weight)
            if self._distillation_weight:
                distance = losses.distillation_loss(advice, logits, windows.active)
                loss += self._distillation_weight * distance
            return loss

        info = self._team.train(windows, seed=seed, objective=objective)
        return {"loss/agents": info.loss, "loss/td": info.extra}

    def _verdicts(self, windows: Windows, decisions: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        assert self.discriminators
        logits = self.discriminators(windows.views.observation, decisions, windows.active)
        return logits, self.discriminators.occupied(windows.active)
