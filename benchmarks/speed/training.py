"""Our side of each training measurement. `stopwatch.measure` calls these."""

from __future__ import annotations

import contextlib
import functools
import itertools
import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from benchmarks.stopwatch import Figures, seconds, timed
from environments.box_push import BoxPush
from environments.from_pettingzoo import episode_seeds
from environments.interface import TeamSpec
from environments.rollout import rollout
from environments.trajectory import Trajectory
from tf_teach.agents.experience import item_layout
from tf_teach.agents.loop import Clock
from tf_teach.agents.td3.builder import Td3
from tf_teach.compute import devices
from tf_teach.compute.compiled import Compiled
from tf_teach.compute.seeds import derive_seed
from tf_teach.policies.evaluation import Evaluator
from tf_teach.replay.in_process import InProcessReplay
from tf_teach.replay.interface import Replay
from tf_teach.replay.reverb_replay import ReverbReplay
from tf_teach.runs import training
from tf_teach.runs.run import Run

SEED = np.array([1, 2], np.int32)
_RACE_STARTS = derive_seed("race")


def random_items(layout: Trajectory, count: int) -> Trajectory:
    """Items in which every agent acts in every slot."""
    generator = np.random.default_rng(0)
    return tf.nest.map_structure(
        lambda x: generator.random((count, *x.shape)).astype(x.dtype.as_numpy_dtype), layout
    )


@contextlib.contextmanager
def scratch_run(experiment: Any, replay: Replay, seed: int = 0) -> Iterator[Run]:
    """A run with an empty cache, that never checkpoints by itself."""
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        with Run(root, seed, replay, experiment.tables(), "", 1e9, root / "cache") as run:
            yield run


def update(shape: list[int], width: int, batch_size: int) -> Figures:
    """Seconds for one update, with its share of drawing the batches from 128 episodes."""
    devices.prepare()
    layers = (width, width)
    settings = Td3(  # Plain TD3, as the peer's is.
        layers,
        layers,
        batch_size=batch_size,
        reward_scale=1.0,
        return_steps=1,
        normalize_observations=False,
        comparisons=False,
    )
    spec = TeamSpec(tuple(map(str, range(shape[0]))), shape[1], 0, 10).with_unit_actions(shape[2])
    learner: Any = settings(spec, tuple(range(shape[0])))
    learner.restart(SEED)
    episodes = random_items(item_layout(learner.policy, 10), 128)
    figures = timed(lambda: learner.update(episodes, SEED), 9 if width > 100 else 99)
    actors, critics = (
        sum(x.shape.num_elements() for x in network.variables)
        for network in (learner.agent.actors, learner.agent.critics)
    )
    # A pass forward is 2 FLOP a weight, and one back twice that. Each update has two twins and
    # their targets, and target actors; every second one, the actors and one critic's input too.
    passes = 2 * (3 + 1) * critics + actors + (3 * actors + 2 * critics) / 2
    return figures | {
        "seconds": figures["seconds"] / settings.updates,
        "parameters": actors + 2 * critics,
        "flop": 2 * batch_size * passes,
    }


