"""Peak memory on long episodes. Fewer updates than the default save time, and no memory."""

from __future__ import annotations

import json
from pathlib import Path

import gin
import tensorflow as tf

from benchmarks.speed import launches
from benchmarks.tables import duration, memory, print_table
from environments.interface import BatchedEnvironment, State, TeamSpec, TimeStep

_STEPS = 600_000  # More than the default replay holds.
_HMAT = [
    "Hmat.teammates = [@old/Teammate(), @Teammate(), @Teammate()]",
    "old/Teammate.knows = @expert/Pretraining()",
    "old/Teammate.learns = False",
    f"expert/Pretraining.steps = {_STEPS}",
    "Session.steps = 60_000",
    "Hmat.evaluation_sessions = 1",
    "Hmat.controls = {}",
    "expert/Td3.updates = 4",
]
_METHODS = {
    "MATD3": ("matd3", "Matd3Training", [f"Matd3Training.steps = {_STEPS}", "Td3.updates = 4"]),
    "HMAT": ("hmat", "Hmat", _HMAT),
    "LALA": (
        "lala",
        "Lala",
        [f"Lala.steps = {_STEPS}", "Hold.discrete = True", "QTeam.updates = 2"],
    ),
}


@gin.configurable
class Hold(BatchedEnvironment):
    """Three agents each see 18 drifting numbers, and are paid for holding the first at zero."""

    def __init__(self, steps: int = 1000, discrete: bool = False) -> None:
        spec = TeamSpec(("a", "b", "c"), 18, 3, steps)
        self.spec = spec if discrete else spec.with_unit_actions(2)

    def reset(self, seed: tf.Tensor, batch_size: int) -> tuple[State, TimeStep]:
        x = tf.random.stateless_uniform([batch_size, 3, 18], seed, -1, 1)
        return x, self.time_step(x)

    def step(self, state: State, action: tf.Tensor) -> tuple[State, TimeStep]:
        push = tf.cast(action, tf.float32) - 1 if self.spec.discrete else action[..., 0]
        x = tf.clip_by_value(state + 0.2 * push[..., None] + 0.05 * tf.sin(9 * state), -2, 2)
        return x, self.time_step(x, -tf.abs(x[..., 0]))


def table(root: Path) -> None:
    def row(method: str, steps: int) -> list[object]:
        part, experiment, bindings = _METHODS[method]
        bindings = [f"{experiment}.environment = @Hold()", f"Hold.steps = {steps}", *bindings]
        lines = [f"include 'parts/{part}.gin'", "import benchmarks.speed.long_episodes", *bindings]
        with launches.scratch() as folder:
            (folder / "benchmarks").symlink_to(Path(__file__).parent.parent)
            (folder / "long.gin").write_text("\n".join(lines))
            figures = launches.launch(["train", "--gin_file=long.gin", "--root_dir=run"], folder)
            reward = json.loads((folder / "run/summary.json").read_text())["final_return"] / steps
        return [
            method,
            f"{steps:,}",
            f"{reward:.2f}",
            duration(figures["seconds"]),
            memory(figures),
        ]

    header = ["", "steps in an episode", "final reward a step", "wall time", "peak memory"]
    print_table(header, (row(method, steps) for method in _METHODS for steps in (1000, 10_000)))
