"""Runs that are killed, and runs that go on for long: python -m benchmarks.soak kills|memory"""

from __future__ import annotations

import collections
import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from benchmarks.command_line import run_tables
from benchmarks.tables import print_table
from tf_teach.replay import snapshots
from tf_teach.runs import checkpoints
from tf_teach.runs.atomic import SCRATCH_PREFIX

KILLS = 20
_SHORT = {
    "hmat_one_box.gin": [
        "EXPERT_EPISODES = 1024",
        "Hierarchy.episodes = 640",
        "Session.cycles = 12",
    ],
    "lala_navigation_7.gin": ["Lala.episodes = 400", "Navigation.agents = 4"],
}
_TEN_TIMES = {
    # The default has 12 sessions in all, and this has 120.
    "hmat_one_box.gin": ["Hmat.teaching_sessions = 30", "Hmat.evaluation_sessions = 30"],
    "lala_navigation_7.gin": ["Lala.episodes = 10000"],
}


def start(root: Path, files: Sequence[str | Path], bindings: Sequence[str]) -> subprocess.Popen:
    """Starts `launchers.train` in `root/run`, with a pre-training cache of its own."""
    command = [sys.executable, "-m", "launchers.train", f"--root_dir={root / 'run'}"]
    command += [*(f"--gin_file={x}" for x in files), *(f"--gin_param={x}" for x in bindings)]
    root.mkdir(parents=True, exist_ok=True)
    with (root / "log").open("a") as log:
        environment = os.environ | {"TF_TEACH_CACHE": str(root / "cache")}
        return subprocess.Popen(command, stdout=log, stderr=log, env=environment)


def killed_and_unbroken(
    root: Path, files: Sequence[str | Path], bindings: Sequence[str], kills: int
) -> tuple[list[str], list[dict[str, Any]]]:
    """What each seeded SIGKILL broke off, and all that the two runs left.

    Both checkpoint after every step, so that many kills land in a write.
    """
    arguments = [*files, "reproducible.gin"], [*bindings, "train.checkpoint_seconds = 0"]
    shutil.rmtree(root, ignore_errors=True)
    unbroken, killed = root / "unbroken", root / "killed"
    _finish(start(unbroken, *arguments), unbroken)
    generator, broken_off = np.random.default_rng(0), []
    for due in _moments(killed / "run", _last_checkpoint(unbroken / "run"), kills, generator):
        process = start(killed, *arguments)
        while not due() and process.poll() is None:
            time.sleep(0.001)
        time.sleep(generator.uniform(0, 0.03))
        process.kill()
        if process.wait() >= 0:
            raise RuntimeError(f"The run ended before it was killed; see {killed / 'log'}.")
        broken_off.append(_activity(killed / "run"))
    _finish(start(killed, *arguments), killed)
    return broken_off, [_contents(killed / "run"), _contents(unbroken / "run")]


def kills(root: Path) -> None:
    def row(config: str) -> list[object]:
        files = [config, "smoke.gin"]
        broken_off, runs = killed_and_unbroken(root / config, files, _SHORT[config], KILLS)
        np.testing.assert_equal(runs[0], runs[1])
        tally = ", ".join(f"{n} {what}" for what, n in collections.Counter(broken_off).items())
        return [f"`{config}`", tally, "identical"]

    print_table(["config", "kills", "result"], map(row, _SHORT))


def memory(root: Path) -> None:
    def row(config: str) -> list[object]:
        folder = root / f"long-{config}"
        shutil.rmtree(folder, ignore_errors=True)
        process, sizes = start(folder, [config], _TEN_TIMES[config]), []
        while process.poll() is None:
            sizes.append(psutil.Process(process.pid).memory_info().rss / 1e6)
            time.sleep(0.5)
        _finish(process, folder)
        fifths = [np.median(part) for part in np.array_split(sizes, 5)]
        return [f"`{config}`", *(f"{size:,.0f}" for size in [*fifths, max(sizes)])]

    header = ["config", "MB, first fifth", "second", "third", "fourth", "last", "peak"]
    print_table(header, map(row, _TEN_TIMES))


def _moments(
    run: Path, last: int, count: int, generator: np.random.Generator
) -> Iterator[Callable[[], bool]]:
    """As the run starts, at checkpoints all through it, and as it exports."""
    yield (run / "settings.json").exists
    for part in np.array_split(np.arange(1, last - 4), count - 2):
        number = generator.choice(part)
        yield lambda number=number: _last_checkpoint(run) >= number  # type: ignore[misc]
    yield (run / "export").exists


def _last_checkpoint(run: Path) -> int:
    return max((int(path.name) for path in run.glob("checkpoints/[0-9]*")), default=0)


def _activity(run: Path) -> str:
    if (run / "export").exists():
        return "in export"
    if any(run.glob(f"checkpoints/{SCRATCH_PREFIX}*")):
        return "in a checkpoint write"
    return "in a step" if _last_checkpoint(run) else "in start-up"


def _finish(process: subprocess.Popen, root: Path) -> None:
    if process.wait():
        raise RuntimeError((root / "log").read_text()[-2000:])


def _contents(run: Path) -> dict[str, Any]:
    """All but the times."""
    last = checkpoints.load_latest(run / "checkpoints")
    assert last and last.replay
    return {
        "summary": json.loads((run / "summary.json").read_text()) | {"wall_seconds": None},
        "variables": last.variables,
        "history": {tag: columns[:2] for tag, columns in last.history.items()},
        "replay": {
            name: [row for block in table.blocks for row in block]
            for name, table in snapshots.read(last.replay).tables.items()
        },
        "exports": sorted(str(path.relative_to(run)) for path in run.glob("export/*/*")),
    }


if __name__ == "__main__":
    tables = {"kills": kills, "memory": memory}
    run_tables(__doc__, "soak", list(tables), lambda table, root: tables[table](root))
