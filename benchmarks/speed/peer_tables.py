"""The tables that set us beside a peer."""

from __future__ import annotations

import functools
import statistics
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

from benchmarks.speed.launches import launch
from benchmarks.stopwatch import Figures, measure
from benchmarks.tables import print_table

_SHAPE, _BATCH_SIZE = [2, 13, 2], 50  # Two managers on one box.
_PAPER_UPDATES = 40_000
_TARGET_RETURN, _STARTS, _LIMIT_SECONDS, _RACE_SEEDS = -20.0, 100, 120.0, (100, 101, 102)


def update(root: Path) -> None:
    rate = measure("peers.stock_td3:matrix_product_rate")["flops"]

    def row(width: int) -> list[object]:
        ours = measure("speed.training:update", _SHAPE, width, _BATCH_SIZE)
        theirs = _peer(root, "agilerl_matd3:update", _SHAPE, width, _BATCH_SIZE)
        return [
            f"2 × {width}",
            *(f"{1e3 * x['seconds']:.2f} ms ({x['parameters']:,})" for x in (ours, theirs)),
            f"{theirs['seconds'] / ours['seconds']:.1f}×",
            f"{ours['flop'] / ours['seconds'] / rate:.0%} of {rate / 1e9:.0f} GFLOP/s",
            f"{ours['warm_up']:.1f} s",
        ]

    header = ["layers", "ours (weights)", "AgileRL (weights)", "ratio", "matmul rate", "compiling"]
    print_table(header, map(row, (64, 400)))


def steps(root: Path) -> None:
    def row(episodes: int) -> list[object]:
        ours = measure("speed.training:steps", episodes)
        theirs = _peer(root, "vmas_transport:steps", episodes, 50)
        rates = (f"{50 * episodes / x['seconds']:,.0f}" for x in (ours, theirs))
        ratio = theirs["seconds"] / ours["seconds"]
        return [f"{episodes:,}", *rates, f"{ratio:.0f}×", f"{ours['warm_up']:.1f} s"]

    header = ["episodes at once", "our steps/s", "VMAS's", "ratio", "compiling"]
    print_table(header, map(row, (32, 1024, 10_240)))


def session(root: Path) -> None:
    def row(cores: int) -> list[object]:
        ours = measure("speed.training:sessions", ["hmat_one_box.gin"], [], 7, cores=cores)
        stock = _stock_session(cores)
        return [
            cores,
            f"{ours['reverb']:.2f} s",
            f"{stock:.0f} s",
            f"{stock / ours['reverb']:.0f}×",
            f"{ours['in_process']:.2f} s",
            f"{ours['reverb'] / ours['in_process'] - 1:+.0%}",
            f"{ours['warm_up']:.0f} s",
        ]

    header = ["cores", "ours", "stock", "ratio", "ours, in-process", "Reverb adds", "compiling"]
    print_table(header, map(row, (1, 2)))


def job(root: Path) -> None:
    def row(config: str) -> list[object]:
        with tempfile.TemporaryDirectory() as folder:
            ours = launch(["train", f"--gin_file={config}"], Path(folder), cores=2)
        share = ours["seconds"] / _stock_session(2)
        return [
            f"`{config}`",
            f"{ours['seconds']:.0f} s",
            f"{share:.2f}",
            f"{ours['peak_mb']:,.0f} MB",
        ]

    configs = ("hmat_one_box.gin", "hmat_two_box.gin", "lala_navigation_7.gin")
    print_table(["config", "wall time", "stock sessions", "peak memory"], map(row, configs))


def spread(root: Path) -> None:
    line = (_TARGET_RETURN, _LIMIT_SECONDS)
    starts = measure("speed.training:reporting_starts", _STARTS)["seeds"]
    entrants = {
        "ours": lambda seed: measure("speed.training:race", seed, _STARTS, *line),
        "AgileRL MATD3": lambda seed: _peer(root, "agilerl_matd3:race", seed, starts, *line),
        "BenchMARL MADDPG": lambda seed: _peer(root, "benchmarl_maddpg:race", seed, starts, *line),
    }
    medians = []

    def row(name: str) -> list[object]:
        runs = [entrants[name](seed) for seed in _RACE_SEEDS]
        medians.append(statistics.median(run["seconds"] for run in runs))
        over = "" if 2 * sum(run["reached"] for run in runs) > len(runs) else "over "
        return [
            name,
            ", ".join(f"{'' if x['reached'] else 'over '}{x['seconds']:.0f}" for x in runs),
            ", ".join(f"{x['return']:.1f}" for x in runs),
            f"{statistics.median(x['steps'] for x in runs):,}",
            f"{over}{medians[-1] / medians[0]:.1f}×" if medians[1:] else "",
        ]

    print_table(["", "seconds, by seed", "return then", "steps", "ratio"], map(row, entrants))


@functools.cache
def _stock_session(cores: int) -> float:
    stock = measure("peers.stock_td3:update", _SHAPE, 400, _BATCH_SIZE, cores=cores)
    return _PAPER_UPDATES * stock["seconds"]


def _peer(root: Path, name: str, *arguments: object) -> Figures:
    """Measures in the peer's own environment, which is installed from PyPI the first time."""
    peer = name.partition(":")[0]
    folder = root / "peers" / peer
    python, ready = folder / "bin/python", folder / "installed"
    if not ready.exists():
        venv.create(folder, with_pip=True, symlinks=True)
        requirements = Path(__file__).parent.parent / f"peers/{peer}.txt"
        command = [str(python), "-m", "pip", "install", "-r", str(requirements)]
        subprocess.run(command, stdout=sys.stderr, check=True)
        ready.touch()
    return measure(f"peers.{name}", *arguments, python=python)
