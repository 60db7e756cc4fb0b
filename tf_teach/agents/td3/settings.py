"""The settings of one TD3 learner."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

from environments.interface import TeamSpec
from tf_teach.config import bindings, checks


@dataclasses.dataclass(frozen=True)
class Td3Settings:
    """Actions, noise and clips are in units where each action dimension spans [-1, 1].

    Attributes:
        actor_hidden: The actors' hidden layers; with none, they are linear.
        critic_hidden: The critics' hidden layers.
        actor_learning_rate: For Adam.
        critic_learning_rate: For Adam.
        gamma: The discount. By default it follows the time limit, from 0.9 for 25 decisions or
            fewer to 0.99 for 250 or more.
        tau: How far targets move, at each actor update.
        actor_delay: Critic updates per actor update.
        exploration_noise: The standard deviation of the noise on actions taken.
        target_noise: The same for target actions.
        target_noise_clip: Its bound.
        gradient_norm: Clips each network's gradient; None leaves it.
        reward_offset: Added to each reward. With episodes of one length it changes no policy.
        reward_scale: Multiplies each reward, after the offset. If neither is set, running
            statistics standardise rewards.
        saturation_penalty: Weighs the actor's squared output before its tanh.
        imitation: Weighs the squared distance from the actor's action to one that was advised.
        updates: Updates in a block, which is one compiled call.
        batch_size: Transitions in an update.
        sampled_episodes: Episodes fetched for a block, or unrolls where episodes are longer. Its
            batches are drawn from their steps.
        replay_episodes: The replay's capacity. By default it is 10,000 episodes, or 500,000
            decisions if that is less.
        replay_steps: The capacity in steps, in place of `replay_episodes`.
        return_steps: Rewards that a target sums before it bootstraps. A teacher goes by
            `Session.return_steps`.
        normalize_observations: Standardises them by running statistics.
        comparisons: Adds `Comparisons` of a short observation's numbers to the actors' inputs.
        memory: The size of each agent's recurrent memory, such as 32, for tasks that hide things;
            0 for none. Teachers and workers have none.
    """

    actor_hidden: Sequence[int] = (64, 64)
    critic_hidden: Sequence[int] = (64, 64)
    actor_learning_rate: float = 1e-3
    critic_learning_rate: float = 1e-3
    gamma: float | None = None
    tau: float = 0.01
    actor_delay: int = 2
    exploration_noise: float = 0.2
    target_noise: float = 0.2
    target_noise_clip: float = 0.5
    gradient_norm: float | None = None
    reward_offset: float | None = None
    reward_scale: float | None = None
    saturation_penalty: float = 1e-3
    imitation: float = 0.0
    updates: int = 50
    batch_size: int = 128
    sampled_episodes: int = 128
    replay_episodes: int | None = None
    replay_steps: int | None = None
    return_steps: int = 3
    normalize_observations: bool = True
    comparisons: bool = True
    memory: int = 0

    def __post_init__(self) -> None:
        checks.fields(self, checks.widths, "actor_hidden", "critic_hidden")
        checks.fields(self, checks.positive, "actor_learning_rate", "critic_learning_rate")
        checks.fields(self, checks.fraction, "tau")
        checks.fields(self, checks.optional(checks.fraction), "gamma")
        checks.fields(self, checks.count, "actor_delay", "updates", "batch_size")
        checks.fields(self, checks.count, "sampled_episodes", "return_steps")
        checks.fields(self, checks.flag, "normalize_observations", "comparisons")
        checks.fields(self, checks.whole, "memory")
        checks.fields(self, checks.optional(checks.count), "replay_episodes", "replay_steps")
        checks.fields(self, checks.non_negative, "exploration_noise", "target_noise")
        checks.fields(self, checks.non_negative, "target_noise_clip", "saturation_penalty")
        checks.fields(self, checks.non_negative, "imitation")
        checks.fields(self, checks.optional(checks.number), "reward_offset")
        checks.fields(self, checks.optional(checks.positive), "gradient_norm", "reward_scale")
        if self.replay_steps is not None:
            bindings.superseded(self, "replay_episodes", by="replay_steps")

    def discount(self, spec: TeamSpec) -> float:
        return usual_discount(spec) if self.gamma is None else self.gamma

    @property
    def normalizes_rewards(self) -> bool:
        return self.reward_offset is None and self.reward_scale is None

    def without_memory(self) -> Td3Settings:
        names = [field.name for field in dataclasses.fields(Td3Settings)]
        plain = Td3Settings(**{name: getattr(self, name) for name in names})
        return dataclasses.replace(plain, memory=0)


def usual_discount(spec: TeamSpec) -> float:
    """From 0.9 for episodes of up to 25 steps, to 0.99 for those of 250 or more."""
    return 1 - 1 / min(max(0.4 * spec.time_limit, 10), 100)
