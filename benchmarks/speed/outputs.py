"""Measurements of what a run leaves behind. `stopwatch.measure` calls these."""

from __future__ import annotations

import functools
import tempfile
from pathlib import Path
from typing import Any

import tensorflow as tf

from benchmarks.speed.training import SEED, random_items, scratch_run
from benchmarks.stopwatch import Figures, seconds, timed
from environments.box_push import BoxPush
from tf_teach.agents.hierarchy.policy import TaskPolicy
from tf_teach.analysis.animation import save_gif
from tf_teach.hmat import exports
from tf_teach.lala.export import export_advisor
from tf_teach.policies.export import export_team
from tf_teach.replay.reverb_replay import ReverbReplay
from tf_teach.runs import checkpoints, training


def checkpoint(episodes: int) -> Figures:
    """Seconds to write and to read two-box students with that many episodes in Reverb."""
    bindings = [f"student/Td3.replay_episodes = {episodes}"]
    hmat: Any = training.build(["hmat_two_box.gin"], bindings, 0).experiment
    students = hmat.teaching.students
    with scratch_run(hmat, ReverbReplay()) as run:
        run.track("students", hmat.team.variables)
        students.table(run).add(random_items(students.layout, episodes))

        def resume() -> None:
            replay, last = ReverbReplay(), checkpoints.load_latest(run.root_dir / "checkpoints")
            replay.open(hmat.tables(), 0, last.replay if last else None)
            replay.close()

        return {"write": timed(run.checkpoint, 3)["seconds"], "read": timed(resume, 3)["seconds"]}


def serving(config: str, bindings: list[str], batch_sizes: list[int]) -> Figures:
    """For each export: the seconds to write it, then to answer each size of batch."""
    job: Any = training.build([config], bindings, 0).experiment
    if hasattr(job, "teaching"):
        policy = TaskPolicy(job.team.environment, job.team.policy)
        advisor = functools.partial(exports.export_advisor, job.team, job.advisor)
    else:
        policy, advisor = job.team.policy, functools.partial(export_advisor, job.advising.advisor)
    writers = {"team": functools.partial(export_team, policy), "advisor": advisor}
    figures: Figures = {}
    for name, write in writers.items():
        with tempfile.TemporaryDirectory() as folder:
            writing = seconds(functools.partial(write, Path(folder)))
            model = tf.saved_model.load(f"{folder}/1")
        for label, key in [(name, "serving_default"), (f"{name}, `together`", "together")]:
            if call := model.signatures.get(key):
                figures[label] = [writing, *(_latency(call, size, job) for size in batch_sizes)]
    return figures


def rendering(frames: int) -> Figures:
    task = BoxPush()
    states = task.reset(SEED, frames)[0]

    def draw(axes: Any, frame: int) -> None:
        task.draw(axes, tf.nest.map_structure(lambda x: x.numpy()[frame], states))
        axes.set_title(f"step {frame}")

    with tempfile.TemporaryDirectory() as folder:
        return timed(lambda: save_gif(Path(folder) / "episode.gif", draw, frames), 1)


def _latency(call: Any, size: int, job: Any) -> float:
    inputs = {
        key: tf.cast(tf.random.uniform([size, *_sizes(spec, job)]), spec.dtype)
        for key, spec in call.structured_input_signature[1].items()
    }
    return timed(functools.partial(call, **inputs), 49 if size == 1 else 3)["seconds"]


def _sizes(spec: tf.TensorSpec, job: Any) -> list[int]:
    """The LALA advisor's free sizes are those of its training."""
    if spec.shape[1:].is_fully_defined():
        return list(spec.shape[1:])
    return [3, job.team.task.spec.num_agents, job.team.task.spec.action_size]