def steps(episodes: int) -> Figures:
    """Seconds for a batch of one-box episodes that records every observation and reward."""
    devices.prepare()
    task = BoxPush()
    actions = tf.random.uniform([task.spec.max_steps, episodes, 2, 2], -1, 1)

    def play(seed: tf.Tensor, actions: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        start = task.reset(seed, episodes)
        played = rollout(task, lambda _, carry, t: (tf.gather(actions, t), carry, ()), start)
        return played.observation, played.reward

    compiled = Compiled(play)
    return timed(lambda: compiled(SEED, actions)[1].numpy(), 49)


def sessions(files: list[str], bindings: list[str], repeats: int) -> Figures:
    """Seconds for a session that trains the teacher, with each replay in turn."""
    brief = ["EXPERT_EPISODES = 64", "Schedule.random_episodes = 64", "Hierarchy.episodes = 128"]
    brief += ["Hmat.oracle = None", "Hmat.teaching_sessions = 1"]
    hmat: Any = training.build(files, [*bindings, *brief], 0).experiment
    times: dict[str, list[float]] = {"reverb": [], "in_process": []}
    replays = {"reverb": ReverbReplay, "in_process": InProcessReplay}
    for name in itertools.islice(itertools.cycle(times), 1 + 2 * repeats):
        with scratch_run(hmat, replays[name]()) as run:
            hmat.advisor.learner.restart(SEED)
            hmat.team.pretrain(run)
            times[name].append(seconds(functools.partial(hmat.training.run, run)))
    first = times["reverb"].pop(0)
    medians = {name: statistics.median(each) for name, each in times.items()}
    return medians | {"warm_up": first - medians["reverb"], "cycles": hmat.teaching.settings.cycles}


def reporting_starts(count: int) -> Figures:
    """What `race` resets its scoring episodes with."""
    return {"seeds": episode_seeds(_RACE_STARTS, count)}


def race(seed: int, starts: int, target: float, limit: float) -> Figures:
    """Seconds to a return on simple_spread: building, compiling and training, but not scoring."""
    started, figures = time.perf_counter(), {}
    matd3: Any = training.build(["matd3_simple_spread.gin"], [], seed).experiment
    trainer, clock = matd3.trainer, Clock()
    evaluator = Evaluator(matd3.team.environment, matd3.team.policy, starts)
    trainer.evaluate = lambda *_: None
    with scratch_run(matd3, ReverbReplay(), seed) as run:
        matd3.team.restart(run.seed_for(trainer.stage, "weights"))
        while trainer.progress(clock) < 1:
            clock = trainer.iterate(run, clock)
            if clock.iteration % 5 == 0:
                paused = time.perf_counter()
                result, spent = evaluator(_RACE_STARTS).mean_return, paused - started
                started += time.perf_counter() - paused
                figures = {"seconds": spent, "return": result, "steps": int(clock.steps)}
                figures["reached"] = result >= target
                if figures["reached"] or spent >= limit:
                    break
    matd3.close()
    return figures


def pretraining(bindings: list[str], rounds: int) -> Figures:
    """Seconds for a round of box-push experts' episodes and updates."""
    brief = ["Hierarchy.episodes = 128", "expert/Schedule.random_episodes = 0"]
    matd3: Any = training.build(["oracle_one_box.gin"], [*bindings, *brief], 0).experiment
    trainer, clock = matd3.trainer, Clock()
    trainer.evaluate = lambda *_: None
    with scratch_run(matd3, ReverbReplay()) as run:
        matd3.team.pretrain(run)
        matd3.team.restart(SEED)
        ends = [time.perf_counter()]
        for _ in range(rounds):
            clock = trainer.iterate(run, clock)
            ends.append(time.perf_counter())
    first, *rest = np.diff(ends)
    return {"seconds": np.median(rest), "warm_up": first - np.median(rest)}


def lala_cycle(agents: int, updates: int) -> Figures:
    """Seconds for a cycle's episodes, and for each update."""
    bindings = [f"Navigation.agents = {agents}", f"Lala.updates_per_cycle = {updates}"]
    lala: Any = training.build(["lala_navigation_7.gin"], bindings, 0).experiment
    lala.learner.restart(SEED)
    with scratch_run(lala, ReverbReplay()) as run:
        playing = timed(lambda: lala.trainer.collect(run, Clock()))
        learning = timed(lambda: lala.trainer.update(run, Clock(), Clock()))
    warm_up = playing["warm_up"] + learning["warm_up"]
    return {"play": playing["seconds"], "update": learning["seconds"] / updates, "warm_up": warm_up}


def driver(episodes: int) -> Figures:
    """Seconds for simple_spread episodes stepped `bare`, and how many times longer they take
    through us: with the same `fixed` actions, and with a `policy`.
    """
    from mpe2 import simple_spread_v4

    matd3: Any = training.build(["matd3_simple_spread.gin"], [], 0).experiment
    play = functools.partial(Evaluator(matd3.team.environment, matd3.team.policy, episodes), SEED)
    copies = [simple_spread_v4.parallel_env(continuous_actions=True) for _ in range(episodes)]
    joint = dict.fromkeys(copies[0].possible_agents, np.full(5, 0.5, np.float32))

    def bare() -> None:
        for seed, copy in enumerate(copies):
            copy.reset(seed=seed)
            while copy.agents:
                copy.step(joint)

    def drive(seed: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        task, action = matd3.team.task, tf.fill([episodes, 3, 5], 0.5)
        played = rollout(task, lambda *_: (action, (), ()), task.reset(seed, episodes))
        return played.observation, played.reward

    ways: list[Any] = [bare, functools.partial(Compiled(drive, xla=False), SEED), play]
    _, *times = ([seconds(way) for way in ways] for _ in range(1 + max(5, 300 // episodes)))
    matd3.close()
    fixed, policy = np.median([np.divide(rest, first) for first, *rest in times], axis=0)
    return {"bare": np.median(times, axis=0)[0], "fixed": fixed, "policy": policy}
