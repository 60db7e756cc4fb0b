"""An advised episode as a GIF: who advises whom, when, and toward which sub-goal."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from matplotlib.axes import Axes

from environments.interface import TimeStep
from environments.rollout import rollout
from environments.trajectory import Trajectory
from tf_teach.hmat.advising_team import AdvisingTeam
from tf_teach.policies.animation import save_episodes


def animate(path: Path, team: AdvisingTeam, advised: Trajectory, seed: np.ndarray) -> None:
    """Draws the last of the `advised` episodes, which were played from `seed`."""
    environment, task, horizon = team.environment, team.task, team.environment.horizon
    goals, intents = (environment.goal(x) for x in (advised.action, advised.extras.intent))

    @tf.function(jit_compile=task.compilable, autograph=False)
    def replay(seed: tf.Tensor, goals: tf.Tensor) -> Trajectory:
        def act(time_step: TimeStep, state: Any, t: tf.Tensor) -> tuple[tf.Tensor, Any, Any]:
            return environment.follow(time_step.observation, goals[:, t // horizon]), state, ()

        return rollout(task, act, task.reset(seed, len(advised.action)))

    played = tf.nest.map_structure(lambda x: x[-1:], replay(seed, goals))
    advise, goal, intent = (x.numpy()[-1] for x in (advised.extras.advice.advise, goals, intents))
    names, length = task.spec.agents, int(played.lengths[0])
    subgoals = environment.worker.subgoals if environment.worker else None

    def annotate(axes: Axes, step: int) -> None:
        decision = min(step, length - 1) // horizon
        pairs = zip(team.teachers, team.students, advise[decision], strict=True)
        advising = [(teacher, student) for teacher, student, given in pairs if given]
        said = ", ".join(f"{names[i]} advises {names[j]}" for i, j in advising) or "no advice"
        axes.set_title(f"step {step}\n{said}", fontsize="small")
        if subgoals is not None and len(subgoals.low) == 2:
            positions = np.asarray(subgoals.achieved(played.observation[0, step]))
            _draw_goals(axes, positions, goal[decision], intent[decision], advising)

    save_episodes(path, task, played, annotate=annotate)


def _draw_goals(
    axes: Axes,
    positions: np.ndarray,
    goals: np.ndarray,
    intents: np.ndarray,
    advising: list[tuple[int, int]],
) -> None:
    teacher_of = {student: teacher for teacher, student in reversed(advising)}
    for agent, (position, goal) in enumerate(zip(positions, goals, strict=True)):
        color = f"C{agent}"
        axes.plot(*zip(position, goal, strict=True), color=color, linestyle=":", linewidth=1.2)
        if agent in teacher_of:
            axes.plot(*goal, "*", markersize=15, color=f"C{teacher_of[agent]}", mec=color)
            axes.plot(*intents[agent], "o", markersize=7, color=color, fillstyle="none")
        else:
            axes.plot(*goal, "o", markersize=7, color=color)
    legend = "● own sub-goal    ★ advised, in the teacher's colour    ○ overruled"
    axes.text(0.5, 0, legend, transform=axes.transAxes, ha="center", fontsize="x-small")
