"""The settings of one TD3 learner."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

import gin

from tf_teach.config import checks


@gin.configurable
@dataclasses.dataclass(frozen=True)
class Td3:
    """Bound by scope: `worker/Td3`, `expert/Td3`, `student/Td3`, `teacher/Td3`.

    Actions, noise and clips are in units where each action dimension spans [-1, 1].

    Attributes:
        actor_hidden: The actors' hidden layers; with none, they are linear.
        critic_hidden: The critics' hidden layers.
        actor_learning_rate: For Adam.
        critic_learning_rate: For Adam.
        gamma: The discount.
        tau: How far targets move, at each actor update.
        actor_delay: Critic updates per actor update.
        exploration_noise: The standard deviation of the noise on actions taken.
        target_noise: The same for target actions.
        target_noise_clip: Its bound.
        gradient_norm: Clips each network's gradient; None leaves it.
        reward_offset: Added to each reward. With episodes of one length it changes no policy.
        reward_scale: Multiplies each reward, after the offset.
        saturation_penalty: Weighs the actor's squared output before its tanh.
        imitation: Weighs the squared distance from the actor's action to one that was advised.
        updates: Updates in a block, which is one compiled call.
        batch_size: Transitions in an update.
        sampled_episodes: Episodes fetched for a block; its batches are drawn from their steps.
        replay_episodes: The replay's capacity.
    """

    actor_hidden: Sequence[int] = (64, 64)
    critic_hidden: Sequence[int] = (64, 64)
    actor_learning_rate: float = 1e-3
    critic_learning_rate: float = 1e-3
    gamma: float = 0.99
    tau: float = 0.01
    actor_delay: int = 2
    exploration_noise: float = 0.2
    target_noise: float = 0.2
    target_noise_clip: float = 0.5
    gradient_norm: float | None = None
    reward_offset: float = 0.0
    reward_scale: float = 1.0
    saturation_penalty: float = 1e-3
    imitation: float = 0.0
    updates: int = 50
    batch_size: int = 50
    sampled_episodes: int = 128
    replay_episodes: int = 10_000

    def __post_init__(self) -> None:
        checks.fields(self, checks.widths, "actor_hidden", "critic_hidden")
        checks.fields(self, checks.positive, "actor_learning_rate", "critic_learning_rate")
        checks.fields(self, checks.positive, "reward_scale")
        checks.fields(self, checks.fraction, "gamma", "tau")
        checks.fields(self, checks.count, "actor_delay", "updates", "batch_size")
        checks.fields(self, checks.count, "sampled_episodes", "replay_episodes")
        checks.fields(self, checks.non_negative, "exploration_noise", "target_noise")
        checks.fields(self, checks.non_negative, "target_noise_clip", "saturation_penalty")
        checks.fields(self, checks.non_negative, "imitation")
        checks.fields(self, checks.number, "reward_offset")
        if self.gradient_norm is not None:
            checks.fields(self, checks.positive, "gradient_norm")
