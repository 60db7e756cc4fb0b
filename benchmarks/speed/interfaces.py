"""Whole tasks as users ask for them: each through its launcher, then through its function."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

import tf_teach
from benchmarks.speed import launches
from benchmarks.stopwatch import Figures, measure, seconds
from benchmarks.tables import duration, memory, print_table
from tf_teach.terminal import quiet

_HEADER = ["", "launcher", "function", "peak memory"]
_SHORT_LALA = ["Lala.episodes=8", "Lala.curve_episodes=10", "Lala.final_episodes=100"]
_TRAININGS = {
    "HMAT under `smoke.gin`": (["hmat_one_box.gin", "smoke.gin"], []),
    **{
        f"pre-training, {count:,} episodes": (["oracle_one_box.gin"], [f"EXPERT_EPISODES={count}"])
        for count in (4000, 400_000)
    },
    **{
        f"LALA, 8 episodes, N = {agents}": (
            ["lala_navigation_7.gin"],
            [f"Navigation.agents={agents}", *_SHORT_LALA],
        )
        for agents in (3, 30, 100)
    },
}


def training(root: Path) -> None:
    rows = (
        _row(label, "train", files, gin_params=bindings, root_dir="run")
        for label, (files, bindings) in _TRAININGS.items()
    )
    print_table(_HEADER, rows)


def afterwards(root: Path) -> None:
    def rows() -> Iterator[list[str]]:
        for task, config, sizes in [
            ("box push", "oracle_one_box.gin", (100, 10_000)),
            ("simple_spread", "matd3_simple_spread.gin", (100, 10_000)),
        ]:
            with launches.scratch() as folder:
                flags = [f"--gin_file={config}", "--gin_file=smoke.gin", "--root_dir=run"]
                launches.launch(["train", *flags], folder)
                for count in sizes:
                    label = f"evaluating on {task}, {count:,} episodes and a GIF"
                    yield _row(label, "evaluate", [f"{folder}/run"], episodes=count, gif="a.gif")
        for count in (50, 500):
            with launches.scratch() as folder:
                _made_up_runs(folder, count)
                yield _row(f"a report on {count} runs", "report", [str(folder)], out_dir="out")
        for count in (2, 20):
            yield _row(
                f"a sweep of {count} short runs, on two cores",
                "sweep",
                ["matd3_one_box.gin"],
                seeds=list(range(count)),
                root_dir="runs",
            )

    print_table(_HEADER, rows())


def call(name: str, arguments: list[str], options: dict[str, Any], folder: str) -> Figures:
    """Seconds for `tf_teach.<name>`, in a process that has TensorFlow loaded if it needs it."""
    os.chdir(folder)
    os.environ["TF_TEACH_CACHE"] = f"{folder}/cache"
    if name in ("train", "evaluate"):
        quiet.import_libraries()
    return {"seconds": seconds(lambda: getattr(tf_teach, name)(*arguments, **options))}


def _row(label: str, name: str, arguments: Sequence[str], **options: Any) -> list[str]:
    cores = 2 if name == "sweep" else 1
    with launches.scratch() as first, launches.scratch() as second:
        launched = launches.launch([name, *_flags(name, arguments, options)], first, cores)
        called = measure(
            "speed.interfaces:call", name, arguments, options, str(second), cores=cores
        )
    return [label, duration(launched["seconds"]), duration(called["seconds"]), memory(launched)]


def _flags(name: str, arguments: Sequence[str], options: dict[str, Any]) -> Iterator[str]:
    """The command line that means the same as a call."""
    yield from (f"--gin_file={x}" if name in ("train", "sweep") else x for x in arguments)
    for key, value in options.items():
        if key == "gin_params":
            yield from (f"--gin_param={binding}" for binding in value)
        else:
            yield f"--{key}={','.join(map(str, value)) if key == 'seeds' else value}"


def _made_up_runs(root: Path, count: int) -> None:
    """Run folders of HMAT's shape, ten seeds to a config, with random figures."""
    generator = np.random.default_rng(0)
    for index in range(count):
        group, seed = divmod(index, 10)
        metrics = ("final_return", "auc", "episodes_to_target", "advice")
        own, *rest = (dict(zip(metrics, x, strict=True)) for x in generator.random((3, 4)).tolist())
        controls = dict(zip(("no_advice", "fixed_rule"), rest, strict=True))
        curves = {
            tag: {"episodes": list(range(201)), "values": generator.random(201).tolist()}
            for tag in ("return", *(f"{name}/return" for name in controls))
        }
        files: Figures = {
            "settings": {"settings": {"train.experiment": "@Hmat()", "Session.cycles": str(group)}},
            "summary": {"seed": seed, "versions": {}, **own, **controls},
            "curves": {"curves": curves},
        }
        (folder := root / f"config{group}/seed{seed}").mkdir(parents=True)
        for name, content in files.items():
            (folder / f"{name}.json").write_text(json.dumps({"format_version": 1, **content}))
