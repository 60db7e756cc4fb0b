"""LALA's advisor and discriminators: their updates, and what they add to the agents' loss."""

from __future__ import annotations

from collections.abc import Callable

import gin
import numpy as np
import tensorflow as tf

from environments.interface import TeamSpec
from environments.trajectory import Trajectory
from tf_teach.agents.discrete import Metrics, Objective
from tf_teach.agents.masking import active_mean, never_empty
from tf_teach.agents.normalizers import restart_statistics
from tf_teach.agents.optimizer import clipped_adam
from tf_teach.agents.weights import Initializers, named, prefixed
from tf_teach.compute import replicas
from tf_teach.config import checks
from tf_teach.errors import ConfigError
from tf_teach.lala import losses
from tf_teach.lala.conflicts import Conflicts
from tf_teach.lala.discriminator import Discriminators
from tf_teach.lala.dual_gcn import DualGcn, EquivariantDualGcn
from tf_teach.lala.export import exported_weights
from tf_teach.policies.policy import Variables


@gin.configurable(denylist=["spec", "conflicts"])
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
        spec: TeamSpec,
        conflicts: Conflicts,
        network: Callable[[int, Conflicts], DualGcn] = EquivariantDualGcn,
        learning_rate: float = 1e-2,
        temperature: float = 1.0,
        adversarial_weight: float = 0.0,
        boost_weight: float = 0.0,
        distillation_weight: float = 1.0,
        cost: Callable[[tf.Tensor], tf.Tensor] | None = None,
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
        self._conflicts, self.causal = conflicts, causal
        self._temperature, self._distillation_weight = temperature, distillation_weight
        self._adversarial_weight, self._boost_weight = adversarial_weight, boost_weight
        self._cost, self._cost_tilt, self._cost_weight = cost, cost_tilt, cost_weight

        self._initializers, self.discriminators = Initializers(), None
        with self._initializers.recording():
            self.advisor = network(spec.action_size, conflicts)
            allowed = tf.ones([1, 2, spec.num_agents, spec.action_size], tf.bool)
            self.advisor(tf.cast(allowed, tf.float32), allowed, allowed[..., 0])
            if adversarial_weight or boost_weight:
                self.discriminators = Discriminators(spec)
        self._frozen_weights = exported and exported_weights(exported, self.advisor)
        self._optimizers = {"advisor": clipped_adam(named(self.advisor), learning_rate)}
        if judges := self.discriminators:
            self._optimizers["discriminators"] = clipped_adam(named(judges), judges.learning_rate)

    @property
    def variables(self) -> Variables:
        """Every variable that training changes, but for the team's."""
        groups: dict[str, Variables] = {}
        for name, adam in self._optimizers.items():
            groups |= {name: named(getattr(self, name)), f"{name}_optimizer": adam.state}
        return prefixed(groups)

    def restart(self, seed: np.ndarray) -> None:
        self._initializers.redraw(seed)
        if self.discriminators:
            restart_statistics(self.discriminators)
        for adam in self._optimizers.values():
            adam.restart()
        if self._frozen_weights:
            self.advisor.set_weights(self._frozen_weights)

    def scale_rate(self, fraction: tf.Tensor) -> None:
        for adam in self._optimizers.values():
            adam.scale_rate(fraction)

    def update(self, batch: Trajectory, values: tf.Tensor) -> tuple[Objective, Metrics]:
        """One step for the advisor and one for the discriminators, on the team's `values`.

        Returns the agents' objective for their own step.
        """
        advice, metrics = self.update_advisor(batch, values)
        if self.discriminators:
            decisions = tf.nn.softmax(values / self._temperature)
            metrics |= self.update_discriminators(batch, advice, decisions)
        metrics["conflict_rate/advice"] = self._conflicts.rate(advice, batch.active)
        return self.objective(batch, advice), metrics

    def update_advisor(self, batch: Trajectory, values: tf.Tensor) -> tuple[tf.Tensor, Metrics]:
        """Equations 1 and 4. Returns the advice as it was before the step."""
        active, mask = batch.active, never_empty(batch.action_mask[:, :-1])
        cost = self._cost(batch.observation[:, :-1]) if self._cost else 0.0
        decisions = tf.nn.softmax(values / self._temperature - self._cost_tilt * cost)
        with tf.GradientTape() as tape:
            advice = self.advisor(decisions, mask, active, self.causal)
            loss = losses.advisor_loss(advice, decisions, active, self._conflicts)
            if self._cost_weight:
                loss += self._cost_weight * losses.expected_cost(advice, cost, active)
            if self._boost_weight:
                loss = losses.boosted_advisor_loss(
                    loss, *self._logits(batch, advice), self._boost_weight
                )
        if not self._frozen_weights:
            self._optimizers["advisor"].step(loss, tape)
        vertices = replicas.total(tf.reduce_sum(tf.cast(active, tf.float32)))
        return advice, {"loss/advisor": loss / vertices}

    def update_discriminators(
        self, batch: Trajectory, advice: tf.Tensor, decisions: tf.Tensor
    ) -> Metrics:
        """Equation 2."""
        with tf.GradientTape() as tape:
            on_advice, occupied = self._logits(batch, advice)
            on_agent, _ = self._logits(batch, decisions)
            loss = tf.reduce_mean(losses.discriminator_loss(on_advice, on_agent, occupied))
        self._optimizers["discriminators"].step(loss, tape)
        right = (tf.cast(on_advice > 0, tf.float32) + tf.cast(on_agent <= 0, tf.float32)) / 2
        return {"loss/discriminators": loss, "discriminator/accuracy": active_mean(right, occupied)}

    def objective(self, batch: Trajectory, advice: tf.Tensor) -> Objective:
        """Equation 3, and distillation."""

        def total(loss: tf.Tensor, values: tf.Tensor) -> tf.Tensor:
            logits = values / self._temperature
            if self._adversarial_weight:
                on_agent = self._logits(batch, tf.nn.softmax(logits))
                loss = losses.agent_loss(loss, *on_agent, self._adversarial_weight)
            if self._distillation_weight:
                distance = losses.distillation_loss(advice, logits, batch.active)
                loss += self._distillation_weight * distance
            return loss

        return total

    def _logits(self, batch: Trajectory, decisions: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The discriminators' logits, and which of their sets are occupied."""
        assert self.discriminators
        logits = self.discriminators(batch.observation[:, :-1], decisions, batch.active)
        return logits, self.discriminators.occupied(batch.active)
