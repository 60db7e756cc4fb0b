"""The tables with no peer: each path at a small size and at a large one."""

from __future__ import annotations

import contextlib
import re
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.speed import launches
from benchmarks.stopwatch import measure
from benchmarks.tables import duration, memory, print_table
from tf_teach.runs import checkpoints


def pretraining(root: Path) -> None:
    sizes = {
        "2 agents, rounds of 32 episodes, batch 128": [],
        "8 agents": ["BoxPush.agents = 8"],
        "rounds of 320, batch 1,280": [
            "expert/Schedule.round_episodes = 320",
            "expert/Td3.batch_size = 1280",
            "expert/Td3.sampled_episodes = 2560",
        ],
    }

    def row(name: str) -> list[object]:
        x = measure("speed.training:pretraining", sizes[name], 20)
        return [name, duration(x["seconds"]), duration(x["warm_up"]), memory(x)]

    print_table(["size", "a round", "compiling", "peak memory"], map(row, sizes))


def lala(root: Path) -> None:
    def row(agents: int) -> list[object]:
        x = measure("speed.training:lala_cycle", agents, 24 if agents <= 10 else 2)
        return [agents, *(duration(x[key]) for key in ("play", "update", "warm_up")), memory(x)]

    header = ["N", "two episodes", "an update", "compiling", "peak memory"]
    print_table(header, map(row, (3, 10, 30, 100)))


def driver(root: Path) -> None:
    def row(episodes: int) -> list[object]:
        one, two = (measure("speed.training:driver", episodes, cores=n) for n in (1, 2))
        return [
            episodes,
            duration(one["bare"]),
            *(f"{one[way] - 1:+.0%}" for way in ("fixed", "policy")),
            *(f"{1 / two[way]:.2f}×" for way in ("fixed", "policy")),
        ]

    header = ["episodes at once", "stepped bare", "the driver adds", "with a policy"]
    print_table([*header, "speed on two cores", "with a policy"], map(row, (3, 16, 32, 320)))


def serving(root: Path) -> None:
    wide = [
        f"{x}/Td3.{y}_hidden = (640, 640)"
        for x in ("student", "expert")
        for y in ("actor", "critic")
    ]
    jobs = {
        "HMAT, 2 × 64: {}": ("hmat_two_box.gin", []),
        "HMAT, 2 × 640: {}": ("hmat_two_box.gin", wide),
        "LALA, N = 7: {}": ("lala_navigation_7.gin", []),
        "LALA, N = 20: {}": ("lala_navigation_7.gin", ["Navigation.agents = 20"]),
    }

    def rows() -> Iterator[list[str]]:
        for label, job in jobs.items():
            x = measure("speed.outputs:serving", *job, [1, 1024])
            peak = memory(x)
            del x["peak_mb"]
            for name, times in x.items():
                yield [label.format(name), *map(duration, times), peak]

    print_table(["export", "writing it", "batch 1", "batch 1,024", "peak memory"], rows())


def long_episodes(root: Path) -> None:
    from benchmarks.speed import long_episodes  # It loads TensorFlow.

    long_episodes.table(root)


def outputs(root: Path) -> None:
    def rows() -> Iterator[list[str]]:
        with launches.scratch() as folder:
            for label, flag in [("`--help`", "--help"), ("a wrong file name", "--gin_file=no.gin")]:
                x = launches.launch(["train", flag], folder, may_fail=True)
                yield [label, duration(x["seconds"]), ""]
        for episodes in (1800, 18_000):
            x = measure("speed.outputs:checkpoint", episodes)
            both = f"{duration(x['write'])}; {duration(x['read'])}"
            yield [f"a checkpoint with {episodes:,} episodes: write; read", both, memory(x)]
        for frames in (50, 1000):
            x = measure("speed.outputs:rendering", frames)
            yield [f"a GIF of {frames:,} frames", duration(x["seconds"]), memory(x)]

    print_table(["", "time", "peak memory"], rows())


def sweep(root: Path) -> None:
    def wall(cores: int) -> float:
        with launches.scratch() as folder:
            flags = ["--gin_file=oracle_one_box.gin", "--gin_param=EXPERT_EPISODES=16000"]
            return launches.launch(["sweep", *flags, "--seeds=0-1"], folder, cores)["seconds"]

    one, two = np.median([(wall(1), wall(2)) for _ in range(3)], axis=0)
    print_table(
        ["one core", "two cores", "ratio"], [[duration(one), duration(two), f"{one / two:.2f}×"]]
    )


def collectors(root: Path) -> None:
    """Every process may use either of two cores."""
    brief = [
        "EXPERT_EPISODES=1000",
        "Hierarchy.episodes=128",
        "Hmat.controls={}",
        "Hmat.oracle=None",
    ]
    jobs = {
        "HMAT, two boxes": (
            "hmat_two_box.gin",
            [
                *brief,
                "Hmat.teaching_sessions=2",
                "Hmat.evaluation_sessions=1",
                "Session.cycles=300",
            ],
            "teacher_training/session_02/teacher_reward",
        ),
        "MATD3, simple_spread, 20 updates a round": (
            "matd3_simple_spread.gin",
            [
                "Matd3Training.episodes=960",
                "Td3.updates=20",
                "PettingZoo.processes=1",
                "Matd3Training.report_every=999",
            ],
            "training/training_return",
        ),
    }

    def rate(config: str, bindings: list[str], tag: str, count: int) -> str:
        flags = [f"--gin_file={config}", *(f"--gin_param={x}" for x in bindings)]
        with launches.scratch() as folder, contextlib.ExitStack() as stack:
            if count:
                stack.enter_context(
                    server := launches.start(["replay", *flags, "--port=0"], folder, 2)
                )
                stack.callback(server.terminate)
                while not (found := re.search(r"port (\d+)", (folder / "replay.log").read_text())):
                    time.sleep(0.1)
                flags.append(f"--replay_address=127.0.0.1:{found[1]}")
                for _ in range(count):
                    stack.enter_context(collector := launches.start(["collect", *flags], folder, 2))
                    stack.callback(collector.terminate)
            launches.launch(["train", *flags, "--root_dir=run"], folder, cores=2)
            last = checkpoints.load_latest(folder / "run/checkpoints")
        assert last
        episodes, _, times = (x[len(x) // 3 :] for x in last.history[tag][:3])
        return f"{np.ptp(episodes) / np.ptp(times):,.0f}"

    header = ["episodes a second", "one process", "one collector", "two collectors"]
    print_table(header, ([name, *(rate(*job, n) for n in range(3))] for name, job in jobs.items()))
